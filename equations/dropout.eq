// Dropout: each example trains only the hidden units that are kept for it.
// They are scaled by 1 / p, so that eps_g is the error of the whole network as it stands.
// F. Mori and F. Mignacco, arXiv:2505.07792 (2025).

use committee;

param p = 0.8 in 0.1..1;          // the chance that a unit is kept
noise keep[i] ~ bernoulli(p);

let thinned = sum(n, g(y[n])) - sum(j, keep[j] / p * g(x[j]));
update J[i] += eta / N * keep[i] / p * g'(x[i]) * (thinned + rho) * xi;
