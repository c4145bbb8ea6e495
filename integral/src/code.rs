//! Expressions as code that evaluates them at many points at once.

use fearless_simd::{Simd, f64x8, prelude::*};
use macrodyn_program::{Function, LANES, Operation};
use macrodyn_special::{self as special, VectorLevel, dispatch};

use crate::expression::{Expressions, Map, Node, PARAMETERS, operands};

pub type Cell = [f64; LANES];

/// The most points of one run.
pub const POINTS: usize = 128;
const CELLS: usize = POINTS / LANES;

/// The first cell of a value, and a mask for the number of a cell, which is 0 if it is the same at all points.
#[derive(Clone, Copy, Default)]
struct Register {
    start: usize,
    mask: usize,
}

#[derive(Clone, Copy)]
enum Kind {
    Input(usize),
    Number(f64),
    Add,
    Multiply,
    Call(Function),
    /// Hands over the numbered root.
    Root(usize),
}

struct Instruction {
    kind: Kind,
    target: usize,
    operands: [Register; 3],
}

/// Where a run takes its inputs, and leaves its results.
pub trait Client {
    /// The value of an input at each point. There is one cell for an input that does not vary.
    fn input(&mut self, input: usize, cells: &mut [Cell]);

    /// The values of a root, in one cell if they do not vary.
    fn root(&mut self, root: usize, cells: &[Cell]);
}

/// The work that is the same at all points comes first, and is done once. The rest reuses its registers.
pub struct Code {
    instructions: Vec<Instruction>,
    first_varying: usize,
    cells: Vec<Cell>,
}

impl Code {
    /// `varying` has a bit for each input that differs from point to point.
    pub fn new(expressions: &Expressions, roots: &[Node], varying: u128) -> Self {
        let varies = |node: &Node| expressions.reads(*node) & varying != 0;
        let (mut order, uniform): (Vec<_>, Vec<_>) = expressions.parts(roots).into_iter().partition(varies);
        let mut last_use = Map::default();
        for &node in &order {
            last_use.insert(node, node);
            last_use.extend(operands(expressions.operation(node)).into_iter().filter(varies).map(|own| (own, node)));
        }
        let mut uses = Map::<Node, Vec<usize>>::default();
        roots.iter().enumerate().for_each(|(number, &root)| uses.entry(root).or_default().push(number));
        let mut code = Self { instructions: Vec::new(), first_varying: 0, cells: Vec::new() };
        let (mut registers, mut free, mut cells) = (Map::<Node, Register>::default(), Vec::new(), 0);
        order.splice(..0, uniform);
        for node in order {
            let (operation, width) = (expressions.operation(node), if varies(&node) { CELLS } else { 1 });
            let start = free.pop().unwrap_or_else(|| {
                cells += width;
                cells - width
            });
            let (register, read) = (Register { start, mask: width - 1 }, operands(operation));
            let kind = match *operation {
                Operation::Input(input) => Kind::Input(input),
                Operation::Add(..) => Kind::Add,
                Operation::Multiply(..) => Kind::Multiply,
                Operation::Call(function, _) if read.len() <= 3 => Kind::Call(function),
                _ => Kind::Number(expressions.as_number(node).unwrap_or(f64::NAN)),
            };
            let operands = std::array::from_fn(|at| read.get(at).map_or(register, |own| registers[own]));
            code.instructions.push(Instruction { kind, target: start, operands });
            let root = |&root: &usize| Instruction { kind: Kind::Root(root), target: start, operands };
            code.instructions.extend(uses.get(&node).into_iter().flatten().map(root));
            registers.insert(node, register);
            for own in read.into_iter().chain([node]) {
                if last_use.get(&own) == Some(&node) {
                    last_use.remove(&own);
                    free.push(registers[&own].start);
                }
            }
            if width == 1 {
                code.first_varying = code.instructions.len();
            }
        }
        Self { cells: vec![[0.0; LANES]; cells], ..code }
    }

    pub fn len(&self) -> usize {
        self.instructions.len()
    }

    /// Evaluates at so many points.
    pub fn run(&mut self, level: VectorLevel, points: usize, client: &mut dyn Client) {
        let (uniform, varying) = self.instructions.split_at(self.first_varying);
        for (instructions, width) in [(uniform, 1), (varying, points.div_ceil(LANES))] {
            dispatch!(level, simd => execute(simd, instructions, width, &mut self.cells, client));
        }
    }

    /// The roots at any number of points, one root after another, where input 0 is the point and the others are parameters.
    pub fn tabulate(&mut self, level: VectorLevel, points: &[f64], parameters: &[f64], values: &mut [f64]) {
        struct Table<'a> {
            points: &'a [f64],
            parameters: &'a [f64],
            values: &'a mut [f64],
            stride: usize,
        }
        impl Client for Table<'_> {
            fn input(&mut self, input: usize, cells: &mut [Cell]) {
                match input.checked_sub(PARAMETERS) {
                    Some(parameter) => cells[0].fill(self.parameters[parameter]),
                    None => {
                        let (own, padding) = cells.as_flattened_mut().split_at_mut(self.points.len());
                        own.copy_from_slice(self.points);
                        padding.fill(self.points[0]);
                    }
                }
            }

            fn root(&mut self, root: usize, cells: &[Cell]) {
                spread(cells, &mut self.values[root * self.stride..][..self.points.len()]);
            }
        }
        for (number, chunk) in points.chunks(POINTS).enumerate() {
            let values = &mut values[number * POINTS..];
            self.run(level, chunk.len(), &mut Table { points: chunk, parameters, values, stride: points.len() });
        }
    }
}

/// Copies the values of a root to a place for each point.
pub fn spread(cells: &[Cell], values: &mut [f64]) {
    match cells.as_flattened().get(..values.len()) {
        Some(own) => values.copy_from_slice(own),
        None => values.fill(cells[0][0]),
    }
}

#[inline(always)]
fn execute<S: Simd>(simd: S, instructions: &[Instruction], width: usize, cells: &mut [Cell], client: &mut dyn Client) {
    for &Instruction { kind, target, operands } in instructions {
        macro_rules! each {
            (|$($argument:ident),*| $value:expr) => {{
                let [$($argument,)* ..] = operands;
                for cell in 0..width {
                    $(let $argument: f64x8<S> = cells[$argument.start + (cell & $argument.mask)].simd_into(simd);)*
                    cells[target + cell] = $value.into();
                }
            }};
        }
        match kind {
            Kind::Input(input) => client.input(input, &mut cells[target..][..width]),
            Kind::Root(root) => client.root(root, &cells[target..][..width]),
            Kind::Number(value) => cells[target..][..width].fill([value; LANES]),
            Kind::Add => each!(|x, y| x + y),
            Kind::Multiply => each!(|x, y| x * y),
            Kind::Call(function) => each!(|x, y, z| special::apply(function, [x, y, z])),
        }
    }
}
