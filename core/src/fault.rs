//! Why a model cannot be lowered. A term of the graph stays a term here, and a later stage spells it.

use crate::{
    language::{Diagnostic, Span},
    limits::{ALGEBRA, AVERAGE, RANK, TERMS},
    tensor::{Graph, Term, TooLarge},
};

#[derive(Clone, Debug)]
pub enum Fault {
    Model(Diagnostic),
    /// With the innermost expression that was being lowered.
    TooLarge(Option<Span>),
    NoAverage {
        term: Box<Term>,
        span: Span,
        help: String,
    },
    /// A fault in a term of a derived equation, which the user has not seen.
    Derived {
        state: String,
        term: String,
        cause: Box<Fault>,
    },
}

pub type Fallible<T> = Result<T, Fault>;

/// All faults of a model, with the graph that their terms are in.
#[derive(Debug)]
pub struct Faults {
    pub list: Vec<Fault>,
    pub graph: Box<Graph>,
}

impl From<Diagnostic> for Fault {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Model(diagnostic)
    }
}

impl From<TooLarge> for Fault {
    fn from(_: TooLarge) -> Self {
        Self::TooLarge(None)
    }
}

impl Fault {
    pub fn too_large_at(span: Span) -> impl Fn(TooLarge) -> Self {
        move |TooLarge| Self::TooLarge(Some(span))
    }

    /// Gives it a place, unless it has one.
    pub fn at(self, span: Span) -> Self {
        if let Self::TooLarge(None) = self { Self::TooLarge(Some(span)) } else { self }
    }

    /// What the user is told, with the term at fault if `spell` gives that.
    pub fn diagnostic(&self, spell: &dyn Fn(&Term) -> Option<String>) -> Diagnostic {
        match self {
            Self::Model(diagnostic) => diagnostic.clone(),
            Self::TooLarge(span) => Diagnostic::new(*span, "the expansion of this model is too large").help(format!(
                "the limits are {TERMS} terms in a product, {AVERAGE} factors in an average and {ALGEBRA} in all, and {RANK} indices at once"
            )),
            Self::NoAverage { term, span, help } => {
                let average = spell(term).map_or_else(|| "this average".to_owned(), |own| format!("the average of `{own}`"));
                Diagnostic::new(*span, format!("{average} cannot be taken")).help(help)
            }
            Self::Derived { state, term, cause } => {
                let cause = cause.diagnostic(spell);
                Diagnostic { message: format!("the rule gives `d {state}` the term `{term}`: {}", cause.message), ..cause }
            }
        }
    }

    /// The same with no term spelt.
    pub fn brief(&self) -> Diagnostic {
        self.diagnostic(&|_| None)
    }
}

impl From<TooLarge> for Diagnostic {
    fn from(cause: TooLarge) -> Self {
        Fault::from(cause).brief()
    }
}
