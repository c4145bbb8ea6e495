//! The meaning of each form of expression, one component at a time.

use std::{ptr, rc::Rc};

use itertools::Itertools;
use macrodyn_core::{
    Errors, deep,
    tree::{Equation, Expr, Form, Head, Kind, Model, Reduction, Role, Subscript, Symbol, Tensor},
};
use macrodyn_program::{Function, components};

use super::{
    compiled,
    derivative::{Derivatives, Direction},
    inverse,
    leaf::{Leaf, Sites, Vector, levels, position, width},
    steps::Steps,
    tape::{Arithmetic, Map, Node, Nodes, ONE, Op, Tape, ZERO},
    value::{Element, Value},
};
use crate::verify::reads;

/// The most expressions that are evaluated, and the most nodes, with those that derivatives have passed.
const VISITS: usize = 200_000_000;
const NODES: usize = 60_000_000;
/// How far back in a sum a term looks for its opposite.
const NEARBY: usize = 16;

/// Why some values cannot be evaluated.
#[derive(Debug)]
pub enum Failure {
    Refused(Errors),
    TooLarge,
}

impl From<Errors> for Failure {
    fn from(errors: Errors) -> Self {
        Self::Refused(errors)
    }
}

pub(super) type Evaluated<T = Value> = Result<T, Failure>;

/// The closed form of an average: its free indices, and its components.
pub type ClosedForm = Rc<(Head, Vec<Value>)>;

/// It takes a model that the compiler has lowered, so that no definition is circular and each `solve` is linear.
pub struct Walk<'m> {
    pub(super) model: &'m Model,
    pub tape: Tape,
    derivatives: Derivatives,
    /// For each average, by its address.
    pub closed_forms: Map<*const Expr, ClosedForm>,
    /// In an integrand, conditions on the example become steps.
    pub steps: Option<Steps>,
    /// The value of each index.
    sites: Vec<usize>,
    /// That of the activation that is being applied.
    argument: Node,
    numbers: Map<*const Expr, Node>,
    symbols: Map<(Symbol, Sites), Value>,
    inverses: Map<Symbol, Vec<Value>>,
    /// Each `solve` whose equation is being evaluated, with the closed forms in terms of its unknown.
    solving: Vec<(usize, Map<*const Expr, ClosedForm>)>,
    visits: usize,
}

impl<'m> Walk<'m> {
    pub fn new(model: &'m Model) -> Self {
        Self {
            model,
            tape: Tape::new(),
            derivatives: Derivatives::default(),
            closed_forms: Map::default(),
            steps: None,
            sites: vec![0; model.indices.len()],
            argument: ZERO,
            numbers: Map::default(),
            symbols: Map::default(),
            inverses: Map::default(),
            solving: Vec::new(),
            visits: 0,
        }
    }

    /// A value at each component of a head.
    pub fn components(&mut self, head: &Head, value: &Expr) -> Evaluated<Vec<Value>> {
        components(&self.model.shape(head)).map(|at| self.at(&head.indices, &at, value)).collect()
    }

    pub(super) fn at(&mut self, indices: &[usize], at: &[usize], expr: &Expr) -> Evaluated {
        let outer: Sites = indices.iter().map(|&index| self.sites[index]).collect();
        indices.iter().zip(at).for_each(|(&index, &site)| self.sites[index] = site);
        let value = self.value(expr);
        indices.iter().zip(outer).for_each(|(&index, site)| self.sites[index] = site);
        value
    }

    fn site(&self, subscript: Subscript) -> usize {
        match subscript {
            Subscript::Index(index) => self.sites[index],
            Subscript::Fixed(site) => site,
        }
    }

    fn sites(&self, subscripts: &[Subscript]) -> Sites {
        subscripts.iter().map(|&subscript| self.site(subscript)).collect()
    }

    fn count_visit(&mut self) -> Evaluated<()> {
        self.visits += 1;
        if self.visits > VISITS || self.tape.len() + self.derivatives.passed() > NODES {
            Err(Failure::TooLarge)
        } else {
            Ok(())
        }
    }

    fn scalar(&mut self, expr: &Expr) -> Evaluated<Node> {
        Ok(self.value(expr)?.scalar())
    }

    fn value(&mut self, expr: &Expr) -> Evaluated {
        self.count_visit()?;
        deep(|| self.form(expr))
    }

    fn form(&mut self, expr: &Expr) -> Evaluated {
        let model = self.model;
        Ok(match &expr.form {
            Form::Number(_) | Form::Pi => {
                let number = || self.tape.number(expr.constant().unwrap_or(f64::NAN));
                (*self.numbers.entry(ptr::from_ref(expr)).or_insert_with(number)).into()
            }
            Form::Time => self.tape.leaf(Leaf::Time).into(),
            Form::Dimension => self.tape.leaf(Leaf::Dimension).into(),
            Form::Input(input, subscripts) => self.symbol(Symbol::Input(*input), self.sites(subscripts))?,
            Form::Identity => Value::sum_of(levels(model).map(Element::Identity)),
            &Form::Spectral(place, ref eigenvalue) => {
                let mut total = Value::default();
                for level in levels(model) {
                    let eigenvalue = self.at(&[place], &[level as usize], eigenvalue)?.scalar();
                    total.accumulate(&mut self.tape, Arithmetic::Add, (Element::Identity(level), eigenvalue));
                }
                total
            }
            Form::At(value, place) => self.in_level(value, self.site(*place))?,
            &Form::Over(reduction, index, ref term) => {
                let sites = 0..model.sizes[model.indices[index].size].value;
                let terms: Vec<_> =
                    sites.map(|site| self.at(&[index], &[site], term).map(|own| own.scalar())).try_collect()?;
                let join = |left, right| match reduction {
                    Reduction::Product => self.tape.multiply(left, right),
                    Reduction::Max => self.call(Function::Max, &[left, right]),
                    Reduction::Min => self.call(Function::Min, &[left, right]),
                };
                terms.into_iter().reduce(join).unwrap_or(ONE).into()
            }
            Form::Batch(..) => unreachable!("the compiler refuses a batch outside a rule"),
            Form::Argument => self.argument.into(),
            Form::Symbol(symbol, subscripts) => self.symbol(*symbol, self.sites(subscripts))?,
            Form::Sum(terms) => self.sum(terms)?,
            Form::Product(factors) => self.product(factors)?,
            Form::Power(base, exponent) => {
                let arguments = [self.scalar(base)?, self.scalar(exponent)?];
                self.tape.call(Function::Power, &arguments).into()
            }
            Form::SumOver(indices, term) => {
                let (mut total, extent) =
                    (Value::default(), |&index: &usize| model.sizes[model.indices[index].size].value);
                for at in components(&indices.iter().map(extent).collect_vec()) {
                    let places = indices.iter().zip(&at).filter(|own| model.is_place(*own.0));
                    let share = self.tape.number(places.map(|own| width(model, *own.1 as u32)).product());
                    let mut term = self.at(indices, &at, term)?;
                    if indices.iter().any(|&own| model.is_place(own)) {
                        term = term.map(|own| self.tape.multiply(share, own));
                    }
                    for term in term.terms() {
                        total.accumulate(&mut self.tape, Arithmetic::Add, term);
                    }
                }
                total
            }
            &Form::Kron(left, right) => if self.site(left) == self.site(right) { ONE } else { ZERO }.into(),
            &Form::Position(subscript) => {
                // Where a few sites pose as many, the later half of them are the last ones.
                let (site, size) =
                    (self.site(subscript), subscript.index().map(|own| &model.sizes[model.indices[own].size]));
                let skipped =
                    size.filter(|size| site >= size.value / 2).and_then(|size| Some(size.posed? - size.value));
                self.tape.number((1 + site + skipped.unwrap_or(0)) as f64).into()
            }
            Form::Dot(left, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                left.times(&mut self.tape, &right)
            }
            Form::Outer(left, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                left.outer(&mut self.tape, &right)
            }
            Form::Average(inner) if !inner.random => self.value(inner)?,
            Form::Average(_) => {
                let (head, components) = &*self.closed_form(expr)?;
                components[position(model, head, head.indices.iter().map(|&index| self.sites[index]))].clone()
            }
            Form::Limit(_) => self.value(reads::limit(model, expr).expect("the compiler has lowered it"))?,
            Form::Isotropic(operator) => self.value(operator)?.coefficient(Element::Identity(0)).into(),
            Form::Diff(function, by, subscripts) => {
                let function = self.value(function)?;
                self.diff(function, *by, &self.sites(subscripts))?
            }
            Form::Inverse(matrix, subscripts) => self.inverse(*matrix, expr.kind, self.sites(subscripts))?,
            Form::Function(function, arguments) => {
                let arguments: Nodes = arguments.iter().map(|argument| self.scalar(argument)).try_collect()?;
                match (function, arguments.split_first()) {
                    (Function::Min | Function::Max, Some((&first, others))) => {
                        others.iter().fold(first, |best, &next| self.call(*function, &[best, next])).into()
                    }
                    _ => self.call(*function, &arguments).into(),
                }
            }
            &Form::Activation { activation, order, ref argument } => {
                self.activation(activation, order, argument)?.into()
            }
            Form::If(parts) => match self.scalar(&parts[0])? {
                ONE => self.value(&parts[1])?,
                ZERO => self.value(&parts[2])?,
                condition => {
                    let (then, otherwise) = (self.value(&parts[1])?, self.value(&parts[2])?);
                    then.zip(&otherwise, |[then, otherwise]| self.call(Function::Select, &[condition, then, otherwise]))
                }
            },
            // As selections, so that a later condition cannot spoil one that has decided.
            Form::All(parts) | Form::Any(parts) => {
                let is_all = matches!(expr.form, Form::All(_));
                let mut truth = if is_all { ONE } else { ZERO };
                for part in parts {
                    let next = self.scalar(part)?;
                    truth = self.call(Function::Select, &if is_all { [truth, next, ZERO] } else { [truth, ONE, next] });
                }
                truth.into()
            }
            Form::Not(inner) => {
                let inner = self.scalar(inner)?;
                self.call(Function::Select, &[inner, ZERO, ONE]).into()
            }
            Form::Draw(..) => unreachable!("a draw stands only in an `init`"),
        })
    }

    /// The density of an overlap or of a vector, or the eigenvalue of an operator.
    fn in_level(&mut self, value: &Expr, level: usize) -> Evaluated {
        let part = match &value.form {
            Form::Symbol(Symbol::Tensor(tensor), subscripts) => self
                .tape
                .leaf(Leaf::of_tensor(self.model, *tensor, &[&self.sites(subscripts)[..], &[level]].concat()))
                .into(),
            _ if value.kind == Kind::Operator => {
                return Ok(self.value(value)?.coefficient(Element::Identity(level as u32)).into());
            }
            _ => {
                let whole = self.value(value)?;
                Value::of(Element::Identity(level as u32), ONE).times(&mut self.tape, &whole)
            }
        };
        let width = self.tape.number(width(self.model, level as u32));
        Ok(Value::map(part, |own| self.tape.divide(own, width)))
    }

    fn call(&mut self, function: Function, arguments: &[Node]) -> Node {
        let steps = self.steps.as_mut().filter(|_| arguments.iter().any(|&own| self.tape.is_random(own)));
        let in_steps = steps.and_then(|steps| steps.call(&mut self.tape, function, arguments));
        in_steps.unwrap_or_else(|| self.tape.call(function, arguments))
    }

    fn sum(&mut self, terms: &[(bool, Expr)]) -> Evaluated {
        let mut kept = Vec::<(bool, Value)>::with_capacity(terms.len());
        for (subtracts, term) in terms {
            // Equal terms cancel before they can swamp the others.
            let opposite = (!subtracts, self.value(term)?);
            match (0..kept.len()).rev().take(NEARBY).find(|&known| kept[known] == opposite) {
                Some(known) => drop(kept.remove(known)),
                None => kept.push((*subtracts, opposite.1)),
            }
        }
        let mut total = Value::default();
        for (subtracts, value) in kept {
            let operation = if subtracts { Arithmetic::Subtract } else { Arithmetic::Add };
            value.terms().for_each(|term| total.accumulate(&mut self.tape, operation, term));
        }
        Ok(total)
    }

    fn product(&mut self, factors: &[(bool, Expr)]) -> Evaluated {
        let is_off =
            |factor: &Expr| matches!(factor.form, Form::Kron(left, right) if self.site(left) != self.site(right));
        if factors.iter().any(|(divides, factor)| !divides && is_off(factor)) {
            return Ok(Value::default());
        }
        let (mut product, mut is_scalar) = (Value::from(ONE), true);
        for (divides, factor) in factors {
            let value = self.value(factor)?;
            is_scalar &= factor.kind == Kind::Scalar;
            product = match divides {
                true if is_scalar => self.tape.divide(product.scalar(), value.scalar()).into(),
                true => product.map(|own| self.tape.divide(own, value.scalar())),
                false if !is_scalar && (product.is_zero() || value.is_zero()) => Value::default(),
                false => product.times(&mut self.tape, &value),
            };
        }
        Ok(product)
    }

    fn symbol(&mut self, symbol: Symbol, at: Sites) -> Evaluated {
        let (model, key) = (self.model, (symbol, at));
        if let Some(known) = self.symbols.get(&key) {
            return Ok(known.clone());
        }
        let (head, at) = (model.head(symbol), &key.1);
        let value = match symbol {
            Symbol::Size(size) => {
                self.tape.number(model.sizes[size].posed.unwrap_or(model.sizes[size].value) as f64).into()
            }
            Symbol::Tensor(tensor) if model.levels.is_some() && model.tensors[tensor].overlap.is_some() => {
                let add = |total, level| {
                    let part = self.tape.leaf(Leaf::of_tensor(model, tensor, &[&at[..], &[level as usize]].concat()));
                    self.tape.add(total, part)
                };
                levels(model).fold(ZERO, add).into()
            }
            Symbol::Tensor(tensor) => self.tape.leaf(Leaf::of_tensor(model, tensor, at)).into(),
            Symbol::Input(input) => self.input(input, at)?,
            Symbol::Family(family) => Value::sum_of(Vector::of(model, family, at).parts(model).map(Element::Vector)),
            Symbol::Parameter(parameter) if model.parameters[parameter].value.constant().is_some() => {
                self.tape.leaf(Leaf::Parameter(parameter)).into()
            }
            Symbol::Parameter(parameter) => {
                let [is_set, set] = [Leaf::IsSet(parameter), Leaf::Parameter(parameter)].map(|own| self.tape.leaf(own));
                let followed = self.scalar(&model.parameters[parameter].value)?;
                self.tape.call(Function::Select, &[is_set, set, followed]).into()
            }
            Symbol::Noise(noise) => self.noise(noise, at)?.into(),
            Symbol::Definition(own) if model.definitions[own].role != Role::Solve => {
                self.at(&head.indices, at, &model.definitions[own].value)?
            }
            Symbol::Definition(own) if self.solving.iter().any(|open| open.0 == own) => {
                self.tape.leaf(Leaf::Unknown(own, at.clone())).into()
            }
            Symbol::Definition(own) => {
                self.solve(own)?;
                self.symbols[&key].clone()
            }
            Symbol::Activation(_) => unreachable!("the checker refuses an activation that is not applied"),
        };
        self.symbols.insert(key, value.clone());
        Ok(value)
    }

    fn derivative(&mut self, node: Node, direction: Direction) -> Evaluated<Node> {
        self.count_visit()?;
        Ok(self.derivatives.of(&mut self.tape, node, direction))
    }

    fn activation(&mut self, activation: usize, order: usize, argument: &Expr) -> Evaluated<Node> {
        let argument = self.scalar(argument)?;
        let argument = self.tape.push(Op::Argument(activation as u32, argument));
        let outer = std::mem::replace(&mut self.argument, argument);
        // A second derivative has the δs of the kinks.
        let kept = self.steps.as_ref().is_some_and(|steps| steps.keeps_arguments);
        self.steps.iter_mut().for_each(|steps| steps.keeps_arguments = kept || order > 1);
        let value = self.scalar(&self.model.activations[activation].value);
        self.steps.iter_mut().for_each(|steps| steps.keeps_arguments = kept);
        self.argument = outer;
        (0..order).try_fold(value?, |lower, _| self.derivative(lower, Direction::Node(argument)))
    }

    fn diff(&mut self, function: Value, by: Symbol, at: &[usize]) -> Evaluated {
        let direction = match by {
            Symbol::Family(family) => {
                let mut total = Value::default();
                for part in Vector::of(self.model, family, at).parts(self.model) {
                    self.gradient(&function, part)?
                        .terms()
                        .for_each(|term| total.accumulate(&mut self.tape, Arithmetic::Add, term));
                }
                return Ok(total);
            }
            Symbol::Parameter(parameter) => Direction::Parameter(parameter),
            Symbol::Tensor(tensor) => Direction::Node(self.tape.leaf(Leaf::of_tensor(self.model, tensor, at))),
            _ => unreachable!("the checker refuses a `diff` by anything else"),
        };
        Ok(function.map(|own| self.derivatives.of(&mut self.tape, own, direction)))
    }

    /// A coefficient depends on a vector through its dot products, and that of u·v by u is v.
    fn gradient(&mut self, function: &Value, by: Vector) -> Evaluated {
        let partners = self.tape.leaves().filter_map(|leaf| match *leaf {
            Leaf::Dot(own, other) | Leaf::Dot(other, own) if own == by => Some(other),
            _ => None,
        });
        let mut total = Value::of(Element::Identity(by.level()), function.coefficient(Element::Vector(by)));
        for (along, (element, coefficient)) in partners.collect_vec().into_iter().cartesian_product(function.terms()) {
            let element = element.vectors().next().map_or(Element::Vector(along), |own| Element::Outer(own, along));
            let derivative = self.derivative(coefficient, Direction::Gradient { by, along })?;
            total.accumulate(&mut self.tape, Arithmetic::Add, (element, derivative));
        }
        Ok(total)
    }

    fn inverse(&mut self, matrix: Symbol, kind: Kind, at: Sites) -> Evaluated {
        let head = self.model.head(matrix);
        if !self.inverses.contains_key(&matrix) {
            let shape = self.model.shape(head);
            let entries: Vec<_> = components(&shape).map(|at| self.symbol(matrix, at.into())).try_collect()?;
            let side = shape.first().copied().unwrap_or(1);
            let inverse = match kind {
                Kind::Operator => inverse::of_operators(&mut self.tape, side, &entries, levels(self.model)),
                _ => inverse::of_scalars(&mut self.tape, side, &entries),
            };
            self.inverses.insert(matrix, inverse);
        }
        Ok(self.inverses[&matrix][position(self.model, head, at)].clone())
    }

    /// The residual r is affine in the unknown, so the solution is that of r′ V = −r(0).
    fn solve(&mut self, definition: usize) -> Evaluated<()> {
        let declared = &self.model.definitions[definition];
        let all = components(&self.model.shape(&declared.head)).map(Sites::from).collect_vec();
        if all.len().saturating_pow(2) > NODES {
            return Err(Failure::TooLarge);
        }
        self.solving.push((definition, Map::default()));
        let residuals = self.components(&declared.head, &declared.value)?;
        self.solving.pop();
        // What was found in terms of the unknown will be found again in terms of the solution.
        self.symbols.retain(|_, value| value.terms().all(|term| !self.tape.marks(term.1).reads_unknown));
        let unknowns = all.iter().map(|at| self.tape.leaf(Leaf::Unknown(definition, at.clone()))).collect_vec();
        let mut rows = Vec::new();
        for residual in residuals.iter().map(Value::scalar) {
            for &unknown in &unknowns {
                rows.push(self.derivative(residual, Direction::Unknown(unknown))?);
            }
            rows.push(self.tape.subtract(ZERO, residual));
        }
        let solution = self.tape.solve(all.len(), &rows).into_iter().map(Value::from);
        self.symbols.extend(all.into_iter().map(|at| (Symbol::Definition(definition), at)).zip(solution));
        Ok(())
    }

    fn closed_form(&mut self, average: &Expr) -> Evaluated<ClosedForm> {
        let address = ptr::from_ref(average);
        let Some((unknown, mut known)) = self.solving.pop() else { return Ok(self.closed_forms[&address].clone()) };
        let is_unknown = |part: &Expr| matches!(part.form, Form::Symbol(Symbol::Definition(own), _) if own == unknown);
        let closed = match known.get(&address) {
            Some(closed) => closed.clone(),
            None if reads::parts(self.model, [average], |_| true).into_iter().any(is_unknown) => {
                self.closed_in_terms_of(unknown, average)?
            }
            None => self.closed_forms[&address].clone(),
        };
        known.insert(address, closed.clone());
        self.solving.push((unknown, known));
        Ok(closed)
    }

    /// The compiler would put in its own solution, so it is given a model in which the unknown is a state.
    fn closed_in_terms_of(&mut self, unknown: usize, average: &Expr) -> Evaluated<ClosedForm> {
        let (mut model, state) = (self.model.clone(), self.model.tensors.len());
        let definition = &mut model.definitions[unknown];
        let read = Form::Symbol(Symbol::Tensor(state), Subscript::all(&definition.head.indices));
        (definition.role, definition.value) = (Role::Let, Expr::scalar(read, definition.head.span));
        model.tensors.push(Tensor::plain(definition.head.clone()));
        let value = [reads::equation(average)];
        let leaf = |tensor: usize, at: &[usize]| match tensor == state {
            true => Leaf::Unknown(unknown, at.into()),
            false => Leaf::of_tensor(&model, tensor, at),
        };
        let closed =
            compiled::record(&mut self.tape, &model, (&value, &macrodyn_core::tables(&model, &value)?), leaf).concat();
        let [Equation { head, .. }] = value;
        Ok(Rc::new((head, closed)))
    }
}
