//! What the papers leave open.

use macrodyn::{plot::Figure, runtime::ModelBuilder};

use crate::{Folder, Outcome, exponents, print_exponents, site_start};

const SIZES: [u32; 15] = [2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000];

/// The time scale of the fastest escape from the plateau, and the constant rate that gives it.
fn steady_optimum(model: &str, units: u32, guess: f64) -> Outcome<(f64, f64)> {
    let problem = ModelBuilder::load(model)?.symmetric().set(format!("K={units}")).compile()?.problem();
    let search = problem.set("eta", guess).start(site_start(0.0)).fixed_point().after(3.0 / guess);
    let found = search.maximise_escape("eta").solve()?;
    Ok((found.escape_rate.recip(), found.params[0].1))
}

pub fn scaling(folder: &Folder) -> Outcome {
    let mut figure = Figure::new("K", "local exponent").title("The steady optimum's exponents").log_x(true);
    for (name, model, factor, power) in [("GD", "gd", 2.0, -1.4), ("NGD", "ngd", 0.5, -2.2)] {
        let (mut times, mut rates) = (Vec::new(), Vec::new());
        for units in SIZES {
            let size = f64::from(units);
            let (time, eta) = steady_optimum(model, units, factor * size.powf(power))?;
            times.push((size, time));
            rates.push((size, eta));
        }
        println!("  {name}, K = 2: eta = {:.4}", rates[0].1);
        print_exponents(name, &times, &rates);
        let of_slowness = exponents(&rates).into_iter().map(|(units, power)| (units, -power));
        figure = figure.line(format!("{name}, time"), exponents(&times)).line(format!("{name}, 1 / eta"), of_slowness);
    }
    folder.save("exponents", &figure)
}

pub fn plateau_heights(folder: &Folder) -> Outcome {
    let mut figure = Figure::new("eta", "eps_g").title("The plateau's height at K = 2");
    for (name, model) in [("NGD", "ngd"), ("MM-NGD, any k", "mm_ngd_limit")] {
        let grid = ModelBuilder::load(model)?.symmetric().set("K=2").set("eta=0.01..0.3:30").start(site_start(0.0));
        let table = grid.sweep().after(60.0).solve()?;
        if let Some((point, reason)) = table.failures().first() {
            return Err(format!("{point}: {reason}").into());
        }
        let [etas, heights, rates] = ["eta", "eps_g", "escape_rate"]
            .map(|name| table.column(name).into_iter().flatten().flatten().collect::<Vec<_>>());
        for at in [0, 14] {
            println!("  {model}, eta = {}: plateau at {:.7}, escape rate {:.5}", etas[at], heights[at], rates[at]);
        }
        figure = figure.line(name, etas.into_iter().zip(heights));
    }
    folder.save("heights", &figure)
}
