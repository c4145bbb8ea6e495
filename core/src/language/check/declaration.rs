//! The statements that give names their meaning.

use itertools::Itertools;
use macrodyn_program::NoiseLaw;

use super::{Checked, Checker, Declared, Progress, Reported, Scope, all, expression::BUILT_IN};
use crate::{
    language::{
        Diagnostic,
        syntax::ast::{self, Body, Statement},
        tree::{
            Activation, Definition, Expr, Family, Form, Head, IndexName, Input, Kind, Noise, Parameter, Role, Size,
            Symbol, Tensor,
        },
    },
    limits,
    stack::deep,
};

impl<'a> Checker<'a> {
    /// Enters every name, and then checks what each is defined as.
    pub(super) fn declare(&mut self, statements: &'a [Statement]) {
        let (sizes, others): (Vec<_>, Vec<_>) =
            statements.iter().partition(|statement| matches!(statement.body, Body::Size(_) | Body::Broken));
        // The first input is `xi`.
        let mut counts = [0, 0, 0, 0, 0, 0, 0, 1];
        sizes.iter().for_each(|statement| self.enter(statement, &mut counts));
        others.iter().for_each(|statement| self.enter_index(statement));
        self.begin_levels(statements, counts[0]);
        self.declare_input(statements);
        others.iter().for_each(|statement| self.enter(statement, &mut counts));
        self.check_places(statements, counts[5]);

        let declared = self.names.values().filter_map(|name| Some((name.symbol.clone()?, name.statement)));
        for ((symbol, head), statement) in declared.collect_vec() {
            // The error is recorded, and the other statements are still checked.
            let _ = self.define(symbol, head, statement);
        }
        self.end_levels();
    }

    fn enter_index(&mut self, statement: &'a Statement) {
        let Body::Index { range } = &statement.body else { return };
        let name = &statement.head.name.text;
        let number = match self.names.get(range.text.as_str()).map(|declared| &declared.symbol) {
            Some(&Some((Symbol::Size(size), _))) => {
                self.model.indices.push(IndexName { name: name.clone(), size });
                Some(self.model.indices.len() - 1)
            }
            Some(_) => None,
            None => {
                let error = Diagnostic::new(range.span, format!("`{}` is not a size", range.text));
                self.errors.push(error.help(format!("declare it, as in `size {} = 2;`", range.text)));
                None
            }
        };
        self.index_names.insert(name, number);
    }

    fn enter(&mut self, statement: &'a Statement, counts: &mut [usize; 8]) {
        let name = &statement.head.name;
        let (count, make): (_, fn(usize) -> Symbol) = match statement.body {
            Body::Size(_) => (0, Symbol::Size),
            Body::Param { .. } => (1, Symbol::Parameter),
            Body::Activation { .. } => (2, Symbol::Activation),
            Body::Vector { .. } => (3, Symbol::Family),
            Body::Noise { .. } => (4, Symbol::Noise),
            Body::Tensor { .. } => (5, Symbol::Tensor),
            Body::Let { .. } | Body::Solve(..) | Body::Spectrum(_) => (6, Symbol::Definition),
            Body::NoiseVector(_) => (7, Symbol::Input),
            Body::Broken => {
                self.names.insert(&name.text, Declared { symbol: None, statement });
                return;
            }
            _ => return,
        };
        if let Some((_, meaning, ..)) = BUILT_IN.iter().find(|(built_in, ..)| *built_in == name.text) {
            let error = Diagnostic::new(name.span, format!("`{}` is built in: it is {meaning}", name.text));
            self.errors.push(error.help("choose another name"));
            return;
        }
        let symbol = make(counts[count]);
        let symbol = self.declared_head(symbol, &statement.head).ok().map(|mut head| {
            // A spectrum is an operator, and binds its place.
            if let Body::Spectrum(_) = statement.body {
                head.indices.truncate(statement.head.indices.len());
            }
            counts[count] += 1;
            self.statements.insert(symbol, statement);
            match symbol {
                Symbol::Size(_) => self.sizes.push((statement, Progress::Waiting)),
                Symbol::Definition(_) => self.definitions.push((statement, Progress::Waiting)),
                Symbol::Input(_) => self.model.inputs.push(Input { head: head.clone(), mean: None, covariance: None }),
                _ => {}
            }
            (symbol, head)
        });
        self.names.insert(&name.text, Declared { symbol, statement });
    }

    fn declared_head(&mut self, symbol: Symbol, head: &ast::Head) -> Checked<Head> {
        let name = &head.name;
        let single = matches!(symbol, Symbol::Size(_) | Symbol::Activation(_));
        self.require(!single || head.indices.is_empty(), || {
            Diagnostic::new(name.span, "a size or an activation takes no indices")
                .help(format!("for a number on each unit, write `param {}[i] = …;`", name.text))
        })?;
        self.head(head)
    }

    fn define(&mut self, symbol: Symbol, head: Head, statement: &Statement) -> Checked<()> {
        match (symbol, &statement.body) {
            (Symbol::Size(size), Body::Size(written)) => {
                let value = self.size_value(size).unwrap_or(1);
                self.model.sizes.push(Size { head, value, posed: None, written: written.span });
            }
            (Symbol::Definition(definition), body) => {
                let role = match body {
                    Body::Let { output: false, .. } | Body::Spectrum(_) => Role::Let,
                    Body::Let { output: true, .. } => Role::Output,
                    _ => Role::Solve,
                };
                let value = self.definition(definition, head.span)?.clone();
                self.model.definitions.push(Definition { head, role, is_derived: false, value });
            }
            (_, Body::Param { value, range }) => self.parameter(head, value, range.as_ref())?,
            (_, Body::Activation { argument, value }) => {
                let (shape, value) = self.activation(argument.as_ref(), value)?;
                self.model.activations.push(Activation { head, shape, value });
            }
            (_, &Body::Vector { constant }) => {
                self.model.families.push(Family { head, constant, random: None, is_normalised: false })
            }
            (_, Body::Noise { distribution, argument }) => {
                let law = match distribution.text.as_str() {
                    "variance" => NoiseLaw::Gaussian,
                    "bernoulli" => NoiseLaw::Bernoulli,
                    "categorical" => NoiseLaw::Categorical,
                    other => {
                        let help =
                            "a noise is `variance(…)`, a centred Gaussian, or `bernoulli(…)` or `categorical(…)`";
                        return self.fail(
                            Diagnostic::new(distribution.span, format!("there is no noise `{other}`")).help(help),
                        );
                    }
                };
                self.require(law != NoiseLaw::Categorical || !head.indices.is_empty(), || {
                    Diagnostic::new(head.span, "a categorical noise needs an index over its classes")
                        .help(format!("write it as in `noise {}[a] ~ categorical(1 / A);`", head.name))
                })?;
                let argument = self.fixed_scalar(argument, &mut Scope::of(&head), "the argument of a noise")?;

                self.model.noises.push(Noise { head, law, argument, is_derived: false });
            }
            (_, &Body::Tensor { constant, symmetric, ref overlap }) => {
                let plain = Tensor { constant, symmetric, ..Tensor::plain(head) };
                self.model.tensors.push(plain.clone());
                let tensor = self.tensor(plain, overlap.as_ref())?;
                *self.model.tensors.last_mut().expect("it was just pushed") = tensor;
            }
            (_, Body::NoiseVector(_)) => {}
            _ => unreachable!("only declarations have symbols"),
        }
        Ok(())
    }

    pub(super) fn size_value(&mut self, size: usize) -> Checked<usize> {
        let (statement, progress) = self.sizes[size].clone();
        let (name, Body::Size(value)) = (&statement.head.name, &statement.body) else { unreachable!("it is a size") };
        match progress {
            Progress::Done(value) => return Ok(value),
            Progress::Failed => return Err(Reported),
            Progress::Started => {
                return self.fail(Diagnostic::new(name.span, format!("the size `{}` depends on itself", name.text)));
            }
            Progress::Waiting => self.sizes[size].1 = Progress::Started,
        }
        let result = deep(|| self.expression(value, &mut Scope::default())).and_then(|checked| {
            let known = |symbol| match symbol {
                Symbol::Size(other) => self.sizes[other].1.done().map(|&value| value as f64),
                _ => None,
            };
            let message = match checked.evaluate(&known) {
                Some(value) if value > limits::SIZE as f64 => format!("is above the limit of {}", limits::SIZE),
                Some(value) if value >= 1.0 && value.fract() == 0.0 => return Ok(value as usize),
                Some(value) => format!("must be a whole number from 1 up, not {value}"),
                None => "must be made of numbers and other sizes".to_owned(),
            };
            self.fail(Diagnostic::new(value.span, format!("the size `{}` {message}", name.text)))
        });
        self.sizes[size].1 = result.as_ref().map_or(Progress::Failed, |&value| Progress::Done(value));
        result
    }

    /// The checked value of a `let`, `output` or `solve` that is used at `used_at`.
    pub(super) fn definition(&mut self, definition: usize, used_at: crate::Span) -> Checked<&Expr> {
        let statement = self.definitions[definition].0;
        let name = &statement.head.name;
        match self.definitions[definition].1 {
            Progress::Waiting => {
                self.definitions[definition].1 = Progress::Started;
                let result = deep(|| self.definition_value(statement));
                self.definitions[definition].1 = result.map_or(Progress::Failed, Progress::Done);
            }
            Progress::Started => {
                let error = Diagnostic::new(used_at, format!("`{}` is defined in terms of itself", name.text));
                let help = "an equation that is linear in its unknown can be written with `solve`";
                return self.fail(error.related(name.span, "defined here").help(help));
            }
            _ => {}
        }
        self.definitions[definition].1.done().ok_or(Reported)
    }

    fn definition_value(&mut self, statement: &Statement) -> Checked<Expr> {
        let scope = &mut Scope::of(&self.head(&statement.head)?);
        match &statement.body {
            Body::Let { output: false, value } => self.expression(value, scope),
            Body::Spectrum(value) => self.spectrum(statement, value, scope),
            Body::Let { output: true, value } => self.fixed_scalar(value, scope, "an output"),
            Body::Solve(left, right) => {
                let sides = all([left, right].map(|side| self.fixed_scalar(side, scope, "each side of `solve`")))?;
                let form = Form::Sum([false, true].into_iter().zip(sides).collect());
                Ok(Expr { form, kind: Kind::Scalar, random: false, span: left.span.to(right.span) })
            }
            _ => unreachable!("it is a definition"),
        }
    }

    fn parameter(&mut self, head: Head, value: &ast::Expr, range: Option<&(ast::Expr, ast::Expr)>) -> Checked<()> {
        let value = self.fixed_scalar(value, &mut Scope::default(), "a parameter")?;
        let range = self.range(range)?;
        self.add_parameter(Parameter { head, value, range })
    }

    pub(super) fn add_parameter(&mut self, parameter: Parameter) -> Checked<()> {
        let Parameter { head, value, .. } = &parameter;
        self.require(value.constant().is_none_or(f64::is_finite), || {
            Diagnostic::new(value.span, format!("the value of `{}` is not a finite number", head.name))
        })?;
        self.model.parameters.push(parameter);
        Ok(())
    }

    pub(super) fn range(&mut self, range: Option<&(ast::Expr, ast::Expr)>) -> Checked<Option<(f64, f64)>> {
        let range = range.map(|(low, high)| {
            let ends = all([low, high].map(|end| self.fixed_scalar(end, &mut Scope::default(), "the end of a range")))?;
            match (ends[0].constant(), ends[1].constant()) {
                (Some(low), Some(high)) if low <= high && (high - low).is_finite() => Ok((low, high)),
                _ => self.fail(Diagnostic::new(low.span.to(high.span), "a range is two numbers, the lower first")),
            }
        });
        range.transpose()
    }

    pub(super) fn statement_of(&self, symbol: Symbol) -> &'a Statement {
        self.statements[&symbol]
    }

    pub(super) fn is_constant(&self, symbol: Symbol) -> bool {
        matches!(self.statement_of(symbol).body, Body::Vector { constant: true } | Body::Tensor { constant: true, .. })
    }
}

impl<T> Progress<T> {
    fn done(&self) -> Option<&T> {
        if let Self::Done(value) = self { Some(value) } else { None }
    }
}

impl Scope {
    pub(super) fn of(head: &Head) -> Self {
        Self { bound: head.indices.clone(), ..Self::default() }
    }
}
