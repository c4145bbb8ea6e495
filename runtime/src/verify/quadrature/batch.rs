//! Weighted sums of the integrands over a product rule, a batch of points at a time.

use itertools::Itertools;

use super::{
    axis::Axis,
    code::{Code, Sums},
    rules::QuadratureRule,
};

/// The points of a batch: enough to hide the cost of an instruction, and few enough for the registers to stay in cache.
const LANES: usize = 32;
/// How closely two rules along one axis must agree for the shorter to be taken, as a part of the largest value.
const AXIS_ACCURACY: f64 = 1e-11;

type Lanes = [f64; LANES];

pub struct Integrator<'c> {
    code: &'c Code,
    registers: Vec<Lanes>,
    most_inputs: usize,
}

/// Goes to the next combination of nodes. After the last, it goes back to the first and gives `false`.
fn advance(nodes: &mut [usize], rules: &[&QuadratureRule]) -> bool {
    nodes.iter_mut().zip(rules).rev().any(|(node, rule)| {
        *node = if *node + 1 < rule.weights.len() { *node + 1 } else { 0 };
        *node > 0
    })
}

impl<'c> Integrator<'c> {
    pub fn new(code: &'c Code) -> Self {
        let most_inputs = code.outputs.iter().map(|own| own.1).max().unwrap_or(0);
        Self { code, registers: vec![[0.0; LANES]; code.slots + code.instructions.len()], most_inputs }
    }

    /// Over all combinations of a point from each axis' rule. The axes of the input come first.
    pub fn integrate(&mut self, axes: &[Axis], rules: &[&QuadratureRule]) -> Sums {
        let zeros = |&(_, inputs): &(_, usize)| vec![[0.0; 2]; self.code.dimension.pow(inputs as u32)];
        let mut sums = self.code.outputs.iter().map(zeros).collect_vec();
        // The later noises are the same in all lanes, so that the units of a batch are evaluated once for all their values.
        let fills_lanes =
            |count: usize| rules[..count].iter().map(|rule| rule.weights.len()).product::<usize>() >= LANES;
        let is_split = |&count: &usize| axes[count].slots[0] >= self.code.dimension && fills_lanes(count);
        let split = (1..axes.len()).find(is_split).unwrap_or(axes.len());
        let (mut nodes, mut is_done) = (vec![0; axes.len()], false);
        let (inner, outer) = nodes.split_at_mut(split);
        while !is_done {
            // The lanes past the last point have no weight.
            let mut weights = [1.0; LANES];
            for (lane, weight) in weights.iter_mut().enumerate() {
                for ((axis, rule), &node) in axes.iter().zip(rules).zip(&*inner) {
                    *weight *= if is_done { 0.0 } else { rule.weights[node] };
                    let coordinates = &rule.coordinates[node * axis.slots.len()..];
                    axis.slots.iter().zip(coordinates).for_each(|(&slot, &value)| self.registers[slot][lane] = value);
                }
                is_done = is_done || !advance(inner, rules);
            }
            let (products, mut is_new) = (self.products(weights), true);
            while is_new || advance(outer, &rules[split..]) {
                let mut weight = 1.0;
                for ((axis, rule), &node) in axes[split..].iter().zip(&rules[split..]).zip(&*outer) {
                    weight *= rule.weights[node];
                    self.registers[axis.slots[0]].fill(rule.coordinates[node]);
                }
                self.run(std::mem::take(&mut is_new));
                self.add_batch(weight, &products, &mut sums);
            }
        }
        sums
    }

    /// Unless the batch is new, only noises have changed.
    fn run(&mut self, is_new: bool) {
        for ((instruction, reads_noise), register) in self.code.instructions.iter().zip(self.code.slots..) {
            if is_new || *reads_noise {
                let (earlier, later) = self.registers.split_at_mut(register);
                instruction.run(&mut later[0], earlier, self.code.dimension);
            }
        }
    }

    /// The weights times each product of no, one and two components of the input, as far as they are needed.
    fn products(&self, weights: Lanes) -> Vec<Vec<Lanes>> {
        let raised = |lower: &Vec<Lanes>| {
            let product = |(&(mut own), input): (&Lanes, &Lanes)| {
                own.iter_mut().zip(input).for_each(|(own, input)| *own *= input);
                own
            };
            lower.iter().cartesian_product(&self.registers[..self.code.dimension]).map(product).collect()
        };
        (0..self.most_inputs).fold(vec![vec![weights]], |mut all, lower| {
            all.push(raised(&all[lower]));
            all
        })
    }

    fn add_batch(&self, weight: f64, products: &[Vec<Lanes>], sums: &mut Sums) {
        for (&(node, inputs), sums) in self.code.outputs.iter().zip(sums) {
            let coefficient = self.code.operands[node.index()].lanes(&self.registers);
            for (product, [sum, size]) in products[inputs].iter().zip(sums) {
                // Four partial sums, which the processor can keep side by side.
                let (mut sums, mut sizes) = ([0.0; 4], [0.0; 4]);
                for (product, coefficient) in product.as_chunks::<4>().0.iter().zip(coefficient.as_chunks::<4>().0) {
                    for lane in 0..4 {
                        let term = product[lane] * coefficient[lane];
                        (sums[lane], sizes[lane]) = (sums[lane] + term, sizes[lane] + term.abs());
                    }
                }
                *sum += weight * sums.iter().sum::<f64>();
                *size += weight * sizes.iter().sum::<f64>();
            }
        }
    }

    /// For each axis, the first rung of its ladder that agrees with the next two, or else the last.
    pub fn rungs(&mut self, axes: &[Axis], accuracy: f64) -> Vec<usize> {
        let coarse = axes.iter().map(Axis::coarse).collect_vec();
        let groups = self.code.groups.iter().cloned().zip(self.code.margins.clone()).collect_vec();
        let agree = |own: &Sums, longer: &Sums| {
            groups.iter().all(|(group, margin)| {
                let mut pairs = group.iter().flat_map(|&output| own[output].iter().zip(&longer[output]));
                let largest = pairs.clone().map(|(_, longer)| longer[1]).fold(0.0, f64::max);
                let tolerance = (AXIS_ACCURACY * accuracy * largest).max(*margin) + f64::EPSILON / 16.0;
                pairs.all(|(own, longer)| (own[0] - longer[0]).abs() <= tolerance)
            })
        };
        let of_axis = |(number, axis): (usize, &Axis)| {
            let mut found = Vec::new();
            for rung in 0..axis.ladder().len() {
                let (rule, mut rules) = (axis.rule(rung, 1), coarse.iter().collect_vec());
                rules[number] = &rule;
                found.push(self.integrate(axes, &rules));
                if let [.., own, next, last] = &found[..]
                    && agree(own, next)
                    && agree(own, last)
                {
                    return rung - 2;
                }
            }
            found.len() - 1
        };
        axes.iter().enumerate().map(of_axis).collect()
    }
}
