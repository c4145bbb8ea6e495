//! The code of a function of one field.

use macrodyn_program::IntegrandFactor;

use crate::{
    code::Code,
    expression::{Expressions, Jumps, Node, Watch},
};

/// A function of input 0, with its derivatives between the breaks.
pub struct Univariate {
    pub expressions: Expressions,
    derivatives: Vec<(Node, Code)>,
    pub watches: Vec<Watch>,
    pub watch_code: Code,
}

impl Univariate {
    pub fn new(factor: &IntegrandFactor) -> Self {
        let mut expressions = Expressions::default();
        let root = expressions.import_plain(factor);
        let watches = expressions.watches(&[root]);
        let watch_code = Code::new(&expressions, &watches.iter().map(|own| own.node).collect::<Vec<_>>(), 1);
        Self { derivatives: vec![(root, Code::new(&expressions, &[root], 1))], expressions, watches, watch_code }
    }

    pub fn derivative(&mut self, order: usize) -> &mut (Node, Code) {
        while self.derivatives.len() <= order {
            let root = self.expressions.derivative(self.derivatives[self.derivatives.len() - 1].0, 0, Jumps::Ignored);
            self.derivatives.push((root, Code::new(&self.expressions, &[root], 1)));
        }
        &mut self.derivatives[order]
    }
}
