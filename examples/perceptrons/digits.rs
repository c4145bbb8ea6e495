//! The methods on handwritten digits, each at its own best rates.

use std::path::Path;

use macrodyn::{
    plot::Figure,
    train::{Data, Fisher, Method, Training},
};

use crate::{Outcome, column, data, line, save, train};

const STEPS: u64 = 3000;
/// These take gradient descent about as long as those take matrix momentum with a batch.
const MORE_STEPS: u64 = 15_000;
/// The rates are chosen on these runs, and the results are from others.
const TUNING: (u64, usize) = (100, 2);
const RUNS: usize = 8;
/// The held-out error that the methods are timed to.
const TARGET: f64 = 0.15;

/// A method, its Fisher matrix, its steps, and where the search for its η, k and damping starts.
type Entry = (Method, Fisher, u64, [Option<f64>; 3]);

const ENTRIES: [Entry; 7] = [
    (Method::Gd, Fisher::Full, STEPS, [Some(1.0), None, None]),
    (Method::Gd, Fisher::Full, MORE_STEPS, [Some(1.0), None, None]),
    (Method::MmNgd, Fisher::Single, STEPS, [Some(0.4), Some(1.0), Some(0.04)]),
    (Method::MmNgd, Fisher::Batch, STEPS, [Some(0.4), Some(4.0), Some(0.04)]),
    (Method::MmNgd, Fisher::Full, STEPS, [Some(0.4), Some(4.0), Some(0.04)]),
    (Method::Ngd, Fisher::Batch, STEPS, [Some(0.8), None, Some(0.08)]),
    (Method::Ngd, Fisher::Full, STEPS, [Some(0.4), None, Some(0.04)]),
];

fn training(data: &Data, (method, fisher, steps, [eta, k, damping]): Entry) -> Training<'_> {
    let own = eta.into_iter().fold(data.train().method(method).fisher(fisher).steps(steps), Training::eta);
    let own = damping.into_iter().fold(k.into_iter().fold(own, Training::k), Training::damping);
    // A solve to two digits trains as well as an exact one, in a fraction of the time.
    if method == Method::Ngd { own.rtol(0.01) } else { own }
}

/// Doubles or halves one rate at a time, for as long as the last held-out error falls.
fn tuned(data: &Data, (method, fisher, steps, mut best): Entry) -> Outcome<Entry> {
    let mut tried = Vec::new();
    let mut error = |rates| -> Outcome<f64> {
        if let Some(&(_, error)) = tried.iter().find(|own: &&(_, f64)| own.0 == rates) {
            return Ok(error);
        }
        let trial = training(data, (method, fisher, steps, rates)).seed(TUNING.0).runs(TUNING.1).points(2).threads(2);
        tried.push((rates, column(&train(trial)?, "test_error").get(1).copied().unwrap_or(f64::INFINITY)));
        Ok(tried[tried.len() - 1].1)
    };
    'search: loop {
        for (rate, factor) in (0..3).flat_map(|rate| [(rate, 2.0), (rate, 0.5)]) {
            let mut next = best;
            next[rate] = next[rate].map(|value| value * factor);
            if error(next)? < error(best)? {
                best = next;
                continue 'search;
            }
        }
        return Ok((method, fisher, steps, best));
    }
}

pub fn comparison(folder: &Path) -> Outcome {
    println!("\nDigits, at the end; and the steps and the seconds to a held-out error of {TARGET}");
    let data = data("digits")?;
    let mut figures =
        ["step", "seconds"].map(|x| (x, Figure::new(x, "held-out error").title("Digits").log_x(true).log_y(true)));
    for entry in ENTRIES {
        let trained = train(training(&data, tuned(&data, entry)?).runs(RUNS).points(120).log().time())?;
        let label =
            if entry.0 == Method::Gd { format!("gd, {} steps", entry.2) } else { format!("{}, {}", entry.0, entry.1) };
        let last = |name: &str| column(&trained, name).last().copied().unwrap_or(f64::NAN);
        let [steps, seconds] =
            ["step", "seconds"].map(|x| line(&trained, x).iter().find(|own| own.1 <= TARGET).map(|own| own.0));
        let told = ["test_error", "test_accuracy"]
            .map(|name| format!("{:.3} ± {:.3}", last(name), last(&format!("{name}_se"))));
        println!(
            "  {label}: {:?}\n    {} in {:.3} s; {steps:?}, {seconds:.3?}",
            trained.rates,
            told.join(", "),
            last("seconds")
        );
        trained.failure.iter().for_each(|failure| println!("    {failure}"));
        figures = figures.map(|(x, figure)| (x, figure.line(&label, line(&trained, x))));
    }
    figures.iter().try_for_each(|(x, figure)| save(folder, &format!("digits-{x}"), figure))
}
