// Gradient descent with ordinary momentum. The momentum is fast, so at large N this is `gd` at the rate eta / (1 - beta).
// S.-J. Farmer, MSc thesis, Aston University (1998), section 1.7.

use committee;

param beta = 0.5;                 // the part of the last step that is kept

vector Omega[i];

update Omega[i] += (beta - 1) * Omega[i] + eta / N * delta[i] * xi;
update J[i] += Omega[i];
