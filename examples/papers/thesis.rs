//! S.-J. Farmer, MSc thesis, Aston University (1998), chapter 3. All networks have K = M = 2, and the same start.

use macrodyn::{Problem, Schedule, plot::Figure, runtime::ModelBuilder};

use crate::{Folder, Outcome, TARGET, annealing::Annealing, errors, plateau_rate, site_start};

const RATE: f64 = 0.15;
const NOISE: f64 = 0.01;

fn problem(model: &str) -> Outcome<Problem> {
    Ok(ModelBuilder::load(model)?.compile()?.problem().set("eta", RATE))
}

fn axes(title: &str) -> Figure {
    Figure::new("alpha", "eps_g").title(title).log_y(true)
}

/// The natural gradient, and then matrix momentum at each k.
fn contestants(scales: &[f64]) -> Outcome<Vec<(String, Problem)>> {
    let momentum = problem("mm_ngd")?;
    let momenta = scales.iter().map(|&k| (format!("MM-NGD, k = {k}"), momentum.clone().set("k", k)));
    Ok([("NGD".to_owned(), problem("ngd")?)].into_iter().chain(momenta).collect())
}

fn plateau(problem: &Problem) -> Outcome<String> {
    let found = problem.clone().start(site_start(0.0)).fixed_point().after(100.0).solve()?;
    Ok(format!("plateau at {:.7}, escape rate {:.5}", found.state.outputs()[0], found.escape_rate))
}

pub fn optimal_rates(folder: &Folder) -> Outcome {
    let mut figure = axes("Thesis 3.1: optimal GD, optimal NGD and MM-NGD");
    for (name, model) in [("optimal GD", "gd"), ("optimal NGD", "ngd")] {
        let best = ModelBuilder::load(model)?.stop(TARGET).control("eta").compile()?.optimise().solve()?;
        println!("  {name}: alpha = {:.1}, eta = {:.4} on the plateau", best.curve.last().alpha(), plateau_rate(&best));
        figure = figure.line(name, errors(&best.curve));
    }
    let momentum = ModelBuilder::load("mm_ngd")?.set("eta=0.144855").set("k=10").stop(TARGET).compile()?;
    let curve = momentum.run().points(400).solve()?;
    println!("  MM-NGD: alpha = {:.1}", curve.last().alpha());
    folder.save("thesis-3.1", &figure.line("MM-NGD, k = 10", errors(&curve)))
}

pub fn momentum_scales(folder: &Folder) -> Outcome {
    let mut figure = axes("Thesis 3.2: the plateau at eta = 0.15, with no noise");
    for (name, problem) in contestants(&[0.5, 1.4, 2.1, 10.0])? {
        println!("  {name}: {}", plateau(&problem)?);
        let run = problem.run().until(400.0).points(1601).stop_when(|point| point.outputs()[0] < 1e-4);
        figure = figure.line(name, errors(&run.solve()?));
    }
    folder.save("thesis-3.2", &figure)
}

pub fn noisy_tails(folder: &Folder) -> Outcome {
    const END: f64 = 1e6;
    let mut figure = axes("Thesis 3.3: annealing, with sigma2 = 0.01 and T = 0.5").log_x(true).log_y(true);
    for (name, problem) in contestants(&[0.3, 0.7, 1.4, 10.0])? {
        let problem = problem.set("sigma2", NOISE).set("T0", 0.5);
        // The thesis gives no schedule. This one anneals from where the error nears the floor of the steady rate.
        let escape = problem.clone().run().stop_when(|point| point.outputs()[0] < 1.2e-3).solve()?.last().alpha();
        let annealed = Schedule::function(move |alpha| 1.0 / (1.0 / RATE + (alpha - escape).max(0.0)), [escape]);
        let curve = problem.schedule("eta", annealed).run().until(END).log().points(500).solve()?;
        println!("  {name}: alpha eps_g / sigma2 = {:.4} at alpha = {END:e}", END * curve.last().outputs()[0] / NOISE);
        figure = figure.line(name, errors(&curve).into_iter().filter(|point| point.0 >= 10.0));
    }
    let descent = Annealing::new(2)?.least_prefactor(0.5)?;
    println!("  optimal GD: {descent:.4}");
    let bound = |prefactor: f64| [10.0, END].map(|alpha| (alpha, NOISE * prefactor / alpha));
    folder.save("thesis-3.3", &figure.line("optimal GD's bound", bound(descent)).line("Cramer-Rao bound", bound(1.0)))
}

pub fn other_rates(folder: &Folder) -> Outcome {
    let momentum = problem("mm_ngd")?.set("k", 8.0).set("sigma2", NOISE);
    let panels = [("a", [0.01, 0.02, 0.04, 0.07, 0.15], 800.0), ("b", [0.3, 0.5, 0.6, 0.7, 0.73], 400.0)];
    for (panel, rates, end) in panels {
        let mut figure = axes(&format!("Thesis 3.4{panel}: MM-NGD with k = 8 and sigma2 = 0.01"));
        for eta in rates {
            let problem = momentum.clone().set("eta", eta);
            let curve = problem.clone().run().until(end).points(800).solve()?;
            let (last, plateau) = (curve.last().outputs()[0], plateau(&problem).unwrap_or("no plateau found".into()));
            println!("  eta = {eta}: {plateau}; eps_g = {last:.5} at alpha = {end}");
            figure = figure.line(format!("eta = {eta}"), errors(&curve));
        }
        folder.save(&format!("thesis-3.4{panel}"), &figure)?;
    }
    println!("  NGD at eta = 0.5, with no noise: {}", plateau(&problem("ngd")?.set("eta", 0.5))?);
    Ok(())
}
