// Gradient descent tracks teachers that walk at random, with their lengths kept.
// M. Straat, F. Abadi, C. Göpfert, B. Hammer and M. Biehl, Entropy 20, 775 (2018).

use weight_decay;

param eta = 0.5;
param gamma = 0;
param drift = 0.005;              // a teacher's overlap with its past falls at this rate

override vector B[n];
noise vector z[n] ~ variance(2 * drift * T0);

update B[n] += (z[n] - drift * B[n]) / N;
