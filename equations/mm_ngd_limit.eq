// Natural gradient descent by matrix momentum, in the limit of large k.
// The momenta of `mm_ngd` then follow Q and R at once. This is not `ngd`: C / k stays finite and enters E,
// so the noise of the examples passes through the whole Fisher matrix, and moves R too.

use committee;

// The coefficients of the Fisher matrix, which the claim below spells out.
let Delta[i,j] = (1 + Q[i,i]) * (1 + Q[j,j]) - Q[i,j]^2;
let a[i,j] = 2 / (pi * sqrt(Delta[i,j]));
let b[i,j] = a[i,j] / Delta[i,j];

// The limit of C / k, at which friction balances the noise.
solve c[i,k]: sum(j, a[i,j] * c[j,k] + c[i,j] * a[j,k]) = eta^2 * avg(delta[i] * delta[k]);

// The mean momentum W, and the limit of E. Without c in the equation of V, these are the equations of `ngd`.
let F[i] = avg(delta[i] * xi);
let W[i] = eta * sum(j, inverse(a)[i,j] * F[j]) + sum(l, V[i,l] * J[l]);
let E[i,k] = dot(J[i], W[k]) + sum(j, c[i,j] * inverse(a)[j,k]);
solve V[i,k]: sum(j, a[i,j] * V[j,k])
    = kron(i,k) * sum(j, b[i,j] * ((1 + Q[j,j]) * E[i,j] - Q[i,j] * E[j,j]))
    + b[i,k] * ((1 + Q[i,i]) * E[k,k] - Q[i,k] * E[i,k]);

// The equations of motion.
d Q[i,k] = E[i,k] + E[k,i];
d R[i,n] = dot(W[i], B[n]);

claim a[i,j] * identity - b[i,j] * (
      (1 + Q[j,j]) * outer(J[i], J[i]) + (1 + Q[i,i]) * outer(J[j], J[j])
    - Q[i,j] * (outer(J[i], J[j]) + outer(J[j], J[i])))
    == avg(outer(diff(error, J[i]), diff(error, J[j])));
