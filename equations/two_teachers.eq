// Continual learning: gradient descent on one teacher and then on another, with one output for both.
// eps_g is the error on the task in hand.
// S. Lee, S. Goldt and A. Saxe, Proceedings of Machine Learning Research 139, 6109 (2021).

use committee;

param overlap = 0.5 in -1..1;     // cosine between each vector of the first teacher and its match in the second
param switch = 500 in 0..10;      // when the second task begins

const vector B2[n];
state R2[i,n] = dot(J[i], B2[n]);
const T2[n,m] = dot(B2[n], B2[m]);
const V[n,m] = dot(B[n], B2[m]);

let student = sum(j, g(x[j]));
let error_1 = sum(n, g(y[n])) - student;
let error_2 = sum(n, g(dot(B2[n], xi))) - student;
override let error = if(alpha < switch, error_1, error_2);

update J[i] += eta / N * delta[i] * xi;

output eps_1 = avg(error_1^2) / 2;
output eps_2 = avg(error_2^2) / 2;

init T2[n,m] = T[n,m];
init V[n,m] = overlap * T[n,m];
// Only the part of a student outside the first teacher can meet what is new in the second.
init R2[i,n] = overlap * R[i,n] + (kron(i,n) * 1e-3 + uniform(0, 1e-5) / K)
    * sqrt((1 - overlap^2) * T[n,n] * max(0, Q[i,i] - sum(m, R[i,m]^2 / max(T[m,m], 1e-300))));
