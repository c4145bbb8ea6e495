// Gradient descent with weight decay and thermal noise on the weights. With no examples, Q would settle at temperature / gamma.

use committee;

param gamma = 0.05;               // weight decay
param temperature = 0.01;

noise vector z[i] ~ variance(2 * temperature);

update J[i] += (eta * delta[i] * xi - gamma * J[i] + z[i]) / N;
