//! Calls: activations, the functions of numbers, and the forms such as `sum` and `avg`.

use macrodyn_program::{Distribution, Function, Rectified};

use super::{Checked, Checker, Scope, Typed, all};
use crate::{
    language::{
        Diagnostic, Span,
        syntax::ast::{self, Name},
        tree::{Expr, FUNCTIONS, Form, Kind, Reduction, Subscript, Symbol},
    },
    limits,
    rational::integer,
};

/// Each form, and how it is written.
const FORMS: [(&str, &str); 19] = [
    ("sum", "sum(j, expr)"),
    ("prod", "prod(t, expr)"),
    ("softmax", "softmax(t, expr)"),
    ("integral", "integral(u, expr)"),
    ("batch", "batch(b, expr)"),
    ("kron", "kron(i, j)"),
    ("pos", "pos(i)"),
    ("dot", "dot(u, v)"),
    ("outer", "outer(u, v)"),
    ("avg", "avg(expr)"),
    ("limit", "limit(expr)"),
    ("diff", "diff(f, Q[i,j])"),
    ("inverse", "inverse(A)[i,j]"),
    ("if", "if(a < b, x, y)"),
    ("sign", "sign(x)"),
    ("step", "step(x)"),
    ("rectified", "rectified(1, 0, c11, c12, c22)"),
    ("uniform", "uniform(low, high)"),
    ("normal", "normal(mean, sd)"),
];

pub fn function_names<'a>() -> impl Iterator<Item = &'a str> {
    FORMS.iter().map(|form| form.0).chain(FUNCTIONS.iter().map(|function| function.0))
}

pub struct Call<'e> {
    pub name: &'e Name,
    pub primes: usize,
    pub arguments: &'e [ast::Expr],
    pub subscripts: &'e [ast::Expr],
    pub span: Span,
}

impl Checker<'_> {
    pub(super) fn call(&mut self, call: &Call, scope: &mut Scope) -> Checked<Typed> {
        let name = call.name.text.as_str();
        self.require(call.subscripts.is_empty() || name == "inverse", || {
            Diagnostic::new(call.span, "indices go on a name, not on a call").help("name the value with `let` first")
        })?;
        if let Some(places) = self.places_of_call(call, scope)? {
            return self.at(
                &ast::Expr { form: ast::Form::Name(call.name.clone(), Vec::new()), span: call.name.span },
                &places,
                scope,
            );
        }
        if let Some((activation, order)) = self.activation_named(call.name)? {
            let [argument] = call.arguments else { return self.misused(call, &format!("{name}(x[i])")) };
            let order = order + call.primes;
            self.require(order <= limits::DEGREE as usize, || {
                Diagnostic::new(call.span, format!("derivatives are limited to order {}", limits::DEGREE))
            })?;
            let ([argument], random) =
                self.operands([argument], Kind::Scalar, scope, "the argument of an activation")?;
            return Ok((Form::Activation { activation, order, argument: argument.into() }, Kind::Scalar, random));
        }
        if !function_names().any(|function| function == name) {
            return self.fail(self.unknown_name(call.name));
        }
        self.require(call.primes == 0, || Diagnostic::new(call.name.span, "only an activation takes a prime"))?;
        match FUNCTIONS.iter().find(|function| function.0 == name) {
            Some(&(_, function)) => self.function(function, call, scope),
            None => self.special_form(call, scope),
        }
    }

    /// The activation that `g`, `dg` or `ddg` stands for, and the order of its derivative.
    fn activation_named(&mut self, name: &Name) -> Checked<Option<(usize, usize)>> {
        let orders = name.text.len() - name.text.trim_start_matches('d').len();
        for order in 0..=orders {
            let text = &name.text[order..];
            if !self.names.contains_key(text) {
                continue;
            }
            match self.symbol(&Name { text: text.to_owned(), span: name.span })? {
                (Symbol::Activation(activation), _) => return Ok(Some((activation, order))),
                // A call is of the function, whatever value has the same name.
                (_, head) if order == 0 && !function_names().any(|function| function == text) => {
                    let error = Diagnostic::new(name.span, format!("`{text}` is not a function"));
                    return self.fail(if head.indices.is_empty() {
                        error.help("a product needs a `*`")
                    } else {
                        error.help(format!("indices go in square brackets: `{}`", self.model.show(&head)))
                    });
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn misused(&mut self, call: &Call, usage: &str) -> Checked<Typed> {
        let error = Diagnostic::new(call.span, format!("these are not the arguments that `{}` takes", call.name.text));
        self.fail(error.help(format!("it is written `{usage}`")))
    }

    fn function(&mut self, function: Function, call: &Call, scope: &mut Scope) -> Checked<Typed> {
        let name = &call.name.text;
        if let (Function::Min | Function::Max, [index, term]) = (function, call.arguments)
            && let Some(word) = index.as_name().map(|own| own.text.as_str())
            && self.index_names.contains_key(word)
            && !self.is_value(word, scope)
        {
            let reduction = if function == Function::Min { Reduction::Min } else { Reduction::Max };
            return self.reduction(reduction, &call.arguments[..1], term, scope);
        }
        match (function, call.arguments.len()) {
            (Function::Min | Function::Max, 2..) | (Function::Times, 2) | (Function::Tetrachoric, 3) => {}
            (Function::Tetrachoric, _) => return self.misused(call, "tetrachoric(h, k, rho)"),
            (Function::Min | Function::Max | Function::Times, _) => {
                return self.misused(call, &format!("{name}(a, b)"));
            }
            (_, 1) => {}
            _ => return self.misused(call, &format!("{name}(x)")),
        }
        let what = format!("the argument of `{name}`");
        let arguments = all(call.arguments.iter().map(|argument| self.of_kind(Kind::Scalar, argument, scope, &what)))?;
        let random = arguments.iter().any(|argument| argument.random);
        Ok((Form::Function(function, arguments), Kind::Scalar, random))
    }

    fn special_form(&mut self, call: &Call, scope: &mut Scope) -> Checked<Typed> {
        let name = call.name.text.as_str();
        match (name, call.arguments, call.subscripts) {
            ("sum" | "prod", [indices @ .., term], _)
                if !indices.is_empty() && indices.iter().all(|at| at.as_name().is_some()) =>
            {
                if name == "sum" {
                    self.sum(indices, term, scope)
                } else {
                    self.reduction(Reduction::Product, indices, term, scope)
                }
            }
            ("softmax", [index, score], _) if index.as_name().is_some() => self.softmax(index, score, scope),
            ("integral", [place, term], _) if let Some(place) = place.as_name() => self.integral(place, term, scope),
            ("integral", [term], _) => self.accumulator(term, call.span, scope),
            ("batch", [size, inner], _) => {
                let (size, inner) = (self.fixed_scalar(size, scope, "the size of a batch"), self.value(inner, scope));
                let (size, inner @ Expr { kind, random, .. }) = (size?, inner?);
                let is_one = size.constant() == Some(1.0) || !random;
                Ok((if is_one { inner.form } else { Form::Batch(size.into(), inner.into()) }, kind, random))
            }
            ("kron", [left, right], _) => {
                let (left, right) = (self.subscript(left, scope), self.subscript(right, scope));
                Ok((Form::Kron(left?, right?), Kind::Scalar, false))
            }
            ("pos", [index], _) => Ok((Form::Position(self.subscript(index, scope)?), Kind::Scalar, false)),
            ("dot" | "outer", [left, right], _) => {
                let what = format!("each argument of `{name}`");
                let (vectors, random) = self.operands([left, right], Kind::Vector, scope, &what)?;
                let [left, right] = vectors.map(Box::new);
                Ok(match name {
                    "dot" => (Form::Dot(left, right), Kind::Scalar, random),
                    _ => (Form::Outer(left, right), Kind::Operator, random),
                })
            }
            ("avg" | "limit", [inner], _) => {
                let inner @ Expr { kind, random, .. } = self.value(inner, scope)?;
                Ok(match name {
                    "avg" => (Form::Average(inner.into()), kind, false),
                    _ => (Form::Limit(inner.into()), kind, random),
                })
            }
            ("diff", [function, variable], _) => self.diff(function, variable, scope),
            ("inverse", [matrix], _) if matrix.as_name().is_some() => self.inverse(call, scope),
            ("if", [condition, then, otherwise], _) => {
                let condition = self.of_kind(Kind::Condition, condition, scope, "the first argument of `if`");
                let (then, otherwise) = (self.value(then, scope), self.value(otherwise, scope));
                let parts = [condition?, then?, otherwise?];
                let kind = self.common_kind(parts[1..].iter(), "the alternative to")?;
                let random = parts.iter().any(|part| part.random);
                Ok((Form::If(parts.into()), kind, random))
            }
            ("sign" | "step", [argument], _) => {
                let ([argument], random) =
                    self.operands([argument], Kind::Scalar, scope, &format!("the argument of `{name}`"))?;
                let scalar = |form| Expr::new(form, Kind::Scalar, call.span);
                let number = |value| scalar(Form::Number(integer(value)));
                let is_negative =
                    Expr::new(Form::Function(Function::Less, vec![argument, number(0)]), Kind::Condition, call.span);
                let below = if name == "sign" { scalar(Form::Sum(vec![(true, number(1))])) } else { number(0) };
                Ok((Form::If([is_negative, below, number(1)].into()), Kind::Scalar, random))
            }
            ("rectified", arguments, _)
                if let Some(count) = (1..=4).find(|own| own * (own + 3) == 2 * arguments.len()) =>
            {
                self.rectified(call, count, scope)
            }
            ("uniform" | "normal", [first, second], _) => {
                self.require(scope.may_draw, || {
                    Diagnostic::new(call.span, format!("`{name}` can stand in an `init` only")).help(
                        "a number that is drawn once is a `const` with an `init`; one for each example is a `noise`",
                    )
                })?;
                let (arguments, random) = self.operands([first, second], Kind::Scalar, scope, "a draw's argument")?;
                let distribution = if name == "uniform" { Distribution::Uniform } else { Distribution::Normal };
                Ok((Form::Draw(distribution, arguments.into()), Kind::Scalar, random))
            }
            _ => self.misused(call, FORMS.iter().find(|form| form.0 == name).expect("it is a form").1),
        }
    }

    /// The first `count` arguments are the powers.
    fn rectified(&mut self, call: &Call, count: usize, scope: &mut Scope) -> Checked<Typed> {
        let mut powers =
            all(call.arguments.iter().map(|own| self.fixed_scalar(own, scope, "an argument of `rectified`")))?;
        let covariances = powers.split_off(count);
        let whole = |power: &Expr| power.constant().filter(|own| own.fract() == 0.0).map(|own| own as i32);
        let Some(product) = powers.iter().map(whole).collect::<Option<Vec<_>>>().and_then(|own| Rectified::new(&own))
        else {
            let message =
                format!("the powers must be whole numbers, whose sizes add up to {} at most", Rectified::DEGREE);
            return self.fail(Diagnostic::new(powers[0].span.to(powers[count - 1].span), message));
        };
        Ok((Form::Function(Function::Rectified(product), covariances), Kind::Scalar, false))
    }

    fn sum(&mut self, written: &[ast::Expr], term: &ast::Expr, scope: &mut Scope) -> Checked<Typed> {
        let outer = scope.bound.len();
        let indices = all(written.iter().filter_map(ast::Expr::as_name).map(|name| {
            let index = self.index(name)?;
            self.require(!scope.bound.contains(&index), || {
                Diagnostic::new(name.span, format!("the index `{}` is in use already", name.text))
                    .help("sum over another index of the same size")
            })?;
            scope.bound.push(index);
            Ok(index)
        }));
        let checked = indices.and_then(|indices| Ok((indices, self.value(term, scope)?)));
        scope.bound.truncate(outer);
        let (indices, term @ Expr { kind, random, .. }) = checked?;
        Ok((Form::SumOver(indices, term.into()), kind, random))
    }

    fn reduction(
        &mut self,
        reduction: Reduction,
        indices: &[ast::Expr],
        term: &ast::Expr,
        scope: &mut Scope,
    ) -> Checked<Typed> {
        let (Form::SumOver(indices, inner), kind, random) = self.sum(indices, term, scope)? else {
            unreachable!("it is a sum")
        };
        self.require(kind == Kind::Scalar, || {
            Diagnostic::new(term.span, format!("this must be a scalar, but it is {kind}"))
        })?;
        let over = |inner: Expr, &index: &usize| Expr::scalar(Form::Over(reduction, index, inner.into()), term.span);
        Ok((indices.iter().rev().fold(*inner, over).form, kind, random))
    }

    /// The exponential of a score, over its sum over an index. That index stays free.
    /// As 1 / Σ exp(other − own), it has a value also where the exponentials overflow.
    fn softmax(&mut self, index: &ast::Expr, score: &ast::Expr, scope: &mut Scope) -> Checked<Typed> {
        let index = self.subscript(index, scope)?.index().expect("it is a name");
        let score = self.of_kind(Kind::Scalar, score, scope, "the score of a `softmax`")?;
        let (span, random, other) = (score.span, score.random, self.model.new_index(self.model.indices[index].size));
        let mut summed = score.clone();
        let mut pending = vec![&mut summed];
        while let Some(part) = pending.pop() {
            let renamed = part.subscripts_mut().into_iter().filter(|own| own.index() == Some(index));
            renamed.for_each(|own| *own = Subscript::Index(other));
            pending.extend(part.children_mut());
        }
        let gap = Expr::scalar(Form::Sum(vec![(false, summed), (true, score)]), span);
        let ratio = Expr::scalar(Form::Function(Function::Exp, vec![gap]), span);
        let [one, total] =
            [Form::Number(integer(1)), Form::SumOver(vec![other], ratio.into())].map(|form| Expr::scalar(form, span));
        Ok((Form::Product(vec![(false, one), (true, total)]), Kind::Scalar, random))
    }

    fn diff(&mut self, function: &ast::Expr, variable: &ast::Expr, scope: &mut Scope) -> Checked<Typed> {
        let (function, variable) = (self.value(function, scope), self.value(variable, scope));
        let (function, variable) = (function?, variable?);
        let Form::Symbol(symbol @ (Symbol::Tensor(_) | Symbol::Parameter(_) | Symbol::Family(_)), subscripts) =
            variable.form
        else {
            let message = "`diff` is by an overlap, a plain state, a parameter or a declared vector";
            return self.fail(Diagnostic::new(variable.span, message));
        };
        let kind = match (function.kind, variable.kind) {
            (kind, Kind::Scalar) => kind,
            (Kind::Scalar, _) => Kind::Vector,
            (Kind::Vector, _) => Kind::Operator,
            _ => return self.fail(Diagnostic::new(function.span, "an operator has no derivative by a vector")),
        };
        let random = function.random;
        Ok((Form::Diff(function.into(), symbol, subscripts), kind, random))
    }

    fn inverse(&mut self, call: &Call, scope: &mut Scope) -> Checked<Typed> {
        let name = call.arguments[0].as_name().expect("the caller has matched it");
        let (symbol, head) = self.symbol(name)?;
        let (kind, random) = self.symbol_kind(symbol, name)?;
        let square =
            matches!(self.model.ranges(&head)[..], [rows, columns] if rows == columns) || head.indices.is_empty();
        self.require(square && matches!(kind, Kind::Scalar | Kind::Operator) && !random, || {
            Diagnostic::new(name.span, format!("`{}` is not a fixed square tensor of scalars or operators", name.text))
                .help("`inverse` takes a tensor with two indices over the same size, or with none")
        })?;
        let subscripts = self.subscripts(&head, call.subscripts, call.span, scope)?;
        Ok((Form::Inverse(symbol, subscripts), kind, false))
    }
}
