//! Averages over the input and the noise.
//!
//! Stein's lemma, ⟨u F⟩ = Σ_a ⟨u a⟩ ⟨∂F/∂a⟩, removes each bare field, Gaussian noise and input. It goes
//! early because its covariances are plain overlaps, which leaves matrix products. The product
//! of activations that remains is closed by the activation's own rule.

mod erf;
mod jumps;
mod relu;
mod steps;
mod ties;

use itertools::Itertools;
use macrodyn_program::Function;

use crate::{
    emit::eq,
    language::{Diagnostic, Span},
    limits,
    lower::{Lowered, Lowering, too_large},
    rational::integer,
    stack::deep,
    tensor::{Depends, Factor, Index, Leaf, Node, NodeId, Operation, Poly, Ref, Slot, Term},
};

/// Moments that are multiplied out contract to matrix products, but their number grows steeply with the degree of a
/// polynomial activation. Past this degree, one with more terms than these is a tensor that the higher ones share.
const OPEN_DEGREE: usize = 4;
const OPEN_TERMS: usize = 3;
/// To show a term takes a copy of the graph. After copies of so many tensors, further refusals do without.
const SHOWN_TENSORS: usize = 50_000;

impl Lowering<'_> {
    pub(crate) fn is_random(&self, tensor: &Ref) -> bool {
        self.graph.depends(tensor.node).contains(Depends::RANDOM)
    }

    pub(crate) fn average(&mut self, poly: &Poly, span: Span) -> Lowered<Poly> {
        let mut parts = Vec::new();
        for term in &poly.terms {
            let (opened, dummies) = self.graph.open(term);
            let (random, factors): (Vec<_>, _) =
                opened.factors.into_iter().partition(|factor| self.is_random(&factor.tensor));
            if random.is_empty() {
                parts.push(term.clone().into());
                continue;
            }
            let closed = if random.iter().any(|factor| self.graph.is_gate(factor)) {
                // Sealing would hide the rest of the term in a selection.
                let pieces = self.in_steps(&Term::product(random), span)?.ok_or_else(|| too_large(span))?;
                deep(|| self.average(&pieces, span))?
            } else {
                // Interning the product finds its symmetries, and shares it among all its uses.
                let product = self.graph.seal(&Term::product(random).into());
                let closed = deep(|| self.closed_form(product.node, span))?;
                self.graph.rename(&closed, Index::binding(&product.args))
            };
            let whole = self.graph.distribute(&Term { factors, ..opened }.into(), &closed);
            let whole = self.with_ties_broken(whole);
            parts.push(self.graph.sum_over(&dummies, &whole));
        }
        Ok(self.graph.sum(parts))
    }

    fn closed_form(&mut self, product: NodeId, span: Span) -> Lowered<Poly> {
        if let Some(known) = self.averages.get(&product) {
            return Ok(known.clone());
        }
        let expanded = self.graph.expand(&self.graph.whole(product));
        if self.graph.exhausted() {
            return Err(too_large(span));
        }
        let closed = match &expanded.terms[..] {
            [term]
                if *term == Term::product(term.factors.clone())
                    && term.factors.iter().all(|factor| self.is_random(&factor.tensor)) =>
            {
                self.close_product(product, term, span)?
            }
            _ => self.average(&expanded, span)?,
        };
        self.averages.insert(product, closed.clone());
        Ok(closed)
    }

    fn is_bare(&self, factor: &Factor) -> bool {
        matches!(self.graph.as_leaf(&factor.tensor), Some(Leaf::Field(_) | Leaf::Noise(_) | Leaf::Input(_)))
            && self.as_bernoulli(&factor.tensor).is_none()
    }

    /// The noise, if a tensor is one that is 0 or 1.
    pub(crate) fn as_bernoulli(&self, tensor: &Ref) -> Option<usize> {
        let Some(Leaf::Noise(noise)) = self.graph.as_leaf(tensor) else { return None };
        (self.model.noises[noise].law == macrodyn_program::NoiseLaw::Bernoulli).then_some(noise)
    }

    /// ⟨b F⟩ is the chance of b times the average of F where b is 1, as is each other factor that has b's indices.
    fn given_one(&mut self, noise: usize, own: &Ref, term: &Term, span: Span) -> Lowered<Poly> {
        let (same, factors): (Vec<_>, _) =
            term.factors.iter().cloned().partition(|other| other.tensor.node == own.node);
        let mut rest = Poly::from(Term::product(factors));
        for Factor { tensor, .. } in same.into_iter().filter(|other| other.tensor != *own) {
            let is_own = self.graph.krons(&own.args, &tensor.args);
            let is_other = self.graph.not(&is_own);
            let other = self.graph.distribute(&is_other, &tensor.into());
            let either = self.graph.sum([is_own, other]);
            rest = self.graph.distribute(&rest, &either);
        }
        let (chance, rest) = (self.noise_argument(noise, &own.args, span)?, self.average(&rest, span)?);
        Ok(self.graph.multiply(&chance, &rest))
    }

    fn close_product(&mut self, product: NodeId, term: &Term, span: Span) -> Lowered<Poly> {
        let is_norm = |factor: &Factor| self.graph.as_leaf(&factor.tensor) == Some(Leaf::InputNorm);
        let closes = |factor: &Factor| {
            factor.power > 0
                && (self.is_bare(factor)
                    || is_norm(factor)
                    || self.as_activation(&factor.tensor).is_some()
                    || self.as_bernoulli(&factor.tensor).is_some())
        };
        let (is_closable, norm) = (term.factors.iter().all(closes), term.factors.iter().position(is_norm));
        if let Some(pieces) = self.in_steps(term, span)? {
            return self.average(&pieces, span);
        }
        if !is_closable {
            let why = "an average takes products of fields, noises and activations, and conditions on their signs; \
                       `simulate` runs a rule that has no closed form";
            return Err(self.no_closed_form(term, span, why));
        }
        for (_, _, argument) in term.factors.iter().filter_map(|own| self.as_activation(&own.tensor)).collect_vec() {
            self.not_fields.get(&argument.node).cloned().map_or(Ok(()), Err)?;
            self.field_terms(&argument, span)?;
        }
        if term.factors.iter().map(|factor| factor.power).sum::<i32>() > limits::DEGREE {
            let message =
                format!("a term of this average has more than the limit of {} random factors", limits::DEGREE);
            return Err(Diagnostic::new(span, message));
        }
        if let Some((noise, own)) = term.factors.iter().find_map(|own| Some((self.as_bernoulli(&own.tensor)?, own))) {
            return self.given_one(noise, &own.tensor, term, span);
        }
        if let Some(norm) = norm {
            // ⟨ξ·ξ F⟩ is the trace of ⟨ξ ξ F⟩, over two slots that no other power of ξ·ξ uses.
            let first = 2 * (term.factors[norm].power as Slot + 1);
            let inputs = [first, first + 1].map(|slot| self.graph.scalar(Leaf::Input(slot)));
            let opened = self.graph.product(inputs.into_iter().chain([term.without(norm).into()]));
            let averaged = self.average(&opened, span)?;
            return self.trace(&averaged, [first, first + 1], span);
        }
        if let Some(merged) = self.with_units_merged(term) {
            let merged = self.graph.poly(vec![merged]);
            return self.average(&merged, span);
        }
        match term.factors.iter().position(|factor| self.is_bare(factor)) {
            Some(bare) => {
                let closed = self.stein(&term.factors[bare].tensor, &term.without(bare), span)?;
                let is_long = self.degree > OPEN_DEGREE && closed.terms.len() > OPEN_TERMS;
                let is_shared = is_long && !self.graph.poly_depends(&closed).contains(Depends::SLOTS);
                Ok(if is_shared { self.seal_average(product, &closed) } else { closed })
            }
            None if self.activations_in(term).iter().any(|own| self.is_relu(own.0)) => {
                self.close_relu(product, term, span)
            }
            None => self.close_erf(product, term, span),
        }
    }

    /// A shared tensor with the symmetries of `product`, which closing hides by taking the fields in some order.
    pub(crate) fn seal_average(&mut self, product: NodeId, closed: &Poly) -> Poly {
        let symmetry = self.graph.tensor(product).symmetry.clone();
        self.graph.seal_symmetric(closed, &self.graph.formals(product), &symmetry).into()
    }

    pub(crate) fn no_closed_form(&mut self, term: &Term, span: Span, why: &str) -> Diagnostic {
        if self.tensors_shown > SHOWN_TENSORS {
            return Diagnostic::new(span, "this average has no closed form").help(why);
        }
        self.tensors_shown += self.graph.nodes().count();
        let shown = eq::show_term(self.model, &self.graph, term);
        Diagnostic::new(span, format!("the average of `{shown}` has no closed form")).help(why)
    }

    fn stein(&mut self, bare: &Ref, rest: &Term, span: Span) -> Lowered<Poly> {
        let mut parts = Vec::new();
        for (position, factor) in rest.factors.iter().enumerate() {
            let mut derivative = rest.without(position);
            let field = match self.as_activation(&factor.tensor) {
                Some((activation, order, field)) => {
                    let operation = Operation::Activation { activation, order: order + 1 };
                    derivative.factors.push(self.graph.operation(operation, vec![field.clone()]).into());
                    field
                }
                None => factor.tensor.clone(),
            };
            let covariance = self.covariance(bare, &field, span)?.scaled(&integer(factor.power.into()));
            parts.push(self.graph.distribute(&covariance, &derivative.into()));
        }
        let differentiated = self.graph.sum(parts);
        self.average(&differentiated, span)
    }

    /// A field as a sum in which each term has one bare factor.
    pub(crate) fn field_terms(&mut self, field: &Ref, span: Span) -> Lowered<Poly> {
        let nonlinear = || {
            Diagnostic::new(span, "the argument of an activation must be a field")
                .help("a field is a linear combination of Gaussian noises and of `dot(v, xi)` for fixed vectors v")
        };
        match self.graph.node(field.node).clone() {
            Node::Leaf(_) if self.is_bare(&field.clone().into()) => Ok(field.clone().into()),
            Node::Apply(Operation::Function(Function::Select), parts) if !self.is_random(&parts[0]) => {
                let [condition, then, otherwise] = [0, 1, 2].map(|part| parts[part].at(&field.args));
                let (then, otherwise) = (self.field_terms(&then, span)?, self.field_terms(&otherwise, span)?);
                Ok(self.graph.gated(&condition.into(), &then, &otherwise))
            }
            Node::Sum(_) => {
                let mut parts = Vec::new();
                for term in self.graph.expand(field).terms {
                    let (opened, dummies) = self.graph.open(&term);
                    let random = opened.factors.iter().positions(|factor| self.is_random(&factor.tensor)).collect_vec();
                    let inner = match random[..] {
                        [] => return Err(bias(span)),
                        [only] if opened.factors[only].power == 1 => {
                            deep(|| self.field_terms(&opened.factors[only].tensor, span))?
                        }
                        _ => return Err(nonlinear()),
                    };
                    let part = self.graph.distribute(&opened.without(random[0]).into(), &inner);
                    parts.push(self.graph.sum_over(&dummies, &part));
                }
                Ok(self.graph.sum(parts))
            }
            _ if !self.is_random(field) => Err(bias(span)),
            _ => Err(nonlinear()),
        }
    }

    /// ⟨a b⟩ for fields, noises and the input.
    pub(crate) fn covariance(&mut self, left: &Ref, right: &Ref, span: Span) -> Lowered<Poly> {
        let (left, right) = (self.field_terms(left, span)?, self.field_terms(right, span)?);
        let mut parts = Vec::new();
        for term in self.graph.distribute(&left, &right).terms {
            let (opened, dummies) = self.graph.open(&term);
            let (pair, factors): (Vec<_>, _) = opened.factors.into_iter().partition(|factor| self.is_bare(factor));
            let bare = self.bare_covariance(&pair[0].tensor, &pair[pair.len() - 1].tensor, span)?;
            let part = self.graph.distribute(&Term { factors, ..opened }.into(), &bare);
            parts.push(self.graph.sum_over(&dummies, &part));
        }
        let covariance = self.graph.sum(parts);
        Ok(self.graph.compress(&covariance))
    }

    fn bare_covariance(&mut self, left: &Ref, right: &Ref, span: Span) -> Lowered<Poly> {
        let leaves = [left, right].map(|tensor| self.graph.as_leaf(tensor).expect("bare factors are leaves"));
        Ok(match leaves {
            [Leaf::Field(first), Leaf::Field(second)] => {
                self.overlap((first, &left.args), (second, &right.args), span)?.into()
            }
            [Leaf::Field(family), Leaf::Input(slot)] => self.graph.sibling(left, Leaf::Vector(slot, family)).into(),
            [Leaf::Input(slot), Leaf::Field(family)] => self.graph.sibling(right, Leaf::Vector(slot, family)).into(),
            [Leaf::Input(first), Leaf::Input(second)] => {
                self.graph.scalar(Leaf::Identity(first.min(second), first.max(second)))
            }
            [Leaf::Noise(first), Leaf::Noise(second)] if first == second => {
                let variance = self.noise_argument(first, &left.args, span)?;
                let same = self.graph.krons(&left.args, &right.args);
                self.graph.multiply(&variance, &same)
            }
            _ => Poly::default(),
        })
    }

    /// The variance of a noise, or its chance.
    pub(crate) fn noise_argument(&mut self, noise: usize, args: &[Index], span: Span) -> Lowered<Poly> {
        let declared = &self.model.noises[noise];
        let symbol = crate::language::tree::Symbol::Noise(noise);
        self.value(symbol, span)?;
        if !self.open.insert(symbol) {
            let what = if declared.law == macrodyn_program::NoiseLaw::Bernoulli { "chance" } else { "variance" };
            let error = Diagnostic::new(span, format!("the {what} of `{}` depends on itself", declared.head.name));
            return Err(error.related(declared.head.span, "declared here"));
        }
        let variance = self.expression(&declared.argument);
        self.open.remove(&symbol);
        Ok(self.graph.rename(&variance?, Index::replacing(&self.variables(&declared.head), args)))
    }
}

fn bias(span: Span) -> Diagnostic {
    Diagnostic::new(span, "a bias inside an activation is not supported").help(
        "the argument must be a field with zero mean, such as `beta * x[i] + z[i]`; `simulate` runs a rule with a bias",
    )
}

use crate::language::tree::{Expr, Form, UnitKind};
pub const KINDS: [UnitKind; 2] = [
    UnitKind {
        name: "erf",
        has_kink: false,
        definition: |argument| {
            let span = argument.span;
            let root =
                Expr::scalar(Form::Function(Function::Sqrt, vec![Expr::scalar(Form::Number(integer(2)), span)]), span);
            let scaled = Expr::scalar(Form::Product(vec![(false, argument), (true, root)]), span);
            Expr::scalar(Form::Function(Function::Erf, vec![scaled]), span)
        },
    },
    UnitKind {
        name: "relu",
        has_kink: true,
        definition: |argument| {
            let span = argument.span;
            Expr::scalar(
                Form::Function(Function::Max, vec![argument, Expr::scalar(Form::Number(integer(0)), span)]),
                span,
            )
        },
    },
];
