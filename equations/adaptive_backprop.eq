// Adaptive back-propagation: with beta > 1, an example moves mostly those units that are near their thresholds.
// A. H. L. West and D. Saad, Phys. Rev. E 56, 3426 (1997).

use committee;

param beta = 2;                   // gain of the activation in the backward pass

update J[i] += eta / N * g'(beta * x[i]) * (error + rho) * xi;
