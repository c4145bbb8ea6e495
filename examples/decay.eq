use committee;    // students J[i], teachers B[n], their overlaps Q, R and T, and delta[i]
param gamma = 1e-3;
update J[i] += (eta * delta[i] * xi - gamma * J[i]) / N;
