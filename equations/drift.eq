// Gradient descent tracks teachers that walk at random, with their lengths kept.
// M. Straat, F. Abadi, C. Göpfert, B. Hammer and M. Biehl, Entropy 20, 775 (2018).

size K = 2;                       // student units
size M = K;                       // teacher units
index i, j, k: K;
index n, m: M;

param eta = 0.5;                  // learning rate
param drift = 0.005;              // a teacher's overlap with its past falls at this rate
param gamma = 0;                  // weight decay
activation g = erf;

vector J[i];
vector B[n];
noise vector z[n] ~ variance(2 * drift);

state Q[i,k] = dot(J[i], J[k]);
state R[i,n] = dot(J[i], B[n]);
state T[n,m] = dot(B[n], B[m]);

let x[i] = dot(J[i], xi);
let error = sum(n, g(dot(B[n], xi))) - sum(j, g(x[j]));

update J[i] += (eta * g'(x[i]) * error * xi - gamma * J[i]) / N;
update B[n] += (z[n] - drift * B[n]) / N;

output eps_g = avg(error^2) / 2;

init Q[i,k] = kron(i,k) * uniform(0.1, 0.5);
init R[i,n] = kron(i,n) * 1e-3 + uniform(0, 1e-5) / K;
init T[n,m] = kron(n,m);
