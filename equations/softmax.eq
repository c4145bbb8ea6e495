// Softmax regression with K classes, which learns the teacher's chances of the classes by their cross-entropy.

use committee;

let chance[i] = 1 / sum(j, exp(x[j] - x[i]));
let taught[n] = 1 / sum(m, exp(y[m] - y[n]));
let target[i] = sum(n, kron(i,n) * taught[n]);

update J[i] += eta / N * (target[i] - chance[i]) * xi;

// The Kullback–Leibler divergence.
override output eps_g = sum(n, avg(taught[n] * ln(taught[n]))) - sum(i, avg(target[i] * ln(chance[i])));
