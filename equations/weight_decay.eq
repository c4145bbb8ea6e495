// Gradient descent with weight decay.
// D. Saad and S. A. Solla, Advances in Neural Information Processing Systems 9, 260 (1997).

use gd;

param gamma = 1e-3;               // strength of the decay

update J[i] -= gamma / N * J[i];
