//! The checks of averages.

use itertools::Itertools;
use macrodyn_core::{
    Diagnostic, show_expr,
    tree::{Equation, Expr, Form, Model, Symbol},
};

use super::{Findings, OWN_FAULT, component};
use crate::{
    Error,
    verify::{
        evaluate::Failure,
        quadrature::{Averages, Finding, Obstacle},
        reads,
        sizes::{self, WORK},
        trial::{Length, Setup},
    },
};

impl Findings {
    /// Holds each average that some values need against quadrature, with vectors of some lengths.
    pub fn integrate(
        &mut self,
        setup: &Setup,
        model: &Model,
        values: &[Equation],
        lengths: &[Length],
    ) -> Result<(), Error> {
        let averages = reads::averages(model, values);
        if averages.is_empty() {
            return Ok(());
        }
        let held = setup.held.iter().copied().filter(|name| !is_tie(model, name)).collect_vec();
        let setup = &Setup { held: &held, ..setup.clone() };
        let prepare = |averages| match Averages::new(model, averages, WORK) {
            Ok(prepared) => Ok(Some(prepared)),
            Err(Failure::TooLarge) => Ok(None),
            Err(Failure::Refused(errors)) => Err(errors),
        };
        let compare = |prepared: &Option<Averages>, count: usize, length: Length| match prepared {
            Some(prepared) => prepared.compare(setup, length),
            None => vec![Finding::Skipped(Obstacle::Sizes); count],
        };
        let all = prepare(&averages)?;
        self.has_kinks |= all.as_ref().is_some_and(Averages::has_kinks);
        self.has_thresholds |= all.as_ref().is_some_and(|all| !all.is_conical());
        for &length in lengths {
            for (average, mut finding) in averages.iter().zip(compare(&all, averages.len(), length)) {
                // Another average may have stood in its way.
                if !matches!(finding, Finding::Agrees(..)) && averages.len() > 1 {
                    finding = compare(&prepare(std::slice::from_ref(average))?, 1, length).remove(0);
                }
                self.enter(model, average, finding, length);
            }
        }
        Ok(())
    }

    fn enter(&mut self, model: &Model, average: &Equation, finding: Finding, length: Length) {
        let whole = show_expr(model, &average.value);
        let check = self.check(model, average.value.span, whole.clone(), "quadrature");
        self.report.checks[check].is_average = true;
        let vectors = match length {
            Length::Ordinary => "",
            Length::Long => " with long vectors",
            Length::Short => " with short vectors",
        };
        let sizes = Some(sizes::label([model])).filter(|own| !own.is_empty()).map(|own| format!(" at {own}"));
        let circumstances = sizes.unwrap_or_default() + vectors;
        match finding {
            Finding::Agrees(values, dimensions) => {
                let check = &mut self.report.checks[check];
                (check.values, check.dimensions) = (check.values + values, check.dimensions.max(dimensions));
            }
            Finding::Skipped(why) => {
                self.records[check].obstacle = Some(why.to_string());
                self.skipped.push((check, circumstances, why));
            }
            Finding::Doubted => {
                let why =
                    format!("the quadrature{circumstances} is far from the compiler's value, and has not settled");
                self.report.checks[check].unchecked.get_or_insert(why);
            }
            Finding::Incomplete => {
                self.report.checks[check].unchecked.get_or_insert(Obstacle::Deltas.to_string());
            }
            Finding::Differs(own, draw) => {
                let along = own.component.iter().map(|component| format!("along axis {}, ", component + 1)).join("");
                let values = format!("it is {:?} and quadrature gives {:?}", own.compiled, own.integrated);
                let form = if own.is_numerical { "numerical value" } else { "closed form" };
                let message = format!(
                    "the {form} of `{whole}` is wrong: {}{along}{values}",
                    component(model, &average.head, &own.at)
                );
                let help = format!("that is{vectors} with {draw}\n{OWN_FAULT}");
                self.fail(check, model, Diagnostic::new(average.value.span, message).help(help));
            }
        }
    }
}

/// Whether a parameter is zero and a `diff` is by it. A field that it scales then has no sign, and an integrand no
/// derivative, so the average is checked at another value.
fn is_tie(model: &Model, name: &str) -> bool {
    let is_it =
        |own: usize| model.parameters[own].head.name == name && model.parameters[own].value.constant() == Some(0.0);
    model
        .expressions()
        .flat_map(Expr::parts)
        .any(|part| matches!(part.form, Form::Diff(_, Symbol::Parameter(own), _) if is_it(own)))
}
