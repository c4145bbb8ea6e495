//! The lines of a listing, in an order in which a program can run them.

use std::collections::HashSet;

use itertools::Itertools;

use crate::language::formula::{Formula, Line};

/// A tensor's name, and its indices.
pub type Target = (String, Vec<String>);

#[derive(Clone)]
pub enum Statement {
    Assign(Target, Formula),
    /// Each unknown's image and source. The images read the unknowns directly, and through `body`.
    Solve {
        unknowns: Vec<Target>,
        body: Vec<Statement>,
        equations: Vec<[Formula; 2]>,
    },
}

/// Statements, and the names that they read and do not define.
pub struct Procedure {
    pub statements: Vec<Statement>,
    pub inputs: HashSet<String>,
}

fn target(left: Formula) -> Target {
    let Formula::Symbol { name, subscripts } = left else { unreachable!("a line defines a symbol") };
    (name, subscripts)
}

/// A listing has what reads an unknown before its system. Here that goes into the system, and comes again after it.
pub fn nested(lines: impl Iterator<Item = Line>) -> Vec<Statement> {
    let mut statements: Vec<Statement> = Vec::new();
    for line in lines {
        match line {
            Line::Value { left, value, .. } => statements.push(Statement::Assign(target(left), value)),
            Line::Solve { unknowns, equations } => {
                let unknowns = unknowns.into_iter().map(target).collect_vec();
                let mut varying: HashSet<_> = unknowns.iter().map(|own| own.0.clone()).collect();
                let varies = |statement: &mut Statement| {
                    let varies = statement.reads().iter().any(|name| varying.contains(*name));
                    varying.extend(statement.targets().iter().filter(|_| varies).map(|own| own.0.clone()));
                    varies
                };
                let after = statements.extract_if(.., varies).collect_vec();
                let images = equations.iter().flat_map(|own| own[0].names()).map(str::to_owned);
                let body = Procedure::giving(images.collect(), &after).statements;
                statements.push(Statement::Solve { unknowns, body, equations });
                statements.extend(after);
            }
        }
    }
    statements
}

impl Statement {
    fn targets(&self) -> &[Target] {
        match self {
            Self::Assign(target, _) => std::slice::from_ref(target),
            Self::Solve { unknowns, .. } => unknowns,
        }
    }

    pub fn formulas(&self) -> &[Formula] {
        match self {
            Self::Assign(_, value) => std::slice::from_ref(value),
            Self::Solve { equations, .. } => equations.as_flattened(),
        }
    }

    /// It, and the statements within it.
    fn all(&self) -> Vec<&Self> {
        match self {
            Self::Assign(..) => vec![self],
            Self::Solve { body, .. } => [self].into_iter().chain(body.iter().flat_map(Self::all)).collect(),
        }
    }

    /// The names that it takes from outside.
    fn reads(&self) -> HashSet<&str> {
        let mut names: HashSet<_> = self.all().into_iter().flat_map(Self::formulas).flat_map(Formula::names).collect();
        self.all().into_iter().flat_map(Self::targets).for_each(|own| _ = names.remove(own.0.as_str()));
        names
    }
}

impl Procedure {
    /// Those of some statements that the `results` need.
    pub fn giving(results: HashSet<String>, statements: &[Statement]) -> Self {
        let (mut kept, mut inputs) = (Vec::new(), results);
        for statement in statements.iter().rev() {
            if statement.targets().iter().filter(|own| inputs.remove(&own.0)).count() > 0 {
                inputs.extend(statement.reads().into_iter().map(str::to_owned));
                kept.push(statement.clone());
            }
        }
        kept.reverse();
        Self { statements: kept, inputs }
    }

    pub fn all(&self) -> impl Iterator<Item = &Statement> {
        self.statements.iter().flat_map(Statement::all)
    }

    /// Each tensor that it computes, with its indices.
    pub fn defined(&self) -> impl Iterator<Item = (&str, &[String])> {
        self.all().flat_map(Statement::targets).map(|own| (own.0.as_str(), &own.1[..]))
    }

    /// The unknowns of each linear system.
    pub fn systems(&self) -> impl Iterator<Item = &[Target]> {
        self.all().filter(|own| matches!(own, Statement::Solve { .. })).map(Statement::targets)
    }

    /// The indices that its loops run over, in alphabetical order.
    pub fn indices(&self) -> Vec<&str> {
        let parts = self.all().flat_map(Statement::formulas).flat_map(Formula::parts);
        let summed =
            parts.filter_map(|part| if let Formula::SumOver(names, _) = part { Some(&names[..]) } else { None });
        self.defined().map(|own| own.1).chain(summed).flatten().map(String::as_str).sorted().dedup().collect()
    }
}
