/* The loops of the scalar baseline, with each pair's correlations in one array, so that the compiler calls the vector
   arcsine of its C library. UNITS, ETA and SIGMA2 are given to the compiler, and T = 1. */

#include <math.h>

enum { FIELDS = 2 * UNITS, PAIRS = UNITS * (UNITS + 1) / 2, TERMS = FIELDS * (FIELDS + 1) / 2 };
/* Whole vectors leave no arcsine to scalar code. */
enum { PADDED = (TERMS + 7) / 8 * 8 };

static double c[FIELDS][FIELDS], drift[UNITS][FIELDS], correlations[PADDED], counts[PADDED];

static double sign(int field) { return field < UNITS ? -1 : 1; }

__attribute__((noinline)) static void rhs(const double *state, double *result) {
    for (int i = 0; i < UNITS; i++)
        for (int k = i; k < UNITS; k++) c[i][k] = c[k][i] = *state++;
    for (int i = 0; i < UNITS; i++)
        for (int n = UNITS; n < FIELDS; n++) c[i][n] = c[n][i] = *state++;

    double lengths[FIELDS], u[FIELDS], v[FIELDS], norms[FIELDS];
    for (int a = 0; a < FIELDS; a++) lengths[a] = 1 + c[a][a];
    for (int i = 0; i < UNITS; i++) {
        double shrink = 1 / lengths[i], along_own = 0, weights[FIELDS];
        for (int a = 0; a < FIELDS; a++) {
            weights[a] = sign(a) * M_2_PI * sqrt(shrink / (lengths[a] - c[i][a] * c[i][a] * shrink));
            along_own += weights[a] * c[i][a] * shrink;
        }
        for (int b = 0; b < FIELDS; b++) drift[i][b] = -along_own * c[i][b];
        for (int a = 0; a < FIELDS; a++)
            for (int b = 0; b < FIELDS; b++) drift[i][b] += weights[a] * c[a][b];
    }
    for (int i = 0; i < UNITS; i++) {
        double first_norm = 1 / sqrt(lengths[i]);
        for (int k = i; k < UNITS; k++) {
            double shared = c[i][k] * first_norm, second_norm = 1 / sqrt(lengths[k] - shared * shared), total = 0;
            for (int a = 0; a < FIELDS; a++) {
                u[a] = c[i][a] * first_norm;
                v[a] = (c[k][a] - shared * u[a]) * second_norm;
                norms[a] = sign(a) / sqrt(lengths[a] - u[a] * u[a] - v[a] * v[a]);
            }
            double *row = correlations;
            for (int a = 0; a < FIELDS; row += ++a)
                for (int b = 0; b <= a; b++) row[b] = (c[a][b] - u[a] * u[b] - v[a] * v[b]) * norms[a] * norms[b];
            for (int term = 0; term < PADDED; term++) total += counts[term] * asin(correlations[term]);
            double noise = M_2_PI * first_norm * second_norm * (M_2_PI * total + SIGMA2);
            *result++ = ETA * (drift[i][k] + drift[k][i]) + ETA * ETA * noise;
        }
    }
    for (int i = 0; i < UNITS; i++)
        for (int n = UNITS; n < FIELDS; n++) *result++ = ETA * drift[i][n];
}

void repeat(const double *state, double *result, long calls) {
    for (int a = 0, term = 0; a < FIELDS; a++) {
        c[a][a] = 1;
        for (int b = 0; b <= a; b++) counts[term++] = a == b ? 1 : 2;
    }
    while (calls--) rhs(state, result);
}
