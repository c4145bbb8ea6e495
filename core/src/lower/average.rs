//! `avg`: what the averaging stage is given.

use super::Lowering;
use crate::{
    average::Averaging,
    ensemble::Ensemble,
    fault::Fallible,
    language::{
        Diagnostic, Span,
        tree::{Expr, Symbol},
        written::show_expr,
    },
    tensor::{Depends, Leaf, Node, Poly},
};
use macrodyn_program::NoiseLaw;

/// The characters of an average that a message shows.
const SHOWN: usize = 100;

impl Lowering<'_> {
    pub(super) fn average(&mut self, integrand: &Expr, span: Span) -> Fallible<Poly> {
        let outer = std::mem::replace(&mut self.is_averaged, true);
        let value = self.expression(integrand);
        self.is_averaged = outer;
        let (value, mut name) = (value?, format!("avg({})", show_expr(self.model, integrand)));
        if let Some((cut, _)) = name.char_indices().nth(SHOWN) {
            name.replace_range(cut.., "…");
        }
        let mut averaging = self.averaging(&value, span)?;
        averaging.ensemble.name.clone_from(&name);
        averaging.close(&value).inspect(|closed| self.averaged.entry(name).or_default().extend(closed.nodes()))
    }

    /// For a random value, with the laws of the noises that it holds.
    pub fn averaging(&mut self, value: &Poly, span: Span) -> Fallible<Averaging<'_>> {
        let mut ensemble = Ensemble::new(self.model, span);
        for node in self.graph.reachable_with(&value.nodes(), Depends::RANDOM) {
            if let &Node::Leaf(Leaf::Noise(noise)) = self.graph.node(node) {
                ensemble.noise_arguments.insert(noise, self.noise_argument(noise, span)?);
            }
        }
        Ok(Averaging { graph: &mut self.graph, ensemble, memo: &mut self.averages })
    }

    fn noise_argument(&mut self, noise: usize, used_at: Span) -> Fallible<Poly> {
        let (declared, symbol) = (&self.model.noises[noise], Symbol::Noise(noise));
        if let Some(known) = self.noise_arguments.get(&(noise, self.floors)) {
            return Ok(known.clone());
        }
        self.value(symbol, used_at)?;
        if !self.open.insert(symbol) {
            let what = match declared.law {
                NoiseLaw::Gaussian => "variance",
                NoiseLaw::Bernoulli => "chance",
            };
            let error = Diagnostic::new(used_at, format!("the {what} of `{}` depends on itself", declared.head.name));
            return Err(error.related(declared.head.span, "declared here").into());
        }
        let argument = self.expression(&declared.argument);
        self.open.remove(&symbol);
        argument.inspect(|argument| _ = self.noise_arguments.insert((noise, self.floors), argument.clone()))
    }
}
