// The derivation of mm_ngd, line by line as claims, for `verify` to check.
// S.-J. Farmer, MSc thesis, Aston University (1998), Appendix B and (2.10) to (2.14), with the misprints corrected.

use momentum;

// The error, (2.2).
claim eps_g == 1 / pi * (sum(i, k, asin(Q[i,k] / (sqrt(1 + Q[i,i]) * sqrt(1 + Q[k,k]))))
                       + sum(n, m, asin(T[n,m] / (sqrt(1 + T[n,n]) * sqrt(1 + T[m,m]))))
                   - 2 * sum(i, n, asin(R[i,n] / (sqrt(1 + Q[i,i]) * sqrt(1 + T[n,n])))));

// The gradient of one example's error, and the length of the input.
claim diff((error + rho)^2 / 2, J[i]) == -delta[i] * xi;
claim avg(dot(xi, xi)) == N;

// The blocks of the Fisher matrix, (B.1).
let Delta[i,k] = (1 + Q[i,i]) * (1 + Q[k,k]) - Q[i,k]^2;
let A[i,k] = 2 / (pi * sqrt(Delta[i,k])) * (identity - 1 / Delta[i,k] * (
      (1 + Q[k,k]) * outer(J[i], J[i]) + (1 + Q[i,i]) * outer(J[k], J[k])
    - Q[i,k] * (outer(J[i], J[k]) + outer(J[k], J[i]))));
claim A[i,k] == avg(g'(x[i]) * g'(x[k]) * outer(xi, xi));

// The rule, and the step of the momentum that follows from it.
let J_next[i] = J[i] + k * eta / N^2 * delta[i] * xi + 1 / N * sum(j, (kron(i,j) * identity - k / N * A[i,j]) * Omega[j]);
let Omega_next[i] = N * (J_next[i] - J[i]);
update J[i] += J_next[i] - J[i];
update Omega[i] += Omega_next[i] - Omega[i];

claim limit(N * (J_next[i] - J[i])) == Omega[i];
claim Omega_next[i] == Omega[i] + k / N * eta * delta[i] * xi - k / N * sum(j, A[i,j] * Omega[j]);

// The sum that recurs, (2.18).
let AOmega[i] = 2 / pi * sum(j, 1 / sqrt(Delta[i,j]) * (Omega[j] - 1 / Delta[i,j] * (
      (1 + Q[j,j]) * E[i,j] * J[i] + (1 + Q[i,i]) * E[j,j] * J[j] - Q[i,j] * (E[j,j] * J[i] + E[i,j] * J[j]))));
claim sum(j, A[i,j] * Omega[j]) == AOmega[i];

// Q, and (2.10).
let Q_step[i,k] = limit(N * (dot(J_next[i], J_next[k]) - Q[i,k]));
claim Q_step[i,k] == dot(J[i], Omega[k]) + dot(Omega[i], J[k]);
d Q[i,k] = E[i,k] + E[k,i];

// R, and (2.11).
let R_step[i,n] = limit(N * (dot(J_next[i], B[n]) - R[i,n]));
claim R_step[i,n] == dot(Omega[i], B[n]);
d R[i,n] = D[i,n];

// D, and (2.13).
let D_next[i,n] = dot(Omega_next[i], B[n]);
claim D_next[i,n] == D[i,n] - k / N * sum(j, dot(A[i,j] * Omega[j], B[n])) + k / N * eta * delta[i] * y[n];
claim avg(limit(N * (D_next[i,n] - D[i,n]))) == -k * dot(AOmega[i], B[n]) + k * eta * avg(delta[i] * y[n]);
d D[i,n] = -sum(j, 2 * k / (pi * sqrt(Delta[i,j])) * (D[j,n] - 1 / Delta[i,j] * (
               (1 + Q[j,j]) * E[i,j] * R[i,n] + (1 + Q[i,i]) * E[j,j] * R[j,n]
             - Q[i,j] * (E[j,j] * R[i,n] + E[i,j] * R[j,n]))))
         + k * eta * avg(delta[i] * y[n]);

// E, and (2.14).
let E_step[i,k] = limit(N * (dot(J_next[i], Omega_next[k]) - E[i,k]));
claim E_step[i,k] == dot(Omega[i], Omega[k]) - k * dot(J[i], sum(j, A[k,j] * Omega[j])) + k * eta * delta[k] * dot(J[i], xi);
claim avg(E_step[i,k]) == C[i,k] - k * dot(J[i], AOmega[k]) + k * eta * avg(delta[k] * x[i]);
d E[i,k] = C[i,k]
         - sum(j, 2 * k / (pi * sqrt(Delta[k,j])) * (E[i,j] - 1 / Delta[k,j] * (
               (1 + Q[j,j]) * E[k,j] * Q[i,k] + (1 + Q[k,k]) * E[j,j] * Q[i,j]
             - Q[k,j] * (E[j,j] * Q[i,k] + E[k,j] * Q[i,j]))))
         + k * eta * avg(delta[k] * x[i]);

// C: the product of the two steps,
let C_next[i,k] = dot(Omega_next[i], Omega_next[k]);
claim C_next[i,k] == dot(Omega[i] - k / N * sum(j, A[i,j] * Omega[j]) + k / N * eta * delta[i] * xi,
                         Omega[k] - k / N * sum(j, A[k,j] * Omega[j]) + k / N * eta * delta[k] * xi);

// multiplied out, up to order 1/N,
let C_step[i,k] = limit(N * (C_next[i,k] - C[i,k]));
claim C_step[i,k] == limit(N * (
    - k / N * dot(Omega[i], sum(j, A[k,j] * Omega[j])) + k / N * eta * delta[k] * dot(Omega[i], xi)
    - k / N * sum(j, dot(A[i,j] * Omega[j], Omega[k])) + k / N * eta * delta[i] * dot(xi, Omega[k])
    + k^2 / N^2 * eta^2 * delta[i] * delta[k] * dot(xi, xi)));

// with the fields named,
claim C_step[i,k] == -k * dot(Omega[i], sum(j, A[k,j] * Omega[j])) - k * sum(j, dot(A[i,j] * Omega[j], Omega[k]))
    + k * eta * delta[k] * z[i] + k * eta * delta[i] * z[k] + k^2 * eta^2 * delta[i] * delta[k];

// averaged,
claim avg(C_step[i,k]) == -k * dot(Omega[i], AOmega[k]) - k * dot(AOmega[i], Omega[k])
    + k * eta * avg(delta[k] * z[i] + delta[i] * z[k]) + k^2 * eta^2 * avg(delta[i] * delta[k]);

// and in the order parameters.
claim avg(C_step[i,k]) ==
    - k * 2 / pi * sum(j, 1 / sqrt(Delta[k,j]) * (C[i,j] - 1 / Delta[k,j] * (
          (1 + Q[j,j]) * E[k,j] * E[k,i] + (1 + Q[k,k]) * E[j,j] * E[j,i] - Q[k,j] * (E[j,j] * E[k,i] + E[k,j] * E[j,i]))))
    - k * 2 / pi * sum(j, 1 / sqrt(Delta[i,j]) * (C[j,k] - 1 / Delta[i,j] * (
          (1 + Q[j,j]) * E[i,j] * E[i,k] + (1 + Q[i,i]) * E[j,j] * E[j,k] - Q[i,j] * (E[j,j] * E[i,k] + E[i,j] * E[j,k]))))
    + k * eta * avg(delta[k] * z[i] + delta[i] * z[k]) + k^2 * eta^2 * avg(delta[i] * delta[k]);

// (2.12).
d C[i,k] = -sum(j, 2 * k / (pi * sqrt(Delta[k,j])) * (C[i,j] - 1 / Delta[k,j] * (
               (1 + Q[j,j]) * E[k,j] * E[k,i] + (1 + Q[k,k]) * E[j,j] * E[j,i]
             - Q[k,j] * (E[j,j] * E[k,i] + E[k,j] * E[j,i]))))
         - sum(j, 2 * k / (pi * sqrt(Delta[i,j])) * (C[j,k] - 1 / Delta[i,j] * (
               (1 + Q[j,j]) * E[i,j] * E[i,k] + (1 + Q[i,i]) * E[j,j] * E[j,k]
             - Q[i,j] * (E[j,j] * E[i,k] + E[i,j] * E[j,k]))))
         + k * eta * avg(delta[k] * z[i] + delta[i] * z[k]) + k^2 * eta^2 * avg(delta[i] * delta[k]);
