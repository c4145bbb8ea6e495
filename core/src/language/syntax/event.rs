//! `at CONDITION { A[i] = J[i]; v[i] = 0; }`.

use super::{
    ast::{Event, Expr, Form, Head, Name},
    cursor::{Cursor, Parsed},
    lexer::Token,
};
use crate::language::Diagnostic;

fn named(name: &Name, subscripts: Vec<Expr>) -> Expr {
    Expr { form: Form::Name(name.clone(), subscripts), span: name.span }
}

impl Cursor<'_> {
    /// What follows the `at`. After an error the rest of the block is passed over, since its lines are no statements.
    pub(super) fn event(&mut self) -> Parsed<Event> {
        self.condition_and_block().inspect_err(|_| {
            while *self.peek() != Token::End && !self.at_next_statement() && !self.eat("}") {
                self.advance();
            }
        })
    }

    fn condition_and_block(&mut self) -> Parsed<Event> {
        let (condition, opened) = (self.expression()?, self.span());
        if !self.eat("{") {
            return self.fail(self.expected("`{`").help("write an event as in `at alpha >= 50 { A[i] = J[i]; }`"));
        }
        let mut assignments = Vec::new();
        while !self.at("}") && *self.peek() != Token::End && !self.at_next_statement() {
            assignments.push(self.assignment()?);
            if !self.eat(";") && !self.at("}") {
                return self.fail(self.after_value("`;`"));
            }
        }
        if assignments.is_empty() && self.at("}") {
            let error = Diagnostic::new(opened.to(self.span()), "this event sets nothing");
            return self.fail(error.help("to end a run at a condition, give it as the stop"));
        }
        self.close("}", opened).map(|()| Event { condition, assignments })
    }

    fn assignment(&mut self) -> Parsed<(Head, Expr)> {
        let head = Head::new(self.name("a state or a vector to set")?, self.head_indices()?);
        let Some(step) = self.increment().transpose()? else { return Ok((head, self.after("=")?)) };
        let old = named(&head.name, head.indices.iter().map(|index| named(index, Vec::new())).collect());
        Ok((head, Expr { span: step.span, form: Form::Sum(vec![(false, old), (false, step)]) }))
    }
}
