// The rows of an upper triangle, as a whole symmetric matrix. One row is any whole tensor.
static void unpack(const double *kept, int rows, int columns, double *whole) {
    for (int row = 0; row < rows; row++) {
        for (int column = 0; column < columns; column++) {
            whole[row * columns + column] = column < row ? whole[column * columns + row] : *kept++;
        }
    }
}

static void pack(const double *whole, int rows, int columns, double *kept) {
    for (int row = 0; row < rows; row++) {
        for (int column = row; column < columns; column++) {
            *kept++ = whole[row * columns + column];
        }
    }
}

// Rounding may push a correlation just past 1.
static double clamp(double x) {
    return fabs(x) <= 1 + 1e-9 ? fmax(-1, fmin(1, x)) : x;
}

// fmin would hide a NaN.
static double minimum(double x, double y) {
    return x < y || isnan(x) ? x : y;
}

// fmax would hide a NaN.
static double maximum(double x, double y) {
    return x > y || isnan(x) ? x : y;
}

// pow would hide a NaN, as a power of 1 or to the power 0.
static double strict_pow(double x, double y) {
    return isnan(x) || isnan(y) ? NAN : pow(x, y);
}

// A condition is 1 or 0, or NaN if it compares one.
static double is_below(double x, double y) {
    return isnan(x) || isnan(y) ? NAN : x < y;
}

// A condition is 1 or 0, or NaN if it compares one.
static double is_at_most(double x, double y) {
    return isnan(x) || isnan(y) ? NAN : x <= y;
}

// A NaN in the condition spoils the result, and one in the branch that is not taken does not.
static double if_else(double condition, double then, double otherwise) {
    return isnan(condition) ? NAN : condition == 1 ? then : otherwise;
}

// Gauss-Jordan elimination with partial pivoting. The last column becomes the solution.
static void eliminate(int count, double matrix[count][count + 1]) {
    for (int step = 0; step < count; step++) {
        int best = step;
        for (int row = step + 1; row < count; row++) {
            if (fabs(matrix[row][step]) > fabs(matrix[best][step])) best = row;
        }
        const double pivot = matrix[best][step];
        for (int column = step; column <= count; column++) {
            const double entry = matrix[best][column];
            matrix[best][column] = matrix[step][column];
            matrix[step][column] = entry / pivot;
        }
        for (int row = 0; row < count; row++) {
            const double multiple = matrix[row][step];
            if (row == step) continue;
            for (int column = step; column <= count; column++) matrix[row][column] -= multiple * matrix[step][column];
        }
    }
}
