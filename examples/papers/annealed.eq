// The end of gradient descent with eta = eta0 / alpha, for K orthogonal teachers, with ln(alpha) as the time.
// X is the covariance of the students' distances from their teachers, times alpha / sigma2.

size K = 2;
index i, j, k: K;
param eta0 = 20;
param T0 = 1;

let a[i,j] = 2 / (pi * sqrt((1 + T0)^2 - kron(i,j) * T0^2));

state X[i,k] symmetric;
init X[i,k] = 0;
d X[i,k] = X[i,k] - eta0 * sum(j, a[i,j] * X[j,k] + X[i,j] * a[j,k]) + eta0^2 * a[i,k];

// eps_g tends to sigma2 * eps0 / alpha.
output eps0 = sum(i, j, a[i,j] * X[j,i]) / 2;
