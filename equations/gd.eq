// On-line gradient descent.
// D. Saad and S. A. Solla, Phys. Rev. E 52, 4225 (1995).

use committee;

d Q[i,k] = eta * avg(delta[i] * x[k] + delta[k] * x[i]) + eta^2 * avg(delta[i] * delta[k]);
d R[i,n] = eta * avg(delta[i] * y[n]);

update J[i] += eta / N * delta[i] * xi;
