// A model that reads what the built-in ones declare.
use mm_ngd;

override let delta[i] = g'(x[i]) * (error + rho) / (1 + sigma2 * T0);
output sums = sum(i, n, C[i,i] + D[i,n] + E[i,i] + k * avg(y[n] * dot(Omega[i], xi)) + dot(B[n], A[i,i] * J[i])) / (K * M);
