// Gradient descent with momentum: each step is 1 - gamma / N times the last, plus gamma eta / N^2 times delta xi.
// So eta is the effective rate, and large gamma gives `gd`.
// W. Wiegerinck, A. Komoda and T. Heskes, J. Phys. A 27, 4425 (1994).

use committee;

param gamma = 1;                  // how fast the momentum relaxes

vector Omega[i];                  // N times the last step of J[i]
state C[i,k] = dot(Omega[i], Omega[k]);
state D[i,n] = dot(Omega[i], B[n]);
state E[i,k] = dot(J[i], Omega[k]);

let kick[i] = gamma / N * (eta * delta[i] * xi - Omega[i]);
update Omega[i] += kick[i];
update J[i] += (Omega[i] + kick[i]) / N;
