// LVQ1 on two Gaussian clusters. The prototype nearer to an example is drawn to it if their classes agree, and pushed away if not.
// M. Biehl, A. Ghosh and B. Hammer, J. Mach. Learn. Res. 8, 323 (2007).

size K = 2;                       // classes, each with one prototype
index i, k: K;

param eta = 0.5;                  // learning rate
param prior = 0.7;                // chance of the first class
param v[k] = 1;                   // variance of each cluster
param T0 = 1;                     // squared length of each cluster's mean

vector J[i];
const vector mu[k];
noise class[k] ~ categorical(if(pos(k) < 2, prior, 1 - prior));
input ~ normal(sum(k, class[k] * mu[k]), sum(k, class[k] * v[k]));

state Q[i,k] = dot(J[i], J[k]);
state R[i,k] = dot(J[i], mu[k]);
const T[i,k] = dot(mu[i], mu[k]);

// Minus the squared distance, without the input's own square.
let nearness[i] = 2 * dot(J[i], xi) - Q[i,i];
let wins[i] = step(2 * nearness[i] - sum(k, nearness[k]));

update J[i] += eta / N * wins[i] * (2 * class[i] - 1) * (xi - J[i]);

output eps_g = 1 - avg(sum(i, wins[i] * class[i]));

init Q[i,k] = kron(i,k) * 1e-4;
init R[i,k] = 0;
init T[i,k] = kron(i,k) * T0;
