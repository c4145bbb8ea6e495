// Natural gradient descent by matrix momentum, with the Fisher matrix of the current input alone.
// S.-J. Farmer, MSc thesis, Aston University (1998), section 2.3.4.

use momentum;

let phi[i] = g'(x[i]) * sum(j, z[j] * g'(x[j]));  // that matrix takes the momentum to phi[i] * xi
let force[i] = eta * delta[i] - phi[i];

// The equations of motion, (2.20) to (2.24).
d Q[i,k] = E[i,k] + E[k,i];
d R[i,n] = D[i,n];
d C[i,k] = k * avg(force[i] * z[k] + force[k] * z[i]) + k^2 * avg(force[i] * force[k]);
d D[i,n] = k * avg(force[i] * y[n]);
d E[i,k] = C[i,k] + k * avg(force[k] * x[i]);

// The rule that they come from.
let kick[i] = k / N * force[i] * xi;
update Omega[i] += kick[i];
update J[i] += (Omega[i] + kick[i]) / N;
