// Oja's rule finds the leading eigenvector of a spiked covariance, 1 + omega outer(B, B).
// C. Wang and Y. M. Lu, IEEE Information Theory Workshop, 186 (2016).

param eta = 0.5;                  // learning rate
param omega = 1;                  // strength of the spike

vector J;
const vector B;
noise c ~ variance(omega);
input ~ normal(c * B, 1);

state Q = dot(J, J);
state R = dot(J, B);
const T = dot(B, B);

// A Hebbian step, scaled back to the length 1.
let moved = J + eta / N * dot(J, xi) * xi;
update J += moved / sqrt(dot(moved, moved)) - J;

output eps_g = 1 - R^2 / (Q * T);

init Q = 1;
init R = 0.1;
init T = 1;
