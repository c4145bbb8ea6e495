//! The claims of a model whose network has been changed.
//!
//! Closed forms that were written by hand hold for one activation, and a model says so in its claims.

use super::cancels;
use crate::{
    Diagnostic, Errors, Model,
    print::eq::show_expr,
    tree::{Claim, Expr, Form, Symbol},
};

impl Model {
    /// Refuses a model if a claim that was made for another network does not hold for this one.
    pub fn require_claims(&self) -> Result<(), Errors> {
        let broken = self.claims.iter().find_map(|claim| {
            let (change, sides) = (claim.doubted_for?, vec![(false, claim.left.clone()), (true, claim.right.clone())]);
            let difference = Expr::new(Form::Sum(sides), claim.left.kind, claim.head.span);
            (!cancels(self, &difference)).then(|| self.refusal(claim, change))
        });
        broken.map_or(Ok(()), |error| Err(Errors::new(vec![error], &self.sources)))
    }

    fn refusal(&self, claim: &Claim, change: crate::Span) -> Diagnostic {
        let message =
            "the model's equations rest on this claim, which does not hold with another activation or network";
        let remedy = match claim.left.form {
            Form::Symbol(Symbol::Definition(_), _) if self.has_updates() => {
                let [left, right] = [&claim.left, &claim.right].map(|side| show_expr(self, side));
                format!("to derive the equations anew, `use` the model in a file with `override let {left} = {right};`")
            }
            _ => "`verify` shows how it fails".to_owned(),
        };
        Diagnostic::new(claim.head.span, message).related(change, "the change is made here").help(remedy)
    }
}
