// Natural gradient descent by matrix momentum, with the exact Fisher matrix.
// S.-J. Farmer, MSc thesis, Aston University (1998), section 2.3.3.

use momentum;

// The blocks of the Fisher matrix, (2.8) and (2.9).
let Delta[i,j] = (1 + Q[i,i]) * (1 + Q[j,j]) - Q[i,j]^2;
let A[i,j] = 2 / (pi * sqrt(Delta[i,j])) * (identity - (
      (1 + Q[j,j]) * outer(J[i], J[i]) + (1 + Q[i,i]) * outer(J[j], J[j])
    - Q[i,j] * (outer(J[i], J[j]) + outer(J[j], J[i]))) / Delta[i,j]);
let friction[i] = sum(j, A[i,j] * Omega[j]);

// The equations of motion, (2.10), (2.11) and (2.15) to (2.17).
d Q[i,k] = E[i,k] + E[k,i];
d R[i,n] = D[i,n];
d C[i,k] = k * eta * avg(delta[k] * z[i] + delta[i] * z[k]) + k^2 * eta^2 * avg(delta[i] * delta[k])
         - k * dot(Omega[i], friction[k]) - k * dot(friction[i], Omega[k]);
d D[i,n] = k * eta * avg(delta[i] * y[n]) - k * dot(friction[i], B[n]);
d E[i,k] = C[i,k] + k * eta * avg(delta[k] * x[i]) - k * dot(J[i], friction[k]);

// The rule that they come from.
let kick[i] = k / N * (eta * delta[i] * xi - friction[i]);
update Omega[i] += kick[i];
update J[i] += (Omega[i] + kick[i]) / N;

claim A[i,j] == avg(outer(diff(error, J[i]), diff(error, J[j])));
