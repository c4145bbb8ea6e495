//! The checks of averages.

use itertools::Itertools;
use macrodyn_core::{Diagnostic, Equation, Model};

use super::{Findings, component};
use crate::{
    Error,
    verify::{
        WORK,
        quadrature::{Averages, Finding},
        sizes,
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
        let averages = model.averages(values);
        if averages.is_empty() {
            return Ok(());
        }
        let compiled = Averages::new(model, &averages, WORK)?;
        self.has_kinks |= compiled.as_ref().is_ok_and(Averages::has_kinks);
        let compare = |compiled: &Result<Averages, String>, count: usize, length: Length| match compiled {
            Ok(compiled) => compiled.compare(setup, length),
            Err(why) => vec![Finding::Skipped(why.clone()); count],
        };
        for &length in lengths {
            for (pair, mut finding) in averages.iter().zip(compare(&compiled, averages.len(), length)) {
                // Another average may have stood in its way.
                if !matches!(finding, Finding::Agrees(..)) && averages.len() > 1 {
                    finding = compare(&Averages::new(model, std::slice::from_ref(pair), WORK)?, 1, length).remove(0);
                }
                self.enter(model, &pair[0], finding, length);
            }
        }
        Ok(())
    }

    fn enter(&mut self, model: &Model, average: &Equation, finding: Finding, length: Length) {
        let whole = model.spelling(average);
        let check = self.check(model, average.span(), whole.clone(), "quadrature");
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
                self.records[check].obstacle = Some(why.clone());
                self.skipped.push((check, circumstances, why));
            }
            Finding::Doubted => {
                let why = format!("the quadrature{circumstances} is far from the closed form, and has not settled");
                self.report.checks[check].unchecked.get_or_insert(why);
            }
            Finding::Differs(own, draw) => {
                let along = own.component.iter().map(|component| format!("along axis {}, ", component + 1)).join("");
                let values = format!("it is {:?} and quadrature gives {:?}", own.closed, own.integrated);
                let message = format!(
                    "the closed form of `{whole}` is wrong: {}{along}{values}",
                    component(model, average, &own.at)
                );
                let help = format!("that is{vectors} with {draw}\nthis is a fault of macrodyn, and not of the model");
                self.fail(check, model, Diagnostic::new(average.span(), message).help(help));
            }
        }
    }
}

#[test]
fn quadrature_tells_a_closed_form_from_one_that_is_a_part_in_a_million_off() {
    for integrand in ["g(x[i]) * g'(y[n]) * x[i]", "h(x[i] + rho) * h'(y[n])", "h''(x[i]) * h(y[n])"] {
        let text = format!(
            "use committee; activation h = relu;
             output a[i,n] = avg({integrand}); output b[i,n] = avg(1.000001 * {integrand});"
        );
        let model = crate::ModelBuilder::parse(&text).checked().unwrap();
        let averages = model.averages(&[]);
        let [right, off] = [format!("avg({integrand})"), format!("avg(1.000001 * {integrand})")]
            .map(|text| averages.iter().find(|own| model.spelling(&own[0]) == text).unwrap());
        let pairs = [right.clone(), [off[0].clone(), right[1].clone()]];
        let scope =
            super::Scope { seed: 0, held: &[], is_symmetric: false, start: None, lengths: &[], is_glance: false };
        let setup = Findings::new(true).compare_at(vec![&model], &[], &scope, WORK).unwrap().unwrap();
        for length in [Length::Ordinary, Length::Long, Length::Short] {
            let findings = Averages::new(&model, &pairs, WORK).unwrap().unwrap().compare(&setup, length);
            assert!(matches!(findings[..], [Finding::Agrees(..), Finding::Differs(..)]), "{integrand}");
        }
    }
}
