//! What the papers leave open.

use macrodyn::{
    SiteMatrix, Start,
    plot::Figure,
    runtime::{ModelBuilder, Task},
};

use crate::{Folder, Outcome, exponents};

/// Two columns of a sweep of fixed points.
fn sweep(model: ModelBuilder, maximised: Option<&str>, [x, y]: [&str; 2]) -> Outcome<[Vec<(f64, f64)>; 2]> {
    let blank = Start::default().with("Q", SiteMatrix { diag: 0.25, off: 0.0 });
    let blank = blank.with("R", SiteMatrix { diag: 0.0, off: 0.0 });
    let task = Task::FixedPoint { after: Some(20.0), maximise_escape: maximised.map(str::to_owned) };
    let table = model.symmetric().start(blank).sweep().task(task).solve()?;
    if let Some((point, reason)) = table.failures().first() {
        return Err(format!("{point}: {reason}").into());
    }
    let column = |name| table.column(name).into_iter().flatten().flatten();
    Ok([y, "escape_rate"].map(|name| column(x).zip(column(name)).collect()))
}

pub fn scaling(folder: &Folder) -> Outcome {
    let sizes = "K=2,5,10,20,50,100,200,500,1000,2000,5000,10000,20000,50000,100000";
    let mut figure =
        Figure::new("K", "local exponent").title("The steady optimum's exponents").logarithmic(true, false);
    for (name, model, guess) in [("GD", "gd", "eta=1/K^1.3"), ("NGD", "ngd", "eta=0.5/K^2.2")] {
        let [rates, escapes] = sweep(ModelBuilder::open(model)?.set(sizes).set(guess), Some("eta"), ["K", "eta"])?;
        let [of_time, of_rate] = [&escapes, &rates].map(|own| exponents(own).into_iter().map(|(x, y)| (x, -y)));
        for ((&(units, eta), time), rate) in rates.iter().zip(of_time.clone()).zip(of_rate.clone()) {
            println!("  {name}, K = {units}: eta = {eta:.4e}; exponents to the next, {:.3} and {:.3}", time.1, -rate.1);
        }
        figure = figure.line(format!("{name}, escape time"), of_time).line(format!("{name}, 1 / eta"), of_rate);
    }
    folder.save("exponents", &figure)
}

pub fn plateau_heights(folder: &Folder) -> Outcome {
    let mut figure = Figure::new("eta", "eps_g").title("The plateau's height at K = 2");
    for (name, model) in [("NGD", "ngd"), ("MM-NGD, any k", "mm_ngd_limit")] {
        let [heights, rates] = sweep(ModelBuilder::open(model)?.set("eta=0.01..0.3:30"), None, ["eta", "eps_g"])?;
        for at in [0, 14] {
            let ((eta, height), (_, rate)) = (heights[at], rates[at]);
            println!("  {model}, eta = {eta}: plateau at {height:.7}, escape rate {rate:.5}");
        }
        figure = figure.line(name, heights);
    }
    folder.save("heights", &figure)
}
