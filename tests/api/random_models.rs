//! Seeded random tensor expressions, with a direct evaluation that shares nothing with the compiler.

use std::{collections::HashMap, fmt};

use itertools::Itertools;
use macrodyn::internal::program::{Function, components};
use num_dual::{Dual64, DualNum};
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;

const INDICES: [&str; 2] = ["ijklpq", "nmrt"];
/// Each with its indices, whose letters show their ranges.
const INPUTS: [(&str, &str); 9] =
    [("A", "ik"), ("S", "ik"), ("B", "in"), ("W", "ikn"), ("v", "i"), ("w", "n"), ("s", ""), ("T", "nm"), ("c", "i")];
const DECLARATIONS: &str = "\
index i, j, k, l, p, q: K;
index n, m, r, t: M;
param a = 0.7;
state A[i,k]; state S[i,k] symmetric; state B[i,n]; state W[i,k,n]; state v[i]; state w[n]; state s;
const T[n,m] symmetric; const c[i];
d A[i,k] = 0; d S[i,k] = 0; d B[i,n] = 0; d W[i,k,n] = 0; d v[i] = 0; d w[n] = 0; d s = 0;
init A[i,k] = uniform(-1, 1); init S[i,k] = uniform(-1, 1); init B[i,n] = uniform(-1, 1);
init W[i,k,n] = uniform(-1, 1); init v[i] = uniform(-1, 1); init w[n] = uniform(-1, 1); init s = uniform(-1, 1);
init T[n,m] = uniform(-1, 1); init c[i] = uniform(-1, 1);
";
/// Functions of one value `x`, each defined and smooth for all x.
const FUNCTIONS: [&str; 14] = [
    "(x)^2",
    "(x)^3",
    "-(x)",
    "1 / (2 + (x)^2)",
    "sqrt(1 + (x)^2)",
    "(1 + (x)^2)^-1.5",
    "asin(sin(x) * 0.95)",
    "tanh(x)",
    "ln(2 + cos(x))",
    "exp(atan(x))",
    "erf(x)",
    "(2 + sin(x))^a",
    "acos(tanh(x) / 2)",
    "sin(x)^5",
];

fn range(index: char) -> usize {
    usize::from(INDICES[1].contains(index))
}

/// A subscript is an index's letter or a digit.
#[derive(Clone)]
pub enum Expr {
    Number(f64),
    Parameter,
    Size(usize),
    Input(&'static str, String),
    Kron(char, char),
    Position(char),
    Binary(char, Box<[Expr; 2]>),
    Function(usize, Box<Expr>),
    Sum(char, Box<Expr>),
    /// The larger of two, or a choice between the last two by the first two.
    Max(Box<[Expr; 2]>),
    If(Box<[Expr; 4]>),
    /// The numbered `let`, at some subscripts.
    Let(usize, String),
}

/// A `let` or the derivative of a state.
pub struct Line {
    pub indices: &'static str,
    pub symmetric: bool,
    value: Expr,
}

pub struct RandomModel {
    pub sizes: [usize; 2],
    lets: Vec<Line>,
    /// Of the states `X0`, `X1`, …
    pub derivatives: Vec<Line>,
    site_symmetric: bool,
    generator: ChaCha8Rng,
}

fn subscripts(letters: &str) -> String {
    if letters.is_empty() { String::new() } else { format!("[{}]", letters.chars().join(",")) }
}

impl fmt::Display for Expr {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(value) => write!(out, "{value}"),
            Self::Parameter => write!(out, "a"),
            Self::Size(size) => write!(out, "{}", ["K", "M"][*size]),
            Self::Input(name, at) => write!(out, "{name}{}", subscripts(at)),
            Self::Kron(left, right) => write!(out, "kron({left},{right})"),
            Self::Position(index) => write!(out, "pos({index})"),
            Self::Binary('*', sides) => write!(out, "{} * {}", sides[0], sides[1]),
            Self::Binary(symbol, sides) => write!(out, "({} {symbol} {})", sides[0], sides[1]),
            Self::Function(function, inner) => {
                write!(out, "({})", FUNCTIONS[*function].replace("(x)", &format!("({inner})")))
            }
            Self::Sum(index, term) => write!(out, "sum({index}, {term})"),
            Self::Max(sides) => write!(out, "max({}, {})", sides[0], sides[1]),
            Self::If(parts) => write!(out, "if({} < {} + 0.0123, {}, {})", parts[0], parts[1], parts[2], parts[3]),
            Self::Let(number, at) => write!(out, "L{number}{}", subscripts(at)),
        }
    }
}

impl fmt::Display for RandomModel {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "size K = {}; size M = {};\n{DECLARATIONS}", self.sizes[0], self.sizes[1])?;
        for (number, line) in self.lets.iter().enumerate() {
            writeln!(out, "let L{number}{} = {};", subscripts(line.indices), line.value)?;
        }
        for (number, line) in self.derivatives.iter().enumerate() {
            let (head, symmetric) =
                (format!("X{number}{}", subscripts(line.indices)), if line.symmetric { " symmetric" } else { "" });
            writeln!(out, "state {head}{symmetric}; d {head} = {};", line.value)?;
        }
        Ok(())
    }
}

impl RandomModel {
    /// A site-symmetric model has no `pos` and no fixed component.
    pub fn new(seed: u64, sizes: [usize; 2], expressions: usize, site_symmetric: bool) -> Self {
        let generator = ChaCha8Rng::seed_from_u64(seed);
        let mut model = Self { sizes, lets: Vec::new(), derivatives: Vec::new(), site_symmetric, generator };
        for number in 0..4 + expressions {
            let indices = model.pick(&["", "i", "n", "ik", "ik", "ik", "in", "ni", "nm", "ikj", "ink"]);
            let line =
                Line { indices, symmetric: false, value: model.expression(indices, if number < 4 { 2 } else { 4 }, 2) };
            if number < 4 {
                model.lets.push(line);
            } else if indices == "ik" && model.generator.random_bool(0.4) {
                let sides = ["ik", "ki"].map(|at| Expr::Let(model.lets.len(), at.to_owned()));
                model.lets.push(line);
                let value = Expr::Binary(model.pick(&['+', '*']), sides.into());
                model.derivatives.push(Line { indices, symmetric: true, value });
            } else {
                model.derivatives.push(line);
            }
        }
        model
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.generator).unwrap()
    }

    /// Indices in scope, or now and then fixed components, that fit the letters `like`.
    fn subscripts(&mut self, like: &str, scope: &str) -> Option<String> {
        let subscript = |letter| {
            let fitting = scope.chars().filter(|&index| range(index) == range(letter)).collect_vec();
            if !self.site_symmetric && self.generator.random_bool(0.06) {
                return char::from_digit(self.generator.random_range(1..=self.sizes[range(letter)].min(9)) as u32, 10);
            }
            fitting.choose(&mut self.generator).copied()
        };
        like.chars().map(subscript).collect()
    }

    fn leaf(&mut self, scope: &str) -> Option<Expr> {
        let indices = scope.chars().collect_vec();
        Some(match self.generator.random_range(0..20) {
            0 => Expr::Number(self.pick(&[1.0, 2.0, 0.5, 0.3])),
            1 => [Expr::Parameter, Expr::Size(0), Expr::Size(1)].choose(&mut self.generator)?.clone(),
            2..=4 => {
                let like = self.pick(&["i", "i", "n"]);
                Expr::Kron(*indices.choose(&mut self.generator)?, self.subscripts(like, scope)?.pop()?)
            }
            5 if !self.site_symmetric => Expr::Position(*indices.choose(&mut self.generator)?),
            6..=8 if !self.lets.is_empty() => {
                let number = self.generator.random_range(0..self.lets.len().min(4));
                Expr::Let(number, self.subscripts(self.lets[number].indices, scope)?)
            }
            _ => {
                let (name, like) = self.pick(&INPUTS);
                Expr::Input(name, self.subscripts(like, scope).filter(|_| !like.is_empty() || scope.len() < 2)?)
            }
        })
    }

    fn expression(&mut self, scope: &str, depth: usize, sums: usize) -> Expr {
        let choice = if depth == 0 { 0 } else { self.generator.random_range(0..20) };
        let mut inner = || self.expression(scope, depth.saturating_sub(1), sums);
        match choice {
            1..=5 => Expr::Binary('*', [inner(), inner()].into()),
            6..=7 => Expr::Binary('+', [inner(), inner()].into()),
            8 => Expr::Binary('-', [inner(), inner()].into()),
            9..=11 => {
                let argument = inner();
                Expr::Function(self.generator.random_range(0..FUNCTIONS.len()), argument.into())
            }
            12 if depth < 3 => Expr::Max([inner(), Expr::Binary('+', [inner(), Expr::Number(0.0123)].into())].into()),
            13 if depth < 3 => Expr::If([inner(), inner(), inner(), inner()].into()),
            14.. if sums > 0 => {
                let letters = self.pick(&[INDICES[0], INDICES[0], INDICES[1]]);
                let index = letters.chars().find(|&index| !scope.contains(index)).unwrap();
                Expr::Sum(index, self.expression(&format!("{scope}{index}"), depth, sums - 1).into())
            }
            _ => std::iter::repeat_with(|| self.leaf(scope)).flatten().next().unwrap(),
        }
    }

    /// The stored components of a derivative, given those of the inputs by name and index.
    pub fn evaluate(&self, line: &Line, input: &dyn Fn(&str, &[usize]) -> Dual64) -> Vec<Dual64> {
        let shape = line.indices.chars().map(|index| self.sizes[range(index)]).collect_vec();
        let stored = components(&shape).filter(|at| !line.symmetric || at[0] <= at[1]);
        let mut lets = HashMap::new();
        stored
            .map(|at| self.value(&line.value, &line.indices.chars().zip(at).collect_vec(), input, &mut lets))
            .collect()
    }

    fn value(
        &self,
        expr: &Expr,
        scope: &[(char, usize)],
        input: &dyn Fn(&str, &[usize]) -> Dual64,
        lets: &mut HashMap<(usize, Vec<usize>), Dual64>,
    ) -> Dual64 {
        let site = |subscript: char| {
            subscript
                .to_digit(10)
                .map_or_else(|| scope.iter().find(|own| own.0 == subscript).unwrap().1, |digit| digit as usize - 1)
        };
        let mut value = |inner: &Expr| self.value(inner, scope, input, lets);
        match expr {
            Expr::Number(number) => (*number).into(),
            Expr::Parameter => 0.7.into(),
            Expr::Size(size) => (self.sizes[*size] as f64).into(),
            Expr::Input(name, at) => input(name, &at.chars().map(site).collect_vec()),
            Expr::Kron(left, right) => f64::from(site(*left) == site(*right)).into(),
            Expr::Position(index) => (site(*index) as f64 + 1.0).into(),
            Expr::Binary('*', sides) => value(&sides[0]) * value(&sides[1]),
            Expr::Binary('+', sides) => value(&sides[0]) + value(&sides[1]),
            Expr::Binary(_, sides) => value(&sides[0]) - value(&sides[1]),
            Expr::Function(function, inner) => listed_function(*function, value(inner)),
            Expr::Max(sides) => apply(Function::Max, &[value(&sides[0]), value(&sides[1])]),
            Expr::If(parts) => {
                let holds = value(&parts[0]).re < value(&parts[1]).re + 0.0123;
                value(&parts[if holds { 2 } else { 3 }])
            }
            Expr::Sum(index, term) => (0..self.sizes[range(*index)])
                .map(|site| self.value(term, &[scope, &[(*index, site)]].concat(), input, lets))
                .sum(),
            Expr::Let(number, at) => {
                let (line, key) = (&self.lets[*number], (*number, at.chars().map(site).collect_vec()));
                if !lets.contains_key(&key) {
                    let found =
                        self.value(&line.value, &line.indices.chars().zip(key.1.clone()).collect_vec(), input, lets);
                    lets.insert(key.clone(), found);
                }
                lets[&key]
            }
        }
    }
}

fn listed_function(function: usize, x: Dual64) -> Dual64 {
    match function {
        0 => x * x,
        1 => x * x * x,
        2 => -x,
        3 => (x * x + 2.0).recip(),
        4 => (x * x + 1.0).sqrt(),
        5 => (x * x + 1.0).powf(-1.5),
        6 => (x.sin() * 0.95).asin(),
        7 => apply(Function::Tanh, &[x]),
        8 => (x.cos() + 2.0).ln(),
        9 => x.atan().exp(),
        10 => apply(Function::Erf, &[x]),
        11 => (x.sin() + 2.0).powf(0.7),
        12 => (apply(Function::Tanh, &[x]) / 2.0).acos(),
        _ => x.sin().powi(5),
    }
}

/// A program's function on dual numbers.
pub fn apply(function: Function, arguments: &[Dual64]) -> Dual64 {
    let (x, y) = (arguments[0], arguments[arguments.len().min(2) - 1]);
    match function {
        Function::Sqrt => x.sqrt(),
        Function::InverseSqrt => x.sqrt().recip(),
        Function::Exp => x.exp(),
        Function::Expm1 => x.exp_m1(),
        Function::Ln => x.ln(),
        Function::Ln1p => x.ln_1p(),
        Function::LogAddExp => (x.exp() + y.exp()).ln(),
        Function::Sech => x.cosh().recip(),
        Function::Times => x * y,
        Function::NotNegative => Dual64::new(x.re.max(0.0), x.eps),
        Function::Sin => x.sin(),
        Function::Cos => x.cos(),
        // The library's is sinh / cosh, which overflows.
        Function::Tanh => Dual64::new(x.re.tanh(), x.eps / x.re.cosh().powi(2)),
        Function::Asin => x.asin(),
        Function::Acos => x.acos(),
        Function::Atan => x.atan(),
        Function::Erf => Dual64::new(libm::erf(x.re), x.eps * std::f64::consts::FRAC_2_SQRT_PI * (-x.re * x.re).exp()),
        Function::Abs => {
            if x.re < 0.0 {
                -x
            } else {
                x
            }
        }
        Function::Erfc => -apply(Function::Erf, arguments) + 1.0,
        Function::Rectified(_) | Function::Tetrachoric => unreachable!("no random model has a ReLU unit or a bias"),
        Function::Divide => x / y,
        Function::Power => x.powd(y),
        Function::Min => {
            if x.re < y.re {
                x
            } else {
                y
            }
        }
        Function::Max => {
            if x.re < y.re {
                y
            } else {
                x
            }
        }
        Function::Select => {
            if x.re == 1.0 {
                y
            } else {
                arguments[2]
            }
        }
        Function::Less | Function::LessOrEqual | Function::Equal => function.apply_to([x.re, y.re]).into(),
    }
}
