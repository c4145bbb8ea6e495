//! Overlaps of real vectors, so that they are valid whatever their size.

use macrodyn::{Start, nalgebra::DMatrix};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

/// The overlaps of students, teachers and momenta, in that order.
pub struct Overlaps {
    gram: DMatrix<f64>,
    students: usize,
    teachers: usize,
}

impl Overlaps {
    /// Independent Gaussian vectors in twice as many dimensions as there are vectors, with squared
    /// lengths near 0.5, 1 and 0.01.
    pub fn random(students: usize, teachers: usize) -> Self {
        Self::new(students, teachers, 0.7, 0.0)
    }

    /// Each student is its teacher plus a vector of length about 0.1.
    pub fn late(units: usize) -> Self {
        Self::new(units, units, 0.1, 1.0)
    }

    fn new(students: usize, teachers: usize, own: f64, learnt: f64) -> Self {
        let count = 2 * students + teachers;
        let mut generator = ChaCha8Rng::seed_from_u64(1);
        let length = |row: usize| {
            if row < students {
                own
            } else if row < students + teachers {
                1.0
            } else {
                0.1
            }
        };
        let entry = |row, _| length(row) * generator.sample::<f64, _>(StandardNormal) / (2.0 * count as f64).sqrt();
        let mut vectors = DMatrix::from_fn(count, 2 * count, entry);
        for student in 0..students.min(teachers) {
            let moved = vectors.row(student) + learnt * vectors.row(students + student);
            vectors.set_row(student, &moved);
        }
        Self { gram: &vectors * vectors.transpose(), students, teachers }
    }

    /// Of the students and the teachers together, by rows.
    pub fn covariance(&self) -> Vec<f64> {
        let fields = self.students + self.teachers;
        self.gram.view((0, 0), (fields, fields)).iter().copied().collect()
    }

    /// Q, R and T, and with momenta C, D and E too.
    pub fn start(&self, momenta: bool) -> Start {
        let (j, b, omega) =
            ((0, self.students), (self.students, self.teachers), (self.students + self.teachers, self.students));
        let blocks = [("Q", j, j), ("R", j, b), ("T", b, b), ("C", omega, omega), ("D", omega, b), ("E", j, omega)];
        blocks[..if momenta { 6 } else { 3 }].iter().fold(Start::default(), |start, &(name, rows, columns)| {
            start.with(name, self.gram.view((rows.0, columns.0), (rows.1, columns.1)).into_owned())
        })
    }
}
