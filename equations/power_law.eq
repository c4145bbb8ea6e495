// Gradient descent on inputs whose eigenvalues reach zero as a power. The error then falls as a power of alpha.
// R. Worschech and B. Rosenow, arXiv:2410.09005 (2024).

use gd;

param a = 2;                      // the exponent
spectrum Sigma(u) = u^a;
input ~ normal(0, Sigma);
