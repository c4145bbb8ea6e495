//! M. Rattray, D. Saad and S. Amari, Phys. Rev. Lett. 81, 5461 (1998), in the site-symmetric form.

use macrodyn::{Optimum, plot::Figure, runtime::ModelBuilder};

use crate::{Folder, Outcome, TARGET, annealing::Annealing, errors, plateau_rate, print_exponents, site_start};

/// The soonest arrival at the target, after gradient descent at its best constant rate up to α = 1.
fn optimum(model: &str, units: usize) -> Outcome<Optimum> {
    let sized = |name| Outcome::Ok(ModelBuilder::load(name)?.symmetric().set(format!("K={units}")).control("eta"));
    let brief = sized("gd")?.start(site_start(1e-3)).compile()?.optimise().until(1.0).constant().solve()?;
    Ok(sized(model)?.start(&brief.curve.last()).stop(TARGET).compile()?.optimise().solve()?)
}

pub fn optimal_schedules(folder: &Folder) -> Outcome {
    let (descent, natural) = (optimum("gd", 10)?, optimum("ngd", 10)?);
    println!("  GD, K = 10: alpha = {:.1}", descent.curve.last().alpha());
    let curves = Figure::new("alpha", "eps_g").title("Letter 1a: optimal NGD and GD, K = 10");
    folder.save("letter-1a", &curves.line("NGD", errors(&natural.curve)).line("GD", errors(&descent.curve)))?;
    let rates = natural.times.iter().copied().zip(natural.controls[0].1.iter().copied());
    let inset = Figure::new("alpha", "eta").title("Letter 1a, inset: NGD's optimal rate").log_y(true);
    folder.save("letter-1a-inset", &inset.line("NGD", rates))?;

    let (mut times, mut rates) = (Vec::new(), Vec::new());
    for units in [2, 3, 5, 10, 20, 50, 100, 200] {
        let best = optimum("ngd", units)?;
        let (alpha, eta) = (best.curve.last().alpha(), plateau_rate(&best));
        println!("  NGD, K = {units}: alpha = {alpha:.1}, eta = {eta:.3e}");
        times.push((units as f64, alpha));
        rates.push((units as f64, eta));
    }
    print_exponents("NGD", &times, &rates);
    let panels = [
        ("1b", "the time to eps_g = 1e-4 K", "alpha", times, 2),
        ("1b-inset", "the rate on the plateau", "eta", rates, -2),
    ];
    for (name, title, axis, points, power) in panels {
        let (sizes, anchor) = ([points[0].0, points[points.len() - 1].0], points[4]);
        let law = sizes.map(|size| (size, anchor.1 * (size / anchor.0).powi(power)));
        let figure = Figure::new("K", axis).title(format!("Letter {}: {title}", name.replace('-', ", ")));
        let figure = figure.log_x(true).log_y(true).line("optimal NGD", points).line(format!("K^{power}"), law);
        folder.save(&format!("letter-{name}"), &figure)?;
    }
    Ok(())
}

pub fn prefactors(folder: &Folder) -> Outcome {
    const LARGE: usize = 1000;
    let by_size = |units: usize| Ok((units as f64, Annealing::new(units)?.least_prefactor(1.0)?));
    let descent: Vec<_> = (2..=10).map(by_size).collect::<Outcome<_>>()?;
    descent.iter().for_each(|(units, prefactor)| println!("  GD, K = {units}: eps0 = {prefactor:.4}"));
    let figure = Figure::new("K", "eps0").title("Letter 2a: the prefactor of the decay, T = 1");
    folder.save("letter-2a", &figure.line("optimal GD", descent).line("NGD, K/2", [(2.0, 1.0), (10.0, 5.0)]))?;

    let (large, mut whole, mut outside) = (Annealing::new(LARGE)?, Vec::new(), Vec::new());
    for step in -8..=24 {
        let length = 10_f64.powf(f64::from(step) / 8.0);
        let prefactors = [large.least_prefactor(length)?, large.least_prefactor_outside_the_span(length)?];
        let [all, some] = prefactors.map(|prefactor| prefactor / (LARGE as f64 / 2.0));
        if step % 8 == 0 {
            println!("  GD, K = {LARGE}, T = {length}: eps0 = {all:.3} K/2, or {some:.3} K/2 outside the span");
        }
        whole.push((length, all));
        outside.push((length, some));
    }
    let figure = Figure::new("T", "eps0 / (K/2)").title("Letter 2b: the prefactor at K = 1000").log_x(true).log_y(true);
    let figure = figure.line("optimal GD", whole).line("GD outside the span", outside);
    folder.save("letter-2b", &figure.line("NGD", [(0.1, 1.0), (1000.0, 1.0)]))
}
