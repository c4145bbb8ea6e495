// A soft committee machine that learns from a noisy teacher: the scenario, with no algorithm.
// D. Saad and S. A. Solla, Phys. Rev. E 52, 4225 (1995).

size K = 2;                       // student units
size M = K;                       // teacher units
index i, j, k, l: K;
index n, m: M;

param eta = 0.1;                  // learning rate
param sigma2 = 0 in 0..1;         // variance of the noise on the teacher's output
param T0 = 1;                     // squared length of each teacher vector
activation g = erf;               // erf(x / sqrt(2))

vector J[i];
const vector B[n];
noise rho ~ variance(sigma2);

state Q[i,k] = dot(J[i], J[k]);
state R[i,n] = dot(J[i], B[n]);
const T[n,m] = dot(B[n], B[m]);

let x[i] = dot(J[i], xi);
let y[n] = dot(B[n], xi);
let error = sum(n, g(y[n])) - sum(j, g(x[j]));
let delta[i] = g'(x[i]) * (error + rho);

output eps_g = avg(error^2) / 2;

init Q[i,k] = kron(i,k) * uniform(0.1, 0.5);
init R[i,n] = (kron(i,n) * 1e-3 + uniform(0, 1e-5) / K) * min(1, 1e4 * T[n,n]);    // 0 if the teacher is
init T[n,m] = kron(n,m) * T0;
