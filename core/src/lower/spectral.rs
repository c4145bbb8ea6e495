//! Values with a spectrum: the spectra, what a value is in one level, and the inverse of an operator.

use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Lowering, solve::no_identity};
use crate::{
    ensemble::{
        contraction::{contract, part},
        leaves, levels,
    },
    fault::Fallible,
    language::{
        Diagnostic, Span,
        tree::{Expr, Form, Head, Kind, Symbol},
    },
    tensor::{Factor, Graph, Index, LinearSolve, NodeId, Poly, Ref, Term, TooLarge, Var, variables_of},
};

/// The vectors of a family, times a function of the level.
struct Shaped {
    /// Those of the family, and the other ones of the function.
    variables: Vec<Var>,
    /// In the slot 0.
    vector: Poly,
}

/// Each by its leaf, its function, and the place of the level in that.
type Basis = IndexMap<(NodeId, NodeId, Option<usize>), Shaped>;

/// Takes the vector in a slot out of an opened term, with all that depends on its level. Gives its place in the basis,
/// and the indices that it has there. `None` if that depends on another level too.
fn take_shaped(
    graph: &mut Graph,
    term: &mut Term,
    dummies: &mut Vec<Var>,
    slot: u8,
    basis: &mut Basis,
) -> Option<(usize, Vec<Index>)> {
    let position =
        term.factors.iter().position(|own| graph.as_leaf(&own.tensor).is_some_and(|leaf| leaf.slots() == [slot]))?;
    let leaf = term.factors.remove(position).tensor;
    let level = leaf.args.last()?.var().filter(|own| dummies.contains(own))?;
    let function = term.factors.extract_if(.., |own| own.mentions(level)).collect_vec();
    variables_of(&function).iter().all(|own| *own == level || own.size != level.size).then_some(())?;
    dummies.retain(|&own| own != level);
    let function = graph.intern(&Term::product(function).into());
    let place = function.args.iter().position(|&own| own == level.into());
    let entry = basis.entry((leaf.node, function.node, place));
    let number = entry.index();
    entry.or_insert_with(|| {
        let [leaf, function] = [leaf.node, function.node].map(|node| {
            let shape = graph.tensor(node).shape.clone();
            Ref::new(
                node,
                &shape.iter().map(|&size| if size == level.size { level } else { graph.fresh(size) }).collect_vec(),
            )
        });
        let variables = leaf.variables().chain(function.variables()).filter(|&own| own != level).collect();
        let vector = Term::product(vec![leaf.into(), function.into()]).summed(&[level]);
        Shaped { variables, vector: graph.move_slots(&vector.into(), |_| 0) }
    });
    Some((number, leaf.args.into_iter().chain(function.args).filter(|&own| own != level.into()).collect()))
}

impl Lowering<'_> {
    fn fresh_level(&mut self) -> Var {
        self.graph.fresh(self.graph.levels.expect("the model has a spectrum"))
    }

    pub(super) fn spectrum(&mut self, place: usize, eigenvalue: &Expr, name: Option<&Head>) -> Fallible<Poly> {
        let (value, level) = (self.expression(eigenvalue)?, leaves::variable(self.model, place));
        let shared = self.graph.intern(&value);
        if let Some(head) = name.filter(|_| self.graph.as_leaf(&shared).is_none()) {
            self.graph.name(&shared, &head.name, &[leaves::variables(self.model, head), vec![level]].concat());
        }
        Ok(levels::operator(&mut self.graph, level, &shared.into())?)
    }

    pub(super) fn whole_overlap(&mut self, tensor: usize, variables: &[Var]) -> Fallible<Poly> {
        let (leaf, level) = (leaves::tensor_leaf(self.model, &mut self.graph, tensor), self.fresh_level());
        let whole = levels::integral(
            self.model,
            &mut self.graph,
            level,
            Ref::new(leaf, &[variables, &[level]].concat()).into(),
        )?;
        let shared = self.graph.intern(&whole);
        self.graph.name(&shared, &self.model.tensors[tensor].head.name, variables);
        Ok(whole)
    }

    pub(super) fn at_level(&mut self, value: &Expr, level: Index) -> Fallible<Poly> {
        if let Form::Symbol(Symbol::Tensor(tensor), subscripts) = &value.form {
            let (node, args) = (
                leaves::tensor_leaf(self.model, &mut self.graph, *tensor),
                [self.indices(subscripts), vec![level]].concat(),
            );
            return Ok(self.graph.normal_ref(Ref { node, args }).into());
        }
        let whole = self.expression(value)?;
        if value.kind == Kind::Operator {
            return Ok(levels::eigenvalue(&mut self.graph, &whole, Some(level))?.0);
        }
        let part = part(self.model, &mut self.graph, whole, Some(level), value.span)?;
        Ok(levels::weighted(self.model, &mut self.graph, part, Some(level), -1)?)
    }

    /// The inverse of a matrix in each level. Where the level enters by a common factor, that is one inverse.
    fn inverse_by_level(&mut self, name: &str, matrix: &Poly, variables: &[Var], level: Var) -> Result<Poly, TooLarge> {
        let of_level = |term: &Term| term.factors.iter().filter(|own| own.mentions(level)).cloned().collect_vec();
        let common =
            matrix.terms.iter().map(of_level).all_equal_value().ok().filter(|own| variables_of(own).len() <= 1);
        if let Some(common) = common.filter(|own| !own.iter().any(|own| self.graph.is_gate(own))) {
            let mut rest = matrix.clone();
            rest.terms.iter_mut().for_each(|term| term.factors.retain(|own| !own.mentions(level)));
            let reciprocal = Term::product(common.into_iter().map(|own| Factor { power: -own.power, ..own }).collect());
            let inverse = self.scalar_inverse(name, &rest, variables)?;
            return self.graph.distribute(&inverse, &reciprocal.into());
        }
        let &[row, column] = variables else { return self.graph.power(matrix, -1) };
        let (matrix, probes) = (self.graph.intern(matrix), self.new_probes(&[vec![row.size, level.size]]));
        let image = Term::product(vec![matrix.into(), Ref::new(probes[0], &[column, level]).into()]).summed(&[column]);
        let identity = self.graph.kron(row.into(), column.into());
        let images = vec![self.graph.view(&image.into(), &[row, level], Vec::new())];
        let sources = vec![self.graph.view(&identity, &[row, level, column], Vec::new())];
        let solution = self.graph.solution(Rc::new(LinearSolve { name: name.to_owned(), probes, images, sources }), 0);
        Ok(Ref::new(solution, &[row, level, column]).into())
    }

    /// With A = D + L m Rᵀ, where D has an eigenvalue in each level and L and R are a few shaped vectors, Woodbury's identity
    /// gives A⁻¹ = D⁻¹ − D⁻¹ L Y Rᵀ D⁻¹, with (1 + m Rᵀ D⁻¹ L) Y = m. So the unknowns Y have no levels.
    pub(super) fn spectral_inverse(
        &mut self,
        name: &str,
        operator: &Poly,
        variables: &[Var],
        span: Span,
    ) -> Fallible<Poly> {
        let (model, level, (row, column)) = (self.model, self.fresh_level(), variables.split_at(variables.len() / 2));
        let (eigenvalue, outer) = levels::eigenvalue(&mut self.graph, operator, Some(level.into()))?;
        if eigenvalue.is_zero() {
            return Err(no_identity(span).into());
        }
        let diagonal = self.inverse_by_level(name, &eigenvalue, variables, level)?;
        let diagonal = levels::operator(&mut self.graph, level, &diagonal)?;

        let (mut lefts, mut rights, mut middle) = (Basis::new(), Basis::new(), IndexMap::<_, Poly>::new());
        for term in &outer.terms {
            let graph = &mut self.graph;
            let (mut term, mut dummies) = graph.open(term);
            let left = take_shaped(graph, &mut term, &mut dummies, 0, &mut lefts);
            let Some((left, right)) = left.zip(take_shaped(graph, &mut term, &mut dummies, 1, &mut rights)) else {
                return Err(Diagnostic::new(
                    span,
                    "this operator joins places in the spectrum, so it has no inverse here",
                )
                .into());
            };
            let own = [&lefts[left.0].variables[..], &rights[right.0].variables].concat();
            let same = graph.krons(&[left.1, right.1].concat(), &Index::all(&own));
            let coefficient = graph.distribute(&term.into(), &same)?;
            middle.entry((left.0, right.0)).or_default().terms.extend(graph.sum_over(&dummies, &coefficient).terms);
        }

        let shape_of = |variables: &[Var]| variables.iter().map(|own| own.size).collect_vec();
        let with = |first: &[Var], shaped: &Shaped| [first, &shaped.variables].concat();
        let probes = self.new_probes(&lefts.values().map(|left| shape_of(&with(row, left))).collect_vec());
        let graph = &mut self.graph;
        let inner = &graph.fresh_like(&shape_of(row))[..];
        let at = |graph: &mut Graph, rows: &[Var], columns: &[Var]| {
            graph.rename(&diagonal, Index::replacing(variables, &Index::all(&[rows, columns].concat())))
        };
        // For each of R, its product with D⁻¹ L times the probes.
        let mut projected = Vec::new();
        for right in rights.values() {
            let mut parts = Vec::new();
            for (left, &probe) in lefts.values().zip(&probes) {
                let diagonal = at(graph, column, inner);
                let image = contract(model, graph, (&diagonal, 1), &left.vector, span)?;
                let gram = contract(model, graph, (&right.vector, 0), &image, span)?;
                let factors = vec![graph.intern(&gram).into(), Ref::new(probe, &with(inner, left)).into()];
                parts.push(Term::product(factors).summed(&with(inner, left)));
            }
            projected.push(Poly::from(graph.intern(&Poly { terms: parts })));
        }
        let mut images = Vec::new();
        for (number, (left, &probe)) in lefts.values().zip(&probes).enumerate() {
            let mut parts = vec![Ref::new(probe, &with(row, left)).into()];
            for (&(_, right), coefficient) in middle.iter().filter(|own| own.0.0 == number) {
                let product = graph.multiply(coefficient, &projected[right])?;
                parts.push(graph.sum_over(&with(column, &rights[right]), &product));
            }
            let image = graph.sum(parts);
            images.push(graph.view(&image, &with(row, left), Vec::new()));
        }
        let mut parts = Vec::new();
        for (number, right) in rights.values().enumerate() {
            let all = |left: &Shaped| [with(row, left), with(column, right)].concat();
            let source = |(own, left)| {
                graph.view(middle.get(&(own, number)).unwrap_or(&Poly::default()), &all(left), Vec::new())
            };
            let sources = lefts.values().enumerate().map(source).collect();
            let solve =
                Rc::new(LinearSolve { name: name.to_owned(), probes: probes.clone(), images: images.clone(), sources });
            for (part, left) in lefts.values().enumerate() {
                let factors = [
                    Ref::new(graph.solution(solve.clone(), part), &all(left)).into(),
                    left.vector.clone(),
                    graph.move_slots(&right.vector, |_| 1),
                ];
                let product = graph.product(factors)?;
                parts.push(graph.sum_over(&with(&left.variables, right), &product));
            }
        }
        let mut correction = graph.sum(parts).negated();
        for (is_left, own) in [(true, row), (false, column)] {
            let moved = graph.rename(&correction, Index::replacing(own, &Index::all(inner)));
            let (left, right) =
                if is_left { (at(graph, row, inner), moved) } else { (moved, at(graph, inner, column)) };
            let product = contract(model, graph, (&left, 1), &right, span)?;
            correction = graph.sum_over(inner, &product);
        }
        Ok(graph.sum([diagonal.clone(), correction]))
    }
}
