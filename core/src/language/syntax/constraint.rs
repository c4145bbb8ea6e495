//! A constraint of an optimisation: `integral(u) == 1`, `eps_g <= 0.01`.

use macrodyn_program::Relation;

use super::{
    ast::{Comparison, Expr, Form},
    cursor::{Cursor, Parsed},
    lexer::Token,
    statement::too_long,
};
use crate::{
    language::{Diagnostic, Source},
    limits,
};

/// The relation and its two sides. An optimum lies on a bound, so `<` means `<=`.
pub fn parse_constraint(
    sources: &[Source],
    source: usize,
    errors: &mut Vec<Diagnostic>,
) -> Option<(Relation, [Expr; 2])> {
    Cursor::new(sources, source, errors).constraint().ok()
}

impl Cursor<'_> {
    fn constraint(&mut self) -> Parsed<(Relation, [Expr; 2])> {
        if self.len() > limits::TOKENS {
            return self.fail(too_long());
        }
        let first = self.expression()?;
        let constraint = match &first.form {
            Form::Compare(comparison, left, right) => {
                let is_upper = matches!(comparison, Comparison::Less | Comparison::LessOrEqual);
                (if is_upper { Relation::AtMost } else { Relation::AtLeast }, [(**left).clone(), (**right).clone()])
            }
            Form::All(_) | Form::Any(_) | Form::Not(_) => {
                let error = Diagnostic::new(first.span, "a constraint is one comparison");
                return self.fail(error.help("give each of several as a constraint of its own"));
            }
            _ if self.eat("==") => (Relation::Equal, [first, self.expression()?]),
            _ => return self.fail(self.expected("`==`, `<=` or `>=`").help("for example, `integral(eta) <= 100`")),
        };
        if *self.peek() == Token::End { Ok(constraint) } else { self.fail(self.expected("nothing more")) }
    }
}
