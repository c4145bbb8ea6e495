// Each statement and each function of the language.
use "part.eq";

# Sizes and parameters replace those that came from `use`.
param eta = 0.2;
param γ = 1e-2 / (1 + alpha);
activation h = relu;
activation p(u) = u**3 − 3×u;
activation id = linear;
activation sq = square;
noise rho ~ variance(0.01);
noise keep[i] ~ bernoulli(0.9);
state v[i];
const w[n];
state S[i,k] symmetric;
init v[i] = 1;
init w[n] = 1 / M;

override let error = sum(n, w[n] * g(y[n])) - sum(j, v[j] * g(x[j]));
update J[i] += eta / N * keep[i] * g'(x[i]) * (error + rho) * xi;
update J[i] -= γ / N * J[i];
update v[i] += eta / N * g(x[i]) * error;
d S[i,k] = Q[i,k] - S[i,k];

/* Operators, and linear systems. */
let A[i,j] = kron(i,j) * identity + outer(J[i], J[j]);
let a[i,j] = kron(i,j) + Q[i,j];
solve V[i]: sum(j, a[i,j] * V[j]) = R[i,1];
claim V[i] == sum(j, inverse(a)[i,j] * R[j,1]);

output eps_g = avg(error^2) / 2;
output solved[i] = V[i] + sum(j, dot(B[1], inverse(A)[i,j] * J[j]));
output slope[i,n] = diff(eps_g, R[i,n]) + dot(B[n], diff(eps_g, J[i]));
output units = avg(h(x[1]) * y[1] + p(x[1]) * id(x[2]) + sq(y[2]) + ddg(x[1]) * g(y[1]) + g''(x[2]) * y[2]);
output signs = avg(step(-x[1] * sign(y[1])) + abs(x[2]) + max(x[1], y[2])) + rectified(1, 0, Q[1,1], R[1,1], T[1,1]);
output large = limit((1 + Q[1,1] / N)^N);
output numbers = sqrt(Q[1,1]) + exp(-alpha) + ln(pi) + sin(1) * cos(2) * tanh(3) + asin(.1) - acos(0.2) * atan(3) + erf(1) + min(1, 2, -3);
output branch = if(alpha <= 1 or not (Q[1,1] > 2 and Q[1,2] >= 0), -2^2, 2^3^2);
