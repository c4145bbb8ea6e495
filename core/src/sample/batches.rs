//! Batches at finite N: all that is random gains an index over the examples of a step.
//!
//! A `batch` is the mean over the first so many, and what stands outside any is the first.

use macrodyn_program::Function;

use crate::{
    language::{
        Diagnostic,
        tree::{Expr, Form, Head, IndexName, Kind, Model, Size, Subscript, Symbol},
    },
    limits,
    rational::integer,
    stack::deep,
};

/// The value of an expression of numbers, sizes and parameters.
fn number(model: &Model, value: &Expr) -> Option<f64> {
    value.evaluate(&|symbol| match symbol {
        Symbol::Size(at) => Some(model.sizes[at].value as f64),
        Symbol::Parameter(at) => model.parameters[at].value.constant(),
        Symbol::Definition(at) => deep(|| number(model, &model.definitions[at].value)),
        _ => None,
    })
}

fn size_of(model: &Model, size: &Expr) -> Result<usize, Diagnostic> {
    let refusal = |why: String| Diagnostic::new(size.span, format!("in a simulation, the size of a batch {why}"));
    match number(model, size) {
        Some(value) if value > limits::BATCH as f64 => Err(refusal(format!("is limited to {}", limits::BATCH))),
        Some(value) if value >= 1.0 && value.fract() == 0.0 => Ok(value as usize),
        Some(value) => Err(refusal(format!("must be a whole number from 1 up, not {value}"))),
        None => Err(refusal("must be a number that does not change".to_owned())),
    }
}

struct Examples<'m> {
    model: &'m Model,
    index: usize,
    count: usize,
}

impl Examples<'_> {
    fn number(&self, expr: &mut Expr, example: Subscript) {
        let span = expr.span;
        match &mut expr.form {
            Form::Input(_, subscripts) | Form::Symbol(_, subscripts) if expr.random => subscripts.insert(0, example),
            Form::Average(inner) => deep(|| self.number(inner, Subscript::Fixed(0))),
            Form::Batch(size, inner) => {
                let (size, own) = (size_of(self.model, size).unwrap_or(self.count), Subscript::Index(self.index));
                deep(|| self.number(inner, own));
                let [size_number, zero] = [size, 0].map(|own| Expr::scalar(Form::Number(integer(own as i64)), span));
                let mut term = (**inner).clone();
                if size < self.count {
                    let sides = vec![Expr::scalar(Form::Position(own), span), size_number.clone()];
                    let is_in = Expr::new(Form::Function(Function::LessOrEqual, sides), Kind::Condition, span);
                    term = Expr::new(Form::If([is_in, term, zero].into()), expr.kind, span);
                }
                let total = Expr::new(Form::SumOver(vec![self.index], term.into()), expr.kind, span);
                expr.form = Form::Product(vec![(false, total), (true, size_number)]);
            }
            _ => expr.children_mut().into_iter().for_each(|child| deep(|| self.number(child, example))),
        }
    }
}

/// The same rule with no `batch`.
pub fn written_out(written: &Model) -> Result<Model, Diagnostic> {
    let (sizes, mut model) =
        (written.batch_sizes().map(|size| size_of(written, size)).collect::<Result<Vec<_>, _>>()?, written.clone());
    let Some(count) = sizes.into_iter().max() else { return Ok(model) };
    let (name, index) = ("the examples".to_owned(), model.indices.len());
    model.indices.push(IndexName { name: name.clone(), size: model.sizes.len() });
    let head = Head { name, span: Default::default(), indices: Vec::new() };
    model.sizes.push(Size { written: head.span, head, value: count, posed: None });
    let examples = Examples { model: written, index, count };
    let laws = model.inputs.iter_mut().flat_map(|own| {
        own.head.indices.insert(0, index);
        own.mean.iter_mut().chain(&mut own.covariance)
    });
    let each = (laws.map(|own| (&mut own.head, &mut own.value, true)))
        .chain(model.noises.iter_mut().map(|own| (&mut own.head, &mut own.argument, true)))
        .chain(
            model
                .definitions
                .iter_mut()
                .map(|own| (own.value.random, own))
                .map(|(random, own)| (&mut own.head, &mut own.value, random)),
        );
    for (head, value, is_random) in each {
        head.indices.splice(..0, is_random.then_some(index));
        examples.number(value, Subscript::Index(index));
    }
    let first = (model.updates.iter_mut().map(|own| &mut own.1.value))
        .chain(model.tensors.iter_mut().filter_map(|own| Some(&mut own.derivative.as_mut()?.value)))
        .chain(model.parameters.iter_mut().map(|own| &mut own.value))
        .chain(model.limits.values_mut().flatten());
    first.for_each(|value| examples.number(value, Subscript::Fixed(0)));
    Ok(model)
}
