// Averages of ReLU units. h_p(u) = step(u) u^p / p! for p >= 0, and h_(p-1) is the derivative of h_p.
// Covariances are long, since the terms cancel where two fields come together.
#include <float.h>

static const double TAU = 6.283185307179586;
// A part of a unit variance that is below this is rounding.
static const double ROUNDING = 1e-14;
// Below this variance, the deltas of other fields have made a standard field zero.
static const long double VANISHED = 64 * LDBL_EPSILON;

typedef struct {
    int count, powers[4];
    long double c[4][4];
    // Each field's regression on the last two that were held at zero.
    double regression[4][2];
} Fields;

// The other fields: where this one is zero if it is held, and else whatever it is.
static Fields without(Fields all, int field, int is_held) {
    Fields rest = {all.count - 1, {0}, {{0}}, {{0}}};
    for (int row = 0; row < rest.count; row++) {
        const int a = row + (row >= field);
        rest.powers[row] = all.powers[a];
        rest.regression[row][1] = is_held ? all.c[field][a] / all.c[field][field] : 0;
        rest.regression[row][0] = all.regression[a][1] - rest.regression[row][1] * all.regression[field][1];
        for (int column = 0; column < rest.count; column++) {
            const int b = column + (column >= field);
            rest.c[row][column] = all.c[a][b] - (is_held ? all.c[field][a] * all.c[field][b] / all.c[field][field] : 0);
        }
    }
    return rest;
}

static long double determinant(Fields f) {
    return f.count == 0 ? 1 : f.c[0][0] > 0 ? f.c[0][0] * determinant(without(f, 0, 1)) : 0;
}

// The slope of the chance that four fields are positive, where the covariances of one with the others are scaled by
// cos(angle): R. L. Plackett, Biometrika 41, 351 (1954).
static double plackett(Fields f, int own, double angle) {
    const long double cosine = cosl(angle);
    double slope = 0;
    Fields scaled = f;
    for (int other = 0; other < 4; other++) {
        if (other != own) scaled.c[own][other] = scaled.c[other][own] = cosine * f.c[own][other];
    }
    for (int other = 0; other < 4; other++) {
        if (other == own) continue;
        const Fields three = without(scaled, other, 1);
        const int place = own - (own > other);
        const Fields two = without(three, place, 1);
        slope += f.c[own][other] / sqrtl(f.c[other][other] * three.c[place][place])
            * atan2l(sqrtl(determinant(two)), -two.c[0][1]);
    }
    return sin(angle) * slope / (TAU * TAU);
}

// The chance that all fields are positive.
static double orthant(Fields f) {
    if (f.count == 2 && fminl(f.c[0][0], f.c[1][1]) < VANISHED) {
        // A field that is zero has the sign of the largest of four small noises, which come in a random order.
        double agreement = 0;
        for (int held = 0; held < 2; held++) agreement += copysign(1, f.regression[0][held] * f.regression[1][held]);
        return 0.25 + (fmaxl(f.c[0][0], f.c[1][1]) < VANISHED ? agreement / 16 : 0);
    }
    if (f.count < 4) {
        double angles = 0;
        for (int a = 0; a < f.count; a++) {
            for (int b = 0; b < a; b++) {
                const long double area = f.c[a][a] * f.c[b][b] - f.c[a][b] * f.c[a][b];
                angles += atan2l(area > VANISHED * fmaxl(f.c[a][a], f.c[b][b]) ? sqrtl(area) : 0, f.c[a][b]);
            }
        }
        return f.count == 0 ? 1 : 0.5 - angles / (f.count == 3 ? 2 * TAU : TAU);
    }
    // The positive nodes of the Gauss-Legendre rule with 16, and their weights.
    static const double rule[8][2] = {
        {0.09501250983763744, 0.1894506104550685},  {0.2816035507792589, 0.18260341504492358},
        {0.45801677765722737, 0.16915651939500254}, {0.6178762444026438, 0.14959598881657674},
        {0.755404408355003, 0.12462897125553388},   {0.8656312023878318, 0.09515851168249279},
        {0.9445750230732326, 0.062253523938647894}, {0.9894009349916499, 0.027152459411754096},
    };
    for (int field = 0; field < 4; field++) f.c[field][field] += VANISHED;
    int own = 0;
    for (int field = 1; field < 4; field++) {
        if (determinant(without(f, field, 0)) < determinant(without(f, own, 0))) own = field;
    }
    // The integrand changes over angles as small as this width, so angle = width sinh(u).
    const double width = fmax(1e-12, sqrtl(determinant(f) / (determinant(without(f, own, 0)) * f.c[own][own])));
    const double end = asinh(TAU / 4 / width), panels = ceil(end / 2);
    double integral = 0;
    for (int node = 0; node < 16 * panels; node++) {
        const double *point = rule[node / 2 % 8];
        const double u = (node / 16 + (1 + (node % 2 ? point[0] : -point[0])) / 2) * end / panels;
        integral += point[1] / 2 * width * cosh(u) * plackett(f, own, width * sinh(u));
    }
    return orthant(without(f, own, 0)) / 2 + integral * end / panels;
}

static Fields changed(Fields f, int first, int change, int second, int other_change) {
    f.powers[first] += change;
    f.powers[second] += other_change;
    return f;
}

// By Stein's lemma, p_a M(p) is the sum over b of c_ab M(p - e_a - e_b). At -1 a field is held at zero.
static double average(Fields f) {
    int own = -1;
    double sum = 0;
    for (int field = 0; field < f.count; field++) {
        if (f.powers[field] < 0 && (own < 0 || f.powers[field] >= f.powers[own])) own = field;
    }
    // The delta of a field that is zero cancels in any sum that is finite.
    if (own >= 0 && f.c[own][own] < VANISHED) return 0;
    if (own >= 0 && f.powers[own] == -1) return average(without(f, own, 1)) / sqrtl(TAU * f.c[own][own]);
    if (own >= 0) {
        if (f.powers[own] < -2) sum = (f.powers[own] + 2) * average(changed(f, own, 1, own, 1));
        for (int other = 0; other < f.count; other++) {
            if (other != own) sum -= f.c[own][other] * average(changed(f, own, 1, other, -1));
        }
        return sum / f.c[own][own];
    }
    for (own = 0; own < f.count && f.powers[own] == 0; own++) continue;
    if (own == f.count) return orthant(f);
    for (int other = 0; other < f.count; other++) sum += f.c[own][other] * average(changed(f, own, -1, other, -1));
    return sum / f.powers[own];
}

// For factors of one field, the number c with h_p h_q ... = c h_(p+q+...). Each in turn keeps its step.
static double merging(int count, const int *powers) {
    double sum = 0;
    for (int keeper = 0; keeper < count; keeper++) {
        double share = 1;
        for (int other = 0, reached = powers[keeper]; other < count; other++) {
            if (other == keeper) continue;
            if (powers[other] < 0) share = 0;
            for (int step = 1; step <= powers[other]; step++) share *= (double)++reached / step;
        }
        sum += share;
    }
    return sum / count;
}

// Makes one of the standard fields that are parallel, and gives the factor that this brings.
static double merge(Fields *f) {
    Fields merged = {0, {0}, {{0}}, {{0}}};
    int groups[4];
    long double weights[4];
    double factor = 1;
    for (int field = 0; field < f->count; field++) {
        groups[field] = merged.count;
        for (int earlier = field - 1; earlier >= 0; earlier--) {
            if (1 + f->c[earlier][field] < ROUNDING / 2) return 0;
            if (1 - f->c[earlier][field] < ROUNDING / 2) groups[field] = groups[earlier];
        }
        merged.count += groups[field] == merged.count;
    }
    for (int group = 0; group < merged.count; group++) {
        int powers[4], members = 0, positive = 0;
        for (int field = 0; field < f->count; field++) {
            if (groups[field] != group) continue;
            merged.powers[group] += powers[members++] = f->powers[field];
            positive += f->powers[field] > 0 ? f->powers[field] : 0;
        }
        factor *= merging(members, powers);
        // To first order step(x) y is step(y) y, so the group points along the fields that have powers.
        for (int field = 0; field < f->count; field++) {
            if (groups[field] == group) weights[field] = positive ? fmaxl(f->powers[field], 0) / positive : 1.0L / members;
        }
    }
    for (int a = 0; a < f->count; a++) {
        for (int b = 0; b < f->count; b++) merged.c[groups[a]][groups[b]] += weights[a] * weights[b] * f->c[a][b];
    }
    for (int group = 0; group < merged.count; group++) merged.c[group][group] = 1;
    *f = merged;
    return factor;
}

// A positive semidefinite covariance near that of standard fields, from Cholesky's factor with its entries clamped.
static Fields repaired(Fields f) {
    Fields rest = f;
    for (int a = 0; a < f.count; a++) {
        for (int b = 0; b < f.count; b++) f.c[a][b] = 0;
    }
    for (int step = 0; step < f.count; step++) {
        int pivot = 0;
        long double column[4];
        for (int field = 1; field < f.count; field++) {
            if (rest.c[field][field] > rest.c[pivot][pivot]) pivot = field;
        }
        if (rest.c[pivot][pivot] <= ROUNDING) break;
        for (int field = 0; field < f.count; field++) {
            const long double most = sqrtl(fmaxl(0, rest.c[field][field]));
            column[field] = fmaxl(-most, fminl(most, rest.c[pivot][field] / sqrtl(rest.c[pivot][pivot])));
        }
        for (int a = 0; a < f.count; a++) {
            for (int b = 0; b < f.count; b++) {
                rest.c[a][b] -= column[a] * column[b];
                f.c[a][b] += column[a] * column[b];
            }
        }
    }
    return f;
}

// The average of a product of h_p of centred Gaussian fields, from their powers and then c_11, c_12, ..., c_22, ...
static double rectified(int count, const double *arguments) {
    Fields f = {count, {0}, {{0}}, {{0}}};
    long double deviations[4];
    double scale = 1;
    const double *covariance = arguments + count;
    for (int a = 0; a < count; a++) {
        for (int b = a; b < count; b++) {
            if (!isfinite(*covariance)) return NAN;
            f.c[a][b] = f.c[b][a] = *covariance++;
        }
    }
    for (int a = 0; a < count; a++) {
        if (f.c[a][a] <= 0) return 0;
        f.powers[a] = (int)arguments[a];
        deviations[a] = sqrtl(f.c[a][a]);
        scale *= pow(deviations[a], f.powers[a]);
    }
    for (int a = 0; a < count; a++) {
        for (int b = 0; b < count; b++) f.c[a][b] /= deviations[a] * deviations[b];
    }
    scale *= merge(&f);
    return scale == 0 ? 0 : scale * average(repaired(f));
}
