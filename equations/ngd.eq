// Natural gradient descent.
// M. Rattray, D. Saad and S. Amari, Phys. Rev. Lett. 81, 5461 (1998).

use committee;

// The blocks of the Fisher matrix.
let Delta[i,j] = (1 + Q[i,i]) * (1 + Q[j,j]) - Q[i,j]^2;
let a[i,j] = 2 / (pi * sqrt(Delta[i,j]));
let b[i,j] = a[i,j] / Delta[i,j];
let A[i,j] = a[i,j] * identity - b[i,j] * (
      (1 + Q[j,j]) * outer(J[i], J[i]) + (1 + Q[i,i]) * outer(J[j], J[j])
    - Q[i,j] * (outer(J[i], J[j]) + outer(J[j], J[i])));

// The natural gradient W solves A W = F. It is the solution for a alone, plus a part V along the students.
let F[i] = avg(delta[i] * xi);
let W[i] = sum(j, inverse(a)[i,j] * F[j]) + sum(l, V[i,l] * J[l]);
let U[i,j] = dot(J[i], W[j]);
solve V[i,k]: sum(j, a[i,j] * V[j,k])
    = kron(i,k) * sum(j, b[i,j] * ((1 + Q[j,j]) * U[i,j] - Q[i,j] * U[j,j]))
    + b[i,k] * ((1 + Q[i,i]) * U[k,k] - Q[i,k] * U[i,k]);

// The equations of motion.
let diffusion[j,l] = avg(delta[j] * delta[l]);
d Q[i,k] = eta * (U[i,k] + U[k,i]) + eta^2 * sum(j, l, inverse(a)[i,j] * inverse(a)[k,l] * diffusion[j,l]);
d R[i,n] = eta * dot(W[i], B[n]);

// The rule that they come from.
update J[i] += eta / N * sum(j, inverse(A)[i,j] * delta[j] * xi);

claim A[i,j] == avg(outer(diff(error, J[i]), diff(error, J[j])));
claim sum(j, A[i,j] * W[j]) == F[i];
