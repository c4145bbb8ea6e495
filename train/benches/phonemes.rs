//! The cost of a Fisher product beside that of a gradient, and the memory of a training.
//!
//! The thesis's phoneme set is not available, so the data are generated in its shape: 9,000 rows and a 70-70-39 network.

use std::{hint::black_box, time::Instant};

use macrodyn_train::{Data, Method, Network, Shape, Targets};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, StandardNormal};

const ROWS: usize = 9000;
const SHAPE: Shape = Shape { inputs: 70, hidden: 70, outputs: 39 };
const ROUNDS: usize = 40;

fn milliseconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1e3
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut normal = |len: usize, deviation: f64| -> Vec<f64> {
        StandardNormal.sample_iter(&mut random).take(len).map(|value: f64| deviation * value).collect()
    };
    {
        let (weights, vector) = (normal(SHAPE.weights(), 0.12), normal(SHAPE.weights(), 1.0));
        let examples: Vec<_> = (0..ROWS).flat_map(|_| [normal(SHAPE.inputs, 1.0), vec![1.0]].concat()).collect();
        let (targets, mut result) = (normal(ROWS * SHAPE.outputs, 1.0), vec![0.0; SHAPE.weights()]);
        let mut network = Network::new(SHAPE);
        for threads in [1, 2] {
            let (mut gradient, mut product) = (f64::INFINITY, f64::INFINITY);
            rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(|| {
                for _ in 0..ROUNDS {
                    gradient = gradient
                        .min(milliseconds(|| network.gradient(&weights, &examples, &targets, black_box(&mut result))));
                    product = product.min(milliseconds(|| {
                        network.fisher_product(&weights, &examples, &vector, black_box(&mut result))
                    }));
                }
            });
            println!(
                "threads {threads}: gradient {gradient:.1} ms, Fisher product {product:.1} ms, ratio {:.2}",
                product / gradient
            );
        }
    }

    // Each class is a Gaussian around a centre of its own.
    let mut column = |input: usize| {
        let (centres, noise) = (normal(SHAPE.outputs, 0.5), normal(ROWS, 1.0));
        (input.to_string(), centres.iter().cycle().zip(noise).map(|(centre, noise)| centre + noise).collect())
    };
    let labels = (0..ROWS).map(|row| (row % SHAPE.outputs).to_string()).collect();
    let data = Data::new((0..SHAPE.inputs).map(&mut column).collect(), "class", Targets::Classes(labels))?;
    for (method, steps) in [(Method::Gd, 10_000), (Method::MmNgd, 100), (Method::Ngd, 3)] {
        let training = data.train().method(method).steps(steps).hidden(SHAPE.hidden).held_out(0.0).points(2).time();
        let seconds = training.solve()?.column("seconds").ok_or("there is no time")?[1];
        println!("a step of {method} on one thread: {:.3} ms", seconds * 1e3 / steps as f64);
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("not known on this system");
    println!("peak memory: {}", peak.trim());
    Ok(())
}
