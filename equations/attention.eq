// One attention head with tied weights, on two tokens. Its answer is the mean of their fields under their own softmax.
// After L. Arnaboldi, B. Loureiro, L. Stephan, F. Krzakala and L. Zdeborová, arXiv:2506.02651 (2025).

size L = 2;                       // tokens, of which the head reads the first two
index t: L;

param eta = 0.5;                  // learning rate
param place = 0;                  // the student's preference for the second token

vector J;
const vector B;
input xi[t];

state Q = dot(J, J);
state R = dot(J, B);
const T = dot(B, B);

// The softmax of two scores is a sigmoid of their gap. As a function of one field, it is quick to average.
let x[t] = dot(J, xi[t]);
let y[t] = dot(B, xi[t]);
let answer = x[1] + (x[2] - x[1]) * sigmoid(x[2] - x[1] + place);
let error = y[1] + (y[2] - y[1]) * sigmoid(y[2] - y[1]) - answer;

update J -= eta / N * diff(error^2 / 2, J);

output eps_g = avg(error^2) / 2;

init Q = 0.25;
init R = 0.01;
init T = 1;
