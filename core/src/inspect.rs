//! The parts of a model that `verify` evaluates, and what their inputs stand for.

use itertools::Itertools;
use macrodyn_program::Function;

use crate::{
    language::{
        Span,
        tree::{Equation, Expr, Form, Head, Kind, Model, Role},
        written::show_expr,
    },
    sample::Basis,
};

/// A value that one statement gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// The derivative of a state.
    Equation(String),
    /// An output.
    Output(String),
    /// The left side of a claim, or if `true` the right.
    Claim(usize, bool),
}

/// What a number that a model reads stands for.
#[derive(Clone, Debug)]
pub enum Meaning<'m> {
    /// The overlap of two families, of which the first has this many indices.
    Overlap([&'m str; 2], usize),
    /// A plain tensor, and whether it is symmetric.
    Plain(bool),
    /// A family times the input.
    Field(&'m str),
    /// A standard Gaussian.
    Noise,
    /// ξ·ξ.
    InputNorm,
    /// N.
    Dimension,
}

/// A parameter's name, its default if that is a number, and its range.
pub type ParameterView<'m> = (&'m str, Option<f64>, Option<(f64, f64)>);

/// A noise, as quadrature needs it.
pub struct NoiseView<'m> {
    /// Its name.
    pub name: &'m str,
    /// The extent of each index.
    pub shape: Vec<usize>,
    /// Its chance, if it is 0 or 1.
    pub chance: Option<Equation>,
}

impl Equation {
    /// Where it stands, or where the rule does that it comes from.
    pub fn span(&self) -> Span {
        self.value.span
    }

    /// The number of its free indices.
    pub fn rank(&self) -> usize {
        self.head.indices.len()
    }

    /// 0 for a scalar, 1 for a vector and 2 for an operator.
    pub fn slots(&self) -> usize {
        [Kind::Vector, Kind::Operator].iter().position(|&kind| kind == self.value.kind).map_or(0, |at| at + 1)
    }

    fn of(value: Expr) -> Self {
        Self { head: Head { name: "a part".to_owned(), span: value.span, indices: value.free_indices() }, value }
    }
}

impl Model {
    /// The name and the value of each size.
    pub fn size_values(&self) -> Vec<(&str, usize)> {
        self.sizes.iter().map(|size| (size.head.name.as_str(), size.value)).collect()
    }

    /// The same model with other values for its sizes, which must have its fixed components.
    pub fn resized(&self, values: &[usize]) -> Self {
        let mut model = self.clone();
        model.sizes.iter_mut().zip(values).for_each(|(size, &value)| size.value = value);
        model
    }

    /// The same model, in whose tables each size reads as that of `other`, if that is larger.
    pub fn posing_as(mut self, other: &Self) -> Self {
        for (size, other) in self.sizes.iter_mut().zip(&other.sizes) {
            size.posed = (other.value > size.value).then_some(other.value);
        }
        self
    }

    /// Each size that reads as more than its sites, with what it reads as.
    pub fn posed_sizes(&self) -> impl Iterator<Item = (&str, usize)> {
        self.sizes.iter().filter_map(|size| Some((size.head.name.as_str(), size.posed?)))
    }

    /// The parameters.
    pub fn parameter_views(&self) -> impl Iterator<Item = ParameterView<'_>> {
        self.parameters.iter().map(|own| (own.head.name.as_str(), own.value.constant(), own.range))
    }

    /// The names of the states and the constants.
    pub fn tensor_names(&self) -> impl Iterator<Item = &str> {
        self.tensors.iter().map(|tensor| tensor.head.name.as_str())
    }

    /// The names of the constant tensors.
    pub fn constant_names(&self) -> impl Iterator<Item = &str> {
        self.tensors.iter().filter(|tensor| tensor.constant).map(|tensor| tensor.head.name.as_str())
    }

    /// The number of tensors that are states.
    pub fn state_count(&self) -> usize {
        self.tensors.iter().filter(|tensor| !tensor.constant).count()
    }

    /// The name of a family, and the extents of its indices.
    pub fn family(&self, family: usize) -> (&str, Vec<usize>) {
        let head = &self.families[family].head;
        (&head.name, self.shape(head))
    }

    /// The same for each family.
    pub fn families(&self) -> impl Iterator<Item = (&str, Vec<usize>)> {
        (0..self.families.len()).map(|family| self.family(family))
    }

    /// The families that do not learn.
    pub fn constant_families(&self) -> impl Iterator<Item = (&str, Vec<usize>)> {
        self.families().zip(&self.families).filter(|own| own.1.constant).map(|own| own.0)
    }

    /// The vectors in all families.
    pub fn vector_count(&self) -> usize {
        self.families().map(|(_, shape)| shape.iter().product::<usize>()).sum()
    }

    /// What a tensor of the model, or a state that an example adds, stands for.
    pub fn meaning(&self, name: &str) -> Option<Meaning<'_>> {
        if let Some(tensor) = self.tensors.iter().find(|tensor| tensor.head.name == name) {
            let heads = tensor.overlap.map(|(rows, columns)| [rows, columns].map(|own| &self.families[own].head));
            return Some(heads.map_or(Meaning::Plain(tensor.symmetric), |heads| {
                Meaning::Overlap(heads.map(|head| head.name.as_str()), heads[0].indices.len())
            }));
        }
        let fields = self.families.iter().map(|family| Meaning::Field(&family.head.name));
        let noises = self.noises.iter().map(|_| Meaning::Noise);
        let position = crate::ensemble::variables(self).iter().position(|own| own.1.name == name)?;
        fields.chain(noises).chain([Meaning::InputNorm, Meaning::Dimension]).nth(position)
    }

    /// The equations of motion, the outputs, and both sides of each claim.
    pub fn places(&self) -> Vec<Place> {
        let states = self.tensors.iter().filter(|tensor| tensor.derivative.is_some());
        let outputs = self.definitions.iter().filter(|definition| definition.role == Role::Output);
        (states.map(|state| Place::Equation(state.head.name.clone())))
            .chain(outputs.map(|output| Place::Output(output.head.name.clone())))
            .chain((0..self.claims.len()).flat_map(|claim| [false, true].map(|side| Place::Claim(claim, side))))
            .collect()
    }

    pub(crate) fn state_at(&self, place: &Place) -> Option<usize> {
        self.tensors.iter().position(|tensor| matches!(place, Place::Equation(name) if *name == tensor.head.name))
    }

    /// Whether a place is an equation that the rule has given.
    pub fn is_derived(&self, place: &Place) -> bool {
        self.state_at(place).is_some_and(|state| self.tensors[state].is_derived)
    }

    /// Whether a place is the equation of a state that the rule moves.
    pub fn is_ruled(&self, place: &Place) -> bool {
        self.state_at(place).is_some_and(|state| self.has_rule(state))
    }

    /// The value at one of [`Self::places`].
    pub fn value_at(&self, place: &Place) -> Equation {
        let found = match *place {
            Place::Equation(_) => self.state_at(place).and_then(|state| self.tensors[state].derivative.clone()),
            Place::Output(ref name) => (self.definitions.iter().find(|output| output.head.name == *name))
                .map(|output| Equation { head: output.head.clone(), value: output.value.clone() }),
            Place::Claim(claim, is_right) => self.claims.get(claim).map(|claim| Equation {
                head: claim.head.clone(),
                value: if is_right { claim.right.clone() } else { claim.left.clone() },
            }),
        };
        found.expect("the model has this place")
    }

    /// What a statement is called, such as `d Q[i,k]`, and all of it that a message points at.
    pub fn title(&self, place: &Place) -> (String, Span) {
        let value = self.value_at(place);
        match place {
            Place::Equation(_) => (format!("d {}", self.show(&value.head)), value.span()),
            Place::Output(_) => (format!("output {}", self.show(&value.head)), value.span()),
            Place::Claim(..) => (format!("claim {} == …", self.spelling(&value)), value.head.span),
        }
    }

    /// The extent of each free index of a value.
    pub fn extents(&self, value: &Equation) -> Vec<usize> {
        self.shape(&value.head)
    }

    /// A value in the user's names.
    pub fn spelling(&self, value: &Equation) -> String {
        show_expr(self, &value.value)
    }

    /// The values of the free indices at a component, such as `i = 1, k = 2`.
    pub fn indices_at(&self, value: &Equation, at: &[usize]) -> String {
        let index = |(&index, site): (&usize, &usize)| format!("{} = {}", self.indices[index].name, site + 1);
        value.head.indices.iter().zip(at).map(index).join(", ")
    }

    /// What a coefficient multiplies, such as `outer(J[1], xi)`, given the indices of the families.
    pub fn basis_at(&self, basis: &[Basis], mut at: &[usize]) -> String {
        let mut factor = |factor: &Basis| match *factor {
            Basis::Family(family) => {
                let head = &self.families[family].head;
                let own = at.split_off(..head.indices.len()).unwrap_or_default();
                let sites = own.iter().map(|site| site + 1).join(",");
                if own.is_empty() { head.name.clone() } else { format!("{}[{sites}]", head.name) }
            }
            Basis::Input => "xi".to_owned(),
            Basis::Identity => "identity".to_owned(),
        };
        let factors = basis.iter().map(&mut factor).join(", ");
        if basis.len() == 2 { format!("outer({factors})") } else { factors }
    }

    /// All parts of some values, and of the definitions and the parameters that they may read.
    fn parts_read<'m>(&'m self, values: &'m [Equation]) -> impl Iterator<Item = &'m Expr> {
        let outputs = self.definitions.iter().filter(|own| own.role == Role::Output).map(|own| &own.value);
        let roots = (values.iter().map(|own| &own.value).chain(outputs))
            .chain(self.parameters.iter().map(|parameter| &parameter.value))
            .chain(self.noises.iter().map(|noise| &noise.argument))
            .collect_vec();
        let definitions = self.definitions_read(roots.clone()).into_iter().map(|at| &self.definitions[at].value);
        roots.into_iter().chain(definitions).flat_map(Expr::parts)
    }

    /// Each average that some values need, with its integrand.
    pub fn averages(&self, values: &[Equation]) -> Vec<[Equation; 2]> {
        let mut averages: Vec<[Equation; 2]> = Vec::new();
        for part in self.parts_read(values) {
            if let Form::Average(inner) = &part.form
                && inner.random
                && averages.iter().all(|[known, _]| known.value != *part)
            {
                averages.push([part.clone(), (**inner).clone()].map(Equation::of));
            }
        }
        averages
    }

    /// The noises.
    pub fn noise_views(&self) -> impl Iterator<Item = NoiseView<'_>> {
        self.noises.iter().map(|noise| NoiseView {
            name: &noise.head.name,
            shape: self.shape(&noise.head),
            chance: (noise.law == macrodyn_program::NoiseLaw::Bernoulli)
                .then(|| Equation { head: noise.head.clone(), value: noise.argument.clone() }),
        })
    }

    /// Each comparison that decides a branch of some values, also in `min`, `max` and `abs`.
    pub fn comparisons(&self, values: &[Equation]) -> Vec<Equation> {
        let comparisons = |part: &Expr| {
            let less = |sides| Expr::new(Form::Function(Function::Less, sides), Kind::Condition, part.span);
            let zero = || Expr::new(Form::Number(Default::default()), Kind::Scalar, part.span);
            match &part.form {
                Form::Function(Function::Less | Function::LessOrEqual, _) => vec![part.clone()],
                Form::Function(Function::Min | Function::Max, all) => {
                    all.windows(2).map(|pair| less(pair.to_vec())).collect()
                }
                Form::Function(Function::Abs, only) => vec![less(vec![only[0].clone(), zero()])],
                _ => Vec::new(),
            }
        };
        self.parts_read(values).flat_map(comparisons).map(Equation::of).collect()
    }

    /// The names that stand in some values.
    pub fn names_in(&self, values: &[Equation]) -> Vec<String> {
        let name =
            |part: &Expr| if let Form::Symbol(own, _) = part.form { Some(self.head(own).name.clone()) } else { None };
        values.iter().flat_map(|own| own.value.parts()).filter_map(name).collect()
    }

    /// The numbers that stand in some values.
    pub fn numbers(values: &[Equation]) -> Vec<f64> {
        let numbers =
            values.iter().flat_map(|own| own.value.parts()).filter(|part| matches!(part.form, Form::Number(_)));
        numbers.filter_map(Expr::constant).collect()
    }
}
