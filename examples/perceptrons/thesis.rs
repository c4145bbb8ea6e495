//! Figures 4.1 to 4.3, from the thesis's networks and rates.

use std::path::Path;

use macrodyn::{
    plot::Figure,
    train::{Data, Method, Outputs, Scaling, Training},
};

use crate::{Outcome, column, data, line, save, train};

const RUNS: usize = 100;
const STEPS: u64 = 1000;
/// The steps at which the error is printed.
const TOLD: [usize; 5] = [10, 30, 100, 300, 1000];

struct Network {
    data: Data,
    hidden: usize,
    eta: f64,
}

/// k and the scaling, or nothing for gradient descent.
type Momentum = Option<(f64, Scaling)>;

impl Network {
    fn training(&self, momentum: Momentum) -> Training<'_> {
        let own = self.data.train().eta(self.eta).hidden(self.hidden).outputs(Outputs::Single).steps(STEPS).threads(2);
        match momentum {
            Some((k, scaling)) => own.method(Method::MmNgd).k(k).scaling(scaling),
            None => own.method(Method::Gd),
        }
    }

    /// Prints a line for each setting, and draws the first `drawn`.
    fn figure(&self, title: &str, settings: &[Momentum], drawn: usize) -> Outcome<Figure> {
        println!("\n{title}: the held-out error at the steps {TOLD:?}");
        let mut figure = Figure::new("step", "held-out error").title(title).log_x(true).log_y(true);
        for (number, &momentum) in settings.iter().enumerate() {
            let label = momentum.map_or("gd".to_owned(), |(k, scaling)| format!("k = {k}, ({scaling})"));
            let trained = train(self.training(momentum).points(STEPS as usize + 1).runs(RUNS))?;
            let (means, errors) = (column(&trained, "test_error"), column(&trained, "test_error_se"));
            let told = TOLD.iter().filter_map(|&step| Some(format!("{:.3} ± {:.3}", means.get(step)?, errors[step])));
            println!("  {label:18} {}", told.collect::<Vec<_>>().join("  "));
            if trained.failure.is_some() {
                println!("  {:18} {} of {RUNS} runs diverge", "", self.divergences(momentum)?);
            }
            figure = if number < drawn {
                figure.line(label, line(&trained, "step").into_iter().filter(|own| own.1 < 10.0))
            } else {
                figure
            };
        }
        Ok(figure)
    }

    fn divergences(&self, momentum: Momentum) -> Outcome<usize> {
        let diverges = |seed: usize| {
            Ok(usize::from(train(self.training(momentum).points(2).seed(seed as u64))?.failure.is_some()))
        };
        (0..RUNS).map(diverges).sum()
    }
}

pub fn figures(folder: &Path) -> Outcome {
    let iris = Network { data: data("iris")?, hidden: 5, eta: 0.16 };
    let wine = Network { data: data("wine")?, hidden: 13, eta: 0.13 };
    let scales =
        |all: &[f64]| [None].into_iter().chain(all.iter().map(|&k| Some((k, Scaling::Kick)))).collect::<Vec<_>>();
    save(folder, "thesis-4.1", &iris.figure("Iris, 4-5-1", &scales(&[0.1, 0.25, 0.5, 1.0, 2.0, 4.0]), 4)?)?;
    save(folder, "thesis-4.2", &wine.figure("Wine, 13-13-1", &scales(&[0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0]), 5)?)?;
    let both = [0.1, 0.5, 1.0].map(|k| [Scaling::Kick, Scaling::Friction].map(|scaling| Some((k, scaling))));
    save(folder, "thesis-4.3", &wine.figure("Wine, both scalings", both.as_flattened(), 4)?)
}
