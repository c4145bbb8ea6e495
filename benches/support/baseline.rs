//! Gradient descent as a careful programmer would write it in scalar Rust: both symmetries of
//! ⟨δ_i δ_k⟩ are used, the norms are hoisted, nothing is allocated, and `asin` is the system's.

use std::f64::consts::FRAC_2_PI;

pub struct Baseline {
    students: usize,
    /// Students and teachers together.
    fields: usize,
    eta: f64,
    sigma2: f64,
    /// The covariance of all fields, the students first.
    covariance: Vec<f64>,
    /// ⟨δ_i u⟩ for each field u.
    drift: Vec<f64>,
    /// What g′(x_i) and g′(x_k) take from the covariance, and the norms that are left.
    first: Vec<f64>,
    second: Vec<f64>,
    norms: Vec<f64>,
    rhs: Vec<f64>,
}

impl Baseline {
    /// Takes the covariance of all fields for its teacher block.
    pub fn new(students: usize, covariance: &[f64], eta: f64, sigma2: f64) -> Self {
        let fields = covariance.len().isqrt();
        let row = vec![0.0; fields];
        Self {
            students,
            fields,
            eta,
            sigma2,
            covariance: covariance.to_vec(),
            drift: vec![0.0; students * fields],
            first: row.clone(),
            second: row.clone(),
            norms: row,
            rhs: vec![0.0; students * (students + 1) / 2 + students * (fields - students)],
        }
    }

    pub fn arcsines(&self) -> usize {
        self.students * (self.students + 1) / 2 * (self.fields * (self.fields + 1) / 2)
    }

    /// The state is Q's upper triangle and then R, by rows.
    pub fn rhs(&mut self, state: &[f64]) -> &[f64] {
        let Self { students, fields, eta, sigma2, .. } = *self;
        let Self { covariance: c, drift, first, second, norms, rhs, .. } = self;
        let pairs = || (0..students).flat_map(|i| (i..students).map(move |k| (i, k)));
        let crossed = || (0..students).flat_map(|i| (students..fields).map(move |n| (i, n)));
        for ((a, b), &value) in pairs().chain(crossed()).zip(state) {
            (c[a * fields + b], c[b * fields + a]) = (value, value);
        }
        let sign = |a: usize| if a < students { -1.0 } else { 1.0 };

        for (i, drift) in drift.chunks_mut(fields).enumerate() {
            let (own, shrink) = (&c[i * fields..][..fields], 1.0 / (1.0 + c[i * fields + i]));
            drift.fill(0.0);
            let mut along_own = 0.0;
            for (a, row) in c.chunks(fields).enumerate() {
                let weight = sign(a) * FRAC_2_PI * (shrink / (1.0 + row[a] - own[a] * own[a] * shrink)).sqrt();
                along_own += weight * own[a] * shrink;
                drift.iter_mut().zip(row).for_each(|(total, entry)| *total += weight * entry);
            }
            drift.iter_mut().zip(own).for_each(|(total, entry)| *total -= along_own * entry);
        }

        for ((i, k), target) in pairs().zip(rhs.iter_mut()) {
            let first_norm = 1.0 / (1.0 + c[i * fields + i]).sqrt();
            let shared = c[i * fields + k] * first_norm;
            let second_norm = 1.0 / (1.0 + c[k * fields + k] - shared * shared).sqrt();
            for a in 0..fields {
                first[a] = c[i * fields + a] * first_norm;
                second[a] = (c[k * fields + a] - shared * first[a]) * second_norm;
                norms[a] = sign(a) / (1.0 + c[a * fields + a] - first[a] * first[a] - second[a] * second[a]).sqrt();
            }
            let mut total = 0.0;
            for (a, row) in c.chunks(fields).enumerate() {
                let (u, v, norm) = (first[a], second[a], norms[a]);
                let later = row[a + 1..].iter().zip(&first[a + 1..]).zip(&second[a + 1..]).zip(&norms[a + 1..]);
                let above: f64 =
                    later.map(|(((c, u_b), v_b), norm_b)| ((c - u * u_b - v * v_b) * norm * norm_b).asin()).sum();
                total += 2.0 * above + ((row[a] - u * u - v * v) * norm * norm).asin();
            }
            let noise = FRAC_2_PI * first_norm * second_norm * (FRAC_2_PI * total + sigma2);
            *target = eta * (drift[i * fields + k] + drift[k * fields + i]) + eta * eta * noise;
        }
        for ((i, n), target) in crossed().zip(&mut rhs[students * (students + 1) / 2..]) {
            *target = eta * drift[i * fields + n];
        }
        rhs
    }
}
