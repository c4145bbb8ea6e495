//! Models that cost what `gd` does, but that a compiler which recognised `gd` would miss.

pub const VARIANTS: [(&str, &str); 3] = [
    (
        "sums reordered",
        "use committee;
         let both[i,k] = g'(x[k]) * g'(x[i]);
         d Q[i,k] = eta^2 * (sum(m, sum(n, avg(g(y[n]) * both[i,k] * g(y[m])))) + sigma2 * avg(both[i,k])
                      + sum(l, sum(j, avg(g(x[l]) * g(x[j]) * both[k,i])) - 2 * sum(n, avg(g(y[n]) * g(x[l]) * both[i,k]))))
                  + eta * (sum(n, avg(g(y[n]) * (x[i] * g'(x[k]) + x[k] * g'(x[i]))))
                      - sum(j, avg(x[i] * g(x[j]) * g'(x[k])) + avg(g'(x[i]) * g(x[j]) * x[k])));
         d R[i,n] = eta * (sum(m, avg(g(y[m]) * y[n] * g'(x[i]))) - sum(j, avg(y[n] * g'(x[i]) * g(x[j]))));",
    ),
    (
        "weights on the units",
        "use gd;
         const v[i]; const w[n];
         init v[i] = uniform(0.5, 1.5); init w[n] = uniform(0.5, 1.5);
         override let error = sum(n, w[n] * g(y[n])) - sum(j, v[j] * g(x[j]));
         override let delta[i] = v[i] * g'(x[i]) * (error + rho);",
    ),
    (
        "g'(beta * x[i])",
        "use gd;
         param beta = 1.3;
         override let delta[i] = g'(beta * x[i]) * (error + rho);",
    ),
];
