// The committee machine with a momentum vector for each unit: the scenario, with no algorithm.
// S.-J. Farmer, MSc thesis, Aston University (1998), section 2.3.2.

use committee;

param k = 2;                      // how fast the momentum relaxes

vector Omega[i];                  // N times the last step of J[i]
let z[i] = dot(Omega[i], xi);

state C[i,k] = dot(Omega[i], Omega[k]);
state D[i,n] = dot(Omega[i], B[n]);
state E[i,k] = dot(J[i], Omega[k]);
