//! The check of the compiler: each equation and output, as it is lowered, against the tree's own value.

use macrodyn_core::{Diagnostic, Model};

use super::{Findings, OWN_FAULT, affordable, component};
use crate::verify::{
    compare::{self, Pair},
    evaluate::{Formulas, sites},
    sizes::WORK,
    statement::{self, Place},
    trial::Trial,
};

impl Findings {
    /// It says nothing about the model, so it is listed only if it fails. A lowering is the same at all sizes, so it
    /// is checked at the first that are small enough, and at which no average is too coarse.
    pub(super) fn check_lowering(&mut self, model: &Model, trials: &[Trial]) {
        let places = Place::computed(model);
        let values = statement::values(model, &places);
        // What the compiler refuses is told at the end, as a run would tell it.
        let Ok(formulas) = Formulas::beside_lowered(model, &values, WORK) else { return };
        let work = formulas.joint_work();
        self.has_checked_lowering = work == 0.0;
        for trial in &affordable(trials, work) {
            let (both, mut is_telling) = (trial.evaluate(&formulas), true);
            for (place, value, own, lowered) in itertools::izip!(&places, &values, &both, &both[values.len()..]) {
                let pairs = compare::pairs([lowered, own]);
                is_telling &= pairs.iter().all(Pair::is_telling);
                let Some(pair) = compare::worst(&pairs) else { continue };
                let ((subject, span), [lowered, own]) = (place.title(model), pair.sides.map(|side| side.value));
                let at = component(model, &value.head, &sites(model, &value.head, pair.position));
                let message =
                    format!("`{subject}` is compiled wrongly: {at}it is {lowered:?} and its text gives {own:?}");
                let help = format!("that is with {}\n{OWN_FAULT}", trial.describe());
                let check = self.check(model, span, subject, "its text");
                self.fail(check, model, Diagnostic::new(span, message).help(help));
            }
            self.has_checked_lowering |= is_telling;
        }
    }
}
