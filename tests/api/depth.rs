//! Models that are as deep as the limits allow, on a small stack.

use macrodyn::runtime::{ModelBuilder, Notation};

/// A quarter of what a thread gets by default.
const STACK: usize = 512 << 10;
const CHAIN: usize = 3000;

fn on_a_small_stack(work: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work).unwrap().join().unwrap()
    });
}

fn chain(link: impl Fn(usize, usize) -> String) -> String {
    (0..CHAIN).map(|at| link(at + 1, at)).collect()
}

/// Statements that define `a`, and its value at x = 1.
fn deep_definitions() -> Vec<(String, f64)> {
    let sines = |count| (0..count).fold(1_f64, |value, _| value.sin());
    let conditions: String = (0..CHAIN).map(|at| format!(" and x < {}", at + 3)).collect();
    let fractions: String = (2..=CHAIN).map(|at| format!(" + 1/{at}")).collect();
    let last = format!("let a = a{CHAIN};");
    vec![
        (format!("let a = {}x{};", "sin(".repeat(199), ")".repeat(199)), sines(199)),
        (format!("let a = {}x{};", "if(not x < 2 and x < 3, 0, ".repeat(198), ")".repeat(198)), 1.0),
        (format!("let a = {}x;", "x^-".repeat(99)), 1.0),
        (format!("let a = if(x < 2{conditions}, 5, 0);"), 5.0),
        (format!("let a = x{fractions};"), (1..=CHAIN).map(|at| 1.0 / at as f64).sum()),
        (format!("let a0 = x; {} {last}", chain(|new, old| format!("let a{new} = sin(a{old});"))), sines(CHAIN)),
        (format!("size a0 = 7; {} {last}", chain(|new, old| format!("size a{new} = a{old};"))), 7.0),
        (
            format!(
                "{last} {} const a0; init a0 = 3;",
                chain(|new, old| format!("const a{new}; init a{new} = a{old};"))
            ),
            3.0,
        ),
    ]
}

#[test]
fn deep_models_run_and_so_do_their_printed_forms() {
    for (definitions, expected) in deep_definitions() {
        on_a_small_stack(|| {
            let builder = ModelBuilder::parse(&format!("state x; init x = 1; d x = a; {definitions}"));
            let printed = ModelBuilder::parse(&builder.expand(Notation::Eq).unwrap());
            for builder in [&builder, &printed] {
                let slope = builder.compile().unwrap().problem().evaluator().unwrap().rhs(0.0, &[1.0]).unwrap()[0];
                assert!((slope - expected).abs() < 1e-12, "{slope}, not {expected}: {}", &definitions[..60]);
            }
            for notation in [Notation::Latex, Notation::C, Notation::Rust] {
                assert!(builder.expand(notation).unwrap().len() > 100);
            }
        });
    }
}

#[test]
fn a_rule_whose_expansion_nests_without_end_is_refused() {
    let links = chain(|new, old| format!("let a{new} = cos(a{old});"));
    let text = format!("use committee; let a0 = 1 + eta / N; {links} update J[i] += a{CHAIN} * delta[i] * xi / N;");
    on_a_small_stack(|| {
        assert!(ModelBuilder::parse(&text).compile().unwrap_err().to_string().contains("in 1/N is too large"));
    });
}
