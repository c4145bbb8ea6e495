//! A checked expression as a formula, in the order in which it was written.

use macrodyn_program::Function;
use num_traits::Signed;

use super::{
    formula::{Formula, Line, is_decimal},
    tree::{Definition, Expr, FUNCTIONS, Form, Head, Model, Reduction, Role, Subscript, Symbol},
};
use crate::stack::deep;

fn subscript(model: &Model, subscript: &Subscript) -> String {
    match *subscript {
        Subscript::Index(index) => model.indices[index].name.clone(),
        Subscript::Fixed(component) => (component + 1).to_string(),
    }
}

fn symbol(model: &Model, name: &str, subscripts: &[Subscript]) -> Formula {
    let names = |is_place: bool| {
        let own = subscripts.iter().filter(|own| own.index().is_some_and(|index| model.is_place(index)) == is_place);
        own.map(|own| subscript(model, own)).collect()
    };
    Formula::Symbol { name: name.to_owned(), subscripts: names(false) }.at(names(true))
}

pub fn head(model: &Model, head: &Head) -> Formula {
    symbol(model, &head.name, &Subscript::all(&head.indices))
}

pub fn definition(model: &Model, definition: &Definition) -> Line {
    let left = head(model, &definition.head);
    match (definition.role, &definition.value.form) {
        (Role::Solve, Form::Sum(sides)) => {
            Line::Solve { unknowns: vec![left], equations: vec![[0, 1].map(|side| formula(model, &sides[side].1))] }
        }
        (_, Form::Spectral(place, value)) => Line::Value {
            keyword: "spectrum",
            left: left.at(vec![model.indices[*place].name.clone()]),
            value: formula(model, value),
        },
        (role, _) => {
            let keyword = if role == Role::Output { "output" } else { "let" };
            Line::Value { keyword, left, value: formula(model, &definition.value) }
        }
    }
}

pub fn formula(model: &Model, expr: &Expr) -> Formula {
    let mut parts: Vec<_> = expr.children().into_iter().map(|child| deep(|| formula(model, child))).collect();
    let indices = || expr.subscripts().iter().map(|own| subscript(model, own)).collect::<Vec<_>>();
    let chained = |word, parts: Vec<Formula>| {
        parts.into_iter().reduce(|left, right| Formula::Infix(word, [left, right].into())).expect("it has parts")
    };
    let name = match &expr.form {
        Form::Number(number) => {
            let [above, below] = [number.numer().abs(), number.denom().clone()].map(|own| Formula::Number(own.into()));
            let size = if is_decimal(number) {
                Formula::Number(number.abs())
            } else {
                Formula::fraction(vec![above], vec![below])
            };
            return Formula::sum(vec![(number.is_negative(), size)]);
        }
        Form::Time => return Formula::name("alpha"),
        Form::Dimension => return Formula::name("N"),
        Form::Input(input, subscripts) => return symbol(model, &model.inputs[*input].head.name, subscripts),
        Form::Pi => return Formula::name("pi"),
        Form::Identity => return Formula::name("identity"),
        Form::Argument => return Formula::name("u"),
        Form::Symbol(Symbol::Tensor(own), _)
            if model.levels.as_ref().is_some_and(|levels| levels.positions == *own) =>
        {
            return Formula::name(indices().remove(0));
        }
        Form::Symbol(own, subscripts) => return symbol(model, &model.head(*own).name, subscripts),
        Form::Sum(terms) => return Formula::Sum(terms.iter().map(|term| term.0).zip(parts).collect()),
        Form::Product(factors) => return product(factors.iter().map(|factor| factor.0).zip(parts)),
        Form::Power(..) => return Formula::Power(parts.remove(0).into(), parts.remove(0).into()),
        Form::SumOver(bound, _) => {
            let names = |is_place| {
                bound
                    .iter()
                    .filter(move |&&own| model.is_place(own) == is_place)
                    .map(|&own| model.indices[own].name.clone())
            };
            let integral = names(true)
                .fold(parts.remove(0), |inner, place| Formula::call("integral", vec![Formula::name(place), inner]));
            return if names(false).count() == 0 {
                integral
            } else {
                Formula::SumOver(names(false).collect(), integral.into())
            };
        }
        Form::Over(reduction, index, _) => {
            parts.insert(0, Formula::name(&model.indices[*index].name));
            match reduction {
                Reduction::Product => "prod",
                Reduction::Max => "max",
                Reduction::Min => "min",
            }
        }
        Form::Spectral(..) => return parts.remove(0),
        Form::At(..) => return parts.remove(0).at(indices()),
        Form::Batch(..) => "batch",
        Form::Inverse(own, ..) => {
            return Formula::Inverse { name: model.head(*own).name.clone(), subscripts: indices() };
        }
        &Form::Activation { activation, order, .. } => {
            let name = model.activations[activation].head.name.clone();
            return Formula::Activation { name, order, argument: parts.remove(0).into() };
        }
        Form::Function(Function::Less, _) => return chained("<", parts),
        Form::Function(Function::LessOrEqual, _) => return chained("<=", parts),
        Form::All(_) => return chained("and", parts),
        Form::Any(_) => return chained("or", parts),
        Form::Not(_) => return Formula::Not(parts.remove(0).into()),
        // The language says this with ξ·Aξ / N.
        Form::Isotropic(_) => {
            let input = symbol(model, "xi", &vec![Subscript::Fixed(0); model.inputs[0].head.indices.len()]);
            let trace = |applied: Formula| {
                let form = Formula::fraction(
                    vec![Formula::call("dot", vec![input.clone(), applied])],
                    vec![Formula::name("N")],
                );
                Formula::call("avg", vec![Formula::call("limit", vec![form])])
            };
            let own = trace(product([(false, parts.remove(0)), (false, input.clone())]));
            return if model.inputs[0].covariance.is_some() {
                Formula::fraction(vec![own], vec![trace(input.clone())])
            } else {
                own
            };
        }
        Form::Kron(..) | Form::Position(_) => {
            parts = indices().into_iter().map(Formula::name).collect();
            if parts.len() == 2 { "kron" } else { "pos" }
        }
        Form::Diff(_, by, subscripts) => {
            parts.push(symbol(model, &model.head(*by).name, subscripts));
            "diff"
        }
        Form::Draw(distribution, _) => &format!("{distribution:?}").to_lowercase(),
        Form::Function(function, _) => return call(*function, parts),
        Form::Dot(..) => "dot",
        Form::Outer(..) => "outer",
        Form::Average(_) => "avg",
        Form::Limit(_) => "limit",
        Form::If(_) => "if",
    };
    Formula::call(name, parts)
}

/// A function by its name in the language, or in terms of those that have one.
pub fn call(function: Function, arguments: Vec<Formula>) -> Formula {
    let of = |name, argument| Formula::call(name, vec![argument]);
    let negated = |formula| Formula::Sum(vec![(true, formula)]);
    match function {
        Function::Rectified(product) => {
            let power = |&power: &i8| Formula::sum(vec![(power < 0, Formula::integer(i64::from(power).abs()))]);
            Formula::call("rectified", product.powers().iter().map(power).chain(arguments).collect())
        }
        // At a tie `max` has the derivative of its first argument.
        Function::NotNegative => Formula::call("max", [vec![Formula::integer(0)], arguments].concat()),
        Function::Sech => {
            let terms = [arguments[0].clone(), negated(arguments[0].clone())].map(|own| (false, of("exp", own)));
            Formula::fraction(vec![Formula::integer(2)], vec![Formula::Sum(terms.into())])
        }
        Function::LogAddExp => {
            let sides = [false, true].into_iter().zip(arguments.clone()).filter(|side| side.1 != Formula::integer(0));
            let mut sides = sides.collect::<Vec<_>>();
            let gap = if sides.len() == 1 { sides.remove(0).1 } else { Formula::sum_with_brackets(sides) };
            let excess = of("ln1p", of("exp", negated(of("abs", gap))));
            Formula::Sum(vec![(false, Formula::call("max", arguments)), (false, excess)])
        }
        _ => Formula::call(FUNCTIONS.iter().find(|known| known.1 == function).expect("it has a name").0, arguments),
    }
}

/// One fraction. The factors above keep their order, since operators do not commute.
fn product(factors: impl IntoIterator<Item = (bool, Formula)>) -> Formula {
    let mut sides = [Vec::new(), Vec::new()];
    for (divides, factor) in factors {
        match factor {
            Formula::Product { numerator, denominator } => {
                sides[usize::from(divides)].extend(numerator);
                sides[usize::from(!divides)].extend(denominator);
            }
            _ => sides[usize::from(divides)].push(factor),
        }
    }
    let [mut numerator, denominator] = sides;
    if numerator.len() > 1 && numerator[0] == Formula::integer(1) {
        numerator.remove(0);
    }
    Formula::Product { numerator, denominator }
}

/// An expression in the user's names.
pub fn show_expr(model: &Model, expr: &Expr) -> String {
    formula(model, expr).to_string()
}
