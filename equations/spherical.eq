// Gradient descent on a sphere: after each step, a student is rescaled to the length that it had.
// With g = square and K = 1, this is phase retrieval.
// L. Arnaboldi, F. Krzakala, B. Loureiro and L. Stephan, arXiv:2305.18502 (2023).

use committee;

let stepped[i] = J[i] + eta / N * delta[i] * xi;
update J[i] += stepped[i] * sqrt(Q[i,i] / dot(stepped[i], stepped[i])) - J[i];

init Q[i,k] = kron(i,k) * T0;     // on any other sphere, no student could meet its teacher
