//! Events, and the jump of the state at them as a model of its own.
//!
//! That model has a *mask* for each event, which is 1 at the components for which it happens now. So the jump is compiled,
//! differentiated and reduced as a right-hand side is.

use itertools::Itertools;
use macrodyn_program::Function;

use super::{Definition, Equation, Expr, Form, Head, Kind, Model, Role, Subscript, Symbol, Tensor};

/// `at CONDITION { … }`.
#[derive(Clone, Debug)]
pub struct Event {
    /// Its head has the condition's text as its name, and the indices that the condition leaves free.
    pub condition: Equation,
    /// Each vector or plain state that is set, with its new value.
    pub assignments: Vec<(Symbol, Equation)>,
    /// Whether it also happens where a run is continued.
    pub is_initial: bool,
}

impl Event {
    /// One that sets a variable at the start of each run.
    pub fn initial(target: Symbol, line: Equation) -> Self {
        let span = line.head.span;
        let holds = Form::Function(Function::Less, vec![Expr::integer(0, span), Expr::integer(1, span)]);
        let head = Head { name: format!("the start of {}", line.head.name), span, indices: Vec::new() };
        let condition = Equation { head, value: Expr::new(holds, Kind::Condition, span) };
        Self { condition, assignments: vec![(target, line)], is_initial: true }
    }

    pub fn lines(&self) -> impl Iterator<Item = &Equation> {
        self.assignments.iter().map(|own| &own.1).chain([&self.condition])
    }
}

impl Model {
    /// Each assignment to a vector or a state, with the number of its event.
    pub fn assignments_to(&self, target: Symbol) -> impl Iterator<Item = (usize, &Equation)> {
        let all = self.events.iter().enumerate().flat_map(|(at, own)| own.assignments.iter().map(move |own| (at, own)));
        all.filter(move |own| own.1.0 == target).map(|(at, own)| (at, &own.1))
    }

    /// Adds the masks as the last tensors. Gives the number of the first.
    fn add_masks(&mut self, constant: bool) -> usize {
        for (number, event) in self.events.clone().into_iter().enumerate() {
            let head = Head { name: self.free_name(&format!("event{}", number + 1)), ..event.condition.head };
            self.tensors.push(Tensor { constant, ..Tensor::plain(head) });
        }
        self.tensors.len() - self.events.len()
    }

    /// A vector or a plain state after the event whose mask is on. The masks begin at the given tensor.
    fn after(&self, target: Symbol, indices: &[usize], masks: usize) -> Expr {
        self.assignments_to(target).fold(Self::at(target, indices, self.head(target).span), |old, (event, line)| {
            let span = line.value.span;
            let mask = Self::at(Symbol::Tensor(masks + event), &self.events[event].condition.head.indices, span);
            let is_on =
                Expr::new(Form::Function(Function::Less, vec![Expr::integer(0, span), mask]), Kind::Condition, span);
            let [is_on, new] = [&is_on, &line.value].map(|own| own.relabelled(&line.head.indices, indices));
            let kind = old.kind;
            Expr::new(Form::If([is_on, new, old].into()), kind, span)
        })
    }

    /// What is stored of a state after the event.
    fn jump_of(&self, tensor: usize, masks: usize) -> Equation {
        let head = self.stored_head(tensor, &self.tensors[tensor].head);
        let Some(vectors) = self.vectors_of(tensor, &head) else {
            return Equation { value: self.after(Symbol::Tensor(tensor), &head.indices, masks), head };
        };
        let [mut left, right] = vectors.map(|(family, indices)| self.after(Symbol::Family(family), indices, masks));
        if let Some(levels) = &self.levels {
            left = Expr::new(Form::At(left.into(), Subscript::Index(levels.place)), Kind::Vector, head.span);
        }
        Equation { value: Expr::scalar(Form::Dot(left.into(), right.into()), head.span), head }
    }

    /// The model whose right-hand side is the state after an event. Its last states are the masks.
    pub fn of_jumps(&self) -> Self {
        let mut model = Self {
            events: self.events.clone(),
            premises: Vec::new(),
            origin: Some(self.clone().into()),
            ..self.with_outputs(&[])
        };
        let masks = model.add_masks(false);
        for tensor in model.tensors.iter().positions(|own| !own.constant).collect_vec() {
            let derivative = Some(model.jump_of(tensor, masks));
            let own = &mut model.tensors[tensor];
            (own.derivative, own.is_derived) = (derivative, own.overlap.is_some());
        }
        Self { events: Vec::new(), ..model }
    }

    /// The model of its jumps, with the change of each vector and plain state at an event as its rule.
    pub fn with_jumps_as_rule(&self) -> Self {
        let mut model = Self { events: self.events.clone(), ..self.of_jumps() };
        let (masks, targets) =
            (self.tensors.len(), self.events.iter().flat_map(|own| &own.assignments).unique_by(|own| own.0));
        let change = |(target, Equation { head, .. }): &(Symbol, Equation)| {
            let sides = vec![
                (false, model.after(*target, &head.indices, masks)),
                (true, Self::at(*target, &head.indices, head.span)),
            ];
            (*target, Equation { head: head.clone(), value: Expr::sum(sides) })
        };
        model.updates = targets.map(change).collect();
        Self { events: Vec::new(), ..model }
    }

    /// The model with the masks as its last constants. Its last outputs are the truth of each condition, and then
    /// each state after an event.
    pub fn with_jumps_as_outputs(&self) -> Self {
        let mut model = Self { origin: Some(self.clone().into()), ..self.clone() };
        let masks = model.add_masks(true);
        let truth = |(Event { condition: Equation { head, value }, .. }, number): (&Event, usize)| {
            let parts = [value.clone(), Expr::integer(1, head.span), Expr::integer(0, head.span)];
            (
                format!("condition{number}"),
                Equation { head: head.clone(), value: Expr::scalar(Form::If(parts.into()), head.span) },
            )
        };
        let states = self.tensors.iter().positions(|own| !own.constant);
        let jumps = states.map(|own| (format!("{}_after", self.tensors[own].head.name), model.jump_of(own, masks)));
        for (stem, Equation { head, value }) in self.events.iter().zip(1..).map(truth).chain(jumps).collect_vec() {
            let head = Head { name: model.free_name(&stem), ..head };
            model.definitions.push(Definition { head, role: Role::Output, is_derived: true, value });
        }
        Self { events: Vec::new(), ..model }
    }
}
