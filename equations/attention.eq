// One attention head with tied weights. Each of L tokens has a field, and the output is their mean under their own softmax.
// After L. Arnaboldi, B. Loureiro, L. Stephan, F. Krzakala and L. Zdeborová, arXiv:2506.02651 (2025).

size L = 2;                       // tokens
index t: L;

param eta = 0.5;                  // learning rate
param place = 0;                  // the student's preference for later tokens

vector J;
const vector B;
input xi[t];

state Q = dot(J, J);
state R = dot(J, B);
const T = dot(B, B);

let x[t] = dot(J, xi[t]);
let y[t] = dot(B, xi[t]);
let weight[t] = softmax(t, x[t] + place * pos(t));
let answer = sum(t, weight[t] * x[t]);
let error = sum(t, softmax(t, y[t]) * y[t]) - answer;
let slope[t] = weight[t] * (1 + x[t] - answer);      // of the answer, by x[t]

update J += eta / N * error * sum(t, slope[t] * xi[t]);

output eps_g = avg(error^2) / 2;

init Q = 0.25;
init R = 0.01;
init T = 1;
