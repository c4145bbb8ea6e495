// Gradient descent on mini-batches. A step takes the mean gradient of b examples, and alpha counts steps.

use committee;

param b = 4;                      // examples in a batch

update J[i] += eta / N * batch(b, delta[i] * xi);
