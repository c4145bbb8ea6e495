// Newton's method by matrix momentum.
// S.-J. Farmer, MSc thesis, Aston University (1998), section 2.3.2.

use momentum;

let H[i,j] = diff(diff(eps_g, J[i]), J[j]);       // the blocks of the Hessian
let friction[i] = sum(j, H[i,j] * Omega[j]);

// The equations of motion.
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
