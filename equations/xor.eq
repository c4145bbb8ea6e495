// Two layers learn four Gaussian clusters, at plus and minus two means. A cluster's label is its axis.
// M. Refinetti, S. Goldt, F. Krzakala and L. Zdeborová, Proceedings of Machine Learning Research 139, 8936 (2021).

size K = 4;                       // hidden units
size A = 2;                       // axes
index i, j, k: K;
index a, c: A;

param eta = 0.5;                  // learning rate
param gamma = 0.01;               // weight decay, in both layers
param spread = 0.25;              // variance of a cluster
activation g = relu;

vector J[i];
const vector mu[a];
noise axis[a] ~ categorical(1 / A);
noise side ~ bernoulli(0.5);
input ~ normal((2 * side - 1) * sum(a, axis[a] * mu[a]), spread);

state Q[i,k] = dot(J[i], J[k]);
state R[i,a] = dot(J[i], mu[a]);
const T[a,c] = dot(mu[a], mu[c]);
state v[i];                       // the second layer

let x[i] = dot(J[i], xi);
let label = 2 * axis[1] - 1;
let error = label - sum(j, v[j] * g(x[j]));

update J[i] += (eta * v[i] * g'(x[i]) * error * xi - gamma * J[i]) / N;
update v[i] += (eta * g(x[i]) * error - gamma * v[i]) / N;

output eps_g = avg(error^2) / 2;

// The units lean a little to the four clusters in turn.
init Q[i,k] = kron(i,k);
init R[i,a] = 0.2 / sqrt(K) * cos(pi / 2 * (pos(i) - pos(a))) + uniform(0, 0.01) / K;
init T[a,c] = kron(a,c);
init v[i] = -cos(pi * pos(i)) / sqrt(K);
