// Gradient descent on both layers of a network, with weight decay if gamma is set.
// P. Riegler and M. Biehl, J. Phys. A 28, L507 (1995).

use committee;

param eta_v = 0.1;                // learning rate of the second layer
param gamma = 0;                  // strength of the decay

state v[i];                       // the student's second layer
const w[n];                       // the teacher's

override let error = sum(n, w[n] * g(y[n])) - sum(j, v[j] * g(x[j]));
override let delta[i] = v[i] * g'(x[i]) * (error + rho);

update J[i] += (eta * delta[i] * xi - gamma * J[i]) / N;
update v[i] += (eta_v * g(x[i]) * (error + rho) - gamma * v[i]) / N;

init v[i] = 1;
init w[n] = 1;
