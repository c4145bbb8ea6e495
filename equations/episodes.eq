// The RL perceptron: a policy gradient, with a reward only for an episode whose L decisions are all right.
// N. Patel, S. Lee, S. Sarao Mannelli, S. Goldt and A. Saxe, arXiv:2306.10404 (2023).

size L = 4;                       // decisions in an episode
index t: L;

param eta = 1;                    // learning rate

vector J;
const vector B;
input xi[t];

state Q = dot(J, J);
state R = dot(J, B);
const T = dot(B, B);

let x[t] = dot(J, xi[t]);
let y[t] = dot(B, xi[t]);
let reward = prod(t, step(sign(x[t]) * y[t]));

update J += eta / (N * L) * reward * sum(t, sign(x[t]) * xi[t]);

// The chance of a wrong decision.
output eps_g = avg(step(-x[1] * y[1]));
output mean_reward = avg(reward);

init Q = 1;
init R = 0.1;
init T = 1;
