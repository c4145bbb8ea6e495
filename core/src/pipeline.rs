//! The stages from the tensor graph to the program, in order.

use itertools::Itertools;
use macrodyn_program::{Layout, Program, Tapes};

use crate::{
    derive,
    language::{
        Diagnostic, Errors, Source,
        check::{self, Settings},
        tree::Model,
    },
    limits,
    lower::{System, too_large},
    schedule::{
        self,
        adjoint::{self, Gradient},
        assemble::{assemble, input_slots},
        block::Block,
        switches, tape,
    },
    tensor::{Graph, Leaf, Node, NodeId, reduce::reduce},
};

/// How to compile.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether to make the site-symmetric form.
    pub site_symmetric: bool,
    /// A routine of up to about this many operations is unrolled.
    pub unroll_limit: usize,
    /// The parameters that the transposed routines give slopes by. With none, there are no such routines.
    pub controls: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { site_symmetric: false, unroll_limit: 3000, controls: Vec::new() }
    }
}

/// A program, and the blocks that a back end must supply for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Compiled {
    /// The steps and the layout.
    pub program: Program,
    /// The blocks, by their numbers.
    pub blocks: Vec<Block>,
}

/// For each routine, the tensors whose stored components make up its result.
#[derive(Clone, Default)]
pub struct Roots {
    /// In the order of the layout.
    pub inits: Vec<Vec<NodeId>>,
    pub watched: Vec<Vec<NodeId>>,
    pub rhs: Vec<NodeId>,
    pub outputs: Vec<NodeId>,
    pub stop: Vec<NodeId>,
    pub switches: Vec<NodeId>,
    pub branches: Vec<NodeId>,
    /// How many of the last of `branches` are [`switches::pulses`].
    pub pulses: usize,
    pub branch_rates: Vec<NodeId>,
    pub objective: Vec<NodeId>,
    pub tangent: Vec<NodeId>,
    /// In the order of [`macrodyn_program::Adjoint::routines`].
    pub transposed: Vec<Vec<NodeId>>,
}

impl Roots {
    pub fn lists(&mut self) -> impl Iterator<Item = &mut Vec<NodeId>> {
        self.inits.iter_mut().chain(&mut self.watched).chain(&mut self.transposed).chain([
            &mut self.rhs,
            &mut self.outputs,
            &mut self.stop,
            &mut self.switches,
            &mut self.branches,
            &mut self.branch_rates,
            &mut self.objective,
            &mut self.tangent,
        ])
    }
}

/// Parses and checks a model, and derives the equations that it leaves to its rule.
pub fn check(root: Source, settings: &Settings) -> Result<Model, Errors> {
    let mut model = check::check(root, settings, crate::average::KINDS.to_vec())?;
    derive::complete(&mut model);
    model.doubt_claims();
    Ok(model)
}

/// Compiles a lowered model.
pub fn compile(system: &System, options: &Options) -> Result<Compiled, Errors> {
    system.require_equations()?;
    compile_routines(system, options)
}

/// Compiles a model that need not have equations of motion.
pub(crate) fn compile_routines(system: &System, options: &Options) -> Result<Compiled, Errors> {
    system.require_form(options)?;
    stages(system, options).map_err(|error| Errors::new(vec![error], &system.model.sources))
}

/// The routines in double-double arithmetic, if the model is small. It must compile with these options.
pub fn tapes(system: &System, options: &Options) -> Option<Tapes> {
    let layout = system.layout(options.site_symmetric).ok()?;
    let (graph, roots, locks) = routines(system, &layout);
    tape::record(&graph, &roots, &layout, &input_slots(system, &graph, &layout, &locks).0)
}

/// The graph of all that a run evaluates, and the leaves of its locks.
fn routines(system: &System, layout: &Layout) -> (Graph, Roots, Vec<NodeId>) {
    let (mut graph, mut roots) = if layout.site_symmetric {
        reduce(&system.graph, &system.roots(), true)
    } else {
        (system.graph.clone(), system.roots())
    };
    roots.switches = switches::in_time(&mut graph, &[&roots.rhs[..], &roots.stop].concat());
    roots.stop.extend(switches::of_condition(&mut graph, &roots.stop));
    let locks = switches::lock(&mut graph, &mut roots, layout);
    let pulses = switches::pulses(&mut graph, &roots.rhs);
    roots.pulses = pulses.len();
    roots.branches.extend(pulses);
    roots.tangent = linearise(&mut graph, &roots.rhs);
    (graph, roots, locks)
}

fn stages(system: &System, options: &Options) -> Result<Compiled, Diagnostic> {
    let layout = system.layout(options.site_symmetric)?;
    let init_order = init_order(system)?;
    let (mut graph, mut roots, locks) = routines(system, &layout);
    let controls = controls(system, options)?;
    let gradients: Vec<_>;
    (gradients, roots.transposed) = transpose(system, &mut graph, &roots, &controls).into_iter().unzip();
    let all = roots.lists().flatten().map(|root| *root).collect_vec();
    let ordered = schedule::order(&mut graph, &all);
    roots.lists().flatten().for_each(|root| *root = ordered.exact(&mut graph, *root));
    if graph.exhausted() {
        return Err(too_large(None));
    }
    let work = roots.lists().map(|list| schedule::work(&graph, list)).fold(0.0, f64::max);
    if work > limits::WORK {
        return Err(too_costly(format!(
            "one evaluation takes {work:.0e} operations, and the limit is {:.0e}",
            limits::WORK
        )));
    }
    let mut compiled = assemble(system, (&graph, &roots, &locks), layout, &init_order, &gradients, options);
    compiled.program.adjoint.controls = controls;
    if compiled.program.workspace > limits::WORKSPACE {
        return Err(too_costly(format!(
            "the model needs more than the limit of {} numbers in memory",
            limits::WORKSPACE
        )));
    }
    Ok(compiled)
}

fn too_costly(reason: String) -> Diagnostic {
    Diagnostic::new(None, format!("at these sizes, {reason}")).help("lower the sizes, or use the site-symmetric form")
}

impl System<'_> {
    /// Checks that the model has the form that is asked for.
    pub fn require_form(&self, options: &Options) -> Result<(), Errors> {
        if options.site_symmetric { self.require_site_symmetry() } else { Ok(()) }
    }

    /// Checks that every state has an equation of motion.
    pub fn require_equations(&self) -> Result<(), Errors> {
        let model = self.model;
        let states = model.tensors.iter().filter(|tensor| !tensor.constant).collect_vec();
        let missing = states.iter().filter(|state| state.derivative.is_none()).map(|state| {
            let error =
                Diagnostic::new(state.head.span, format!("the state `{}` has no equation of motion", state.head.name));
            let how = if state.overlap.is_some() { "one of its vectors" } else { "it" };
            error.help(format!("write `d {} = …;`, or give {how} an `update`", model.show(&state.head)))
        });
        let mut errors = missing.collect_vec();
        if states.is_empty() {
            errors.push(Diagnostic::new(None, "the model has no `state`, so there is nothing to integrate"));
        }
        if errors.is_empty() { Ok(()) } else { Err(Errors::new(errors, &model.sources)) }
    }

    pub(crate) fn roots(&self) -> Roots {
        Roots {
            inits: self.tensor_order().into_iter().map(|tensor| vec![self.inits[tensor]]).collect(),
            rhs: self.derivatives.iter().flatten().copied().collect(),
            outputs: self.outputs.iter().map(|output| output.1).collect(),
            stop: self.stop.into_iter().collect(),
            objective: self.objective.into_iter().collect(),
            watched: self.watched.iter().map(|watched| vec![watched.1]).collect(),
            ..Roots::default()
        }
    }
}

/// The model's tensors, each after those that its `init` reads.
fn init_order(system: &System) -> Result<Vec<usize>, Diagnostic> {
    let read = |&init: &NodeId| {
        let tensor = |node| match system.graph.node(node) {
            Node::Leaf(Leaf::State(tensor) | Leaf::Constant(tensor)) => Some(*tensor),
            _ => None,
        };
        system.graph.reachable(&[init]).into_iter().filter_map(tensor).collect_vec()
    };
    let reads = system.inits.iter().map(read).collect_vec();
    let (mut order, mut done, mut entered) = (Vec::new(), vec![false; reads.len()], vec![false; reads.len()]);
    for first in 0..reads.len() {
        let mut path = Vec::from_iter((!done[first]).then(|| (first, reads[first].iter())));
        while let Some(&mut (tensor, ref mut needs)) = path.last_mut() {
            entered[tensor] = true;
            match needs.find(|&&needed| !done[needed]) {
                Some(&needed) if entered[needed] => {
                    let head = &system.model.tensors[tensor].init.as_ref().expect("it reads a tensor").head;
                    let message = format!("the starting value of `{}` depends on itself", head.name);
                    return Err(Diagnostic::new(head.span, message));
                }
                Some(&needed) => path.push((needed, reads[needed].iter())),
                None => {
                    done[tensor] = true;
                    order.push(tensor);
                    path.pop();
                }
            }
        }
    }
    Ok(order)
}

fn linearise(graph: &mut Graph, roots: &[NodeId]) -> Vec<NodeId> {
    let mut derivative = graph.linearisation(roots);
    let tangent = |&root: &NodeId| {
        let tangent = derivative.of(graph, &graph.whole(root).into());
        graph.view(&tangent, &graph.formals(root), graph.tensor(root).symmetry.clone())
    };
    roots.iter().map(tangent).collect()
}

/// The numbers of the parameters that are to be controlled.
fn controls(system: &System, options: &Options) -> Result<Vec<usize>, Diagnostic> {
    let names = || system.model.parameters.iter().map(|parameter| parameter.head.name.as_str());
    let number = |name: &String| {
        names().position(|known| known == name).ok_or_else(|| {
            let error =
                Diagnostic::new(None, format!("the model has no parameter `{}` to control", name.escape_debug()));
            error.help(format!("its parameters are {}", names().join(", "))).suggest(name, names())
        })
    };
    options.controls.iter().map(number).collect()
}

/// The gradient of each of [`macrodyn_program::Adjoint::routines`], with its roots.
fn transpose(system: &System, graph: &mut Graph, roots: &Roots, controls: &[usize]) -> Vec<(Gradient, Vec<NodeId>)> {
    if controls.is_empty() {
        return Vec::new();
    }
    let moves_start = system.parameters_read(&system.inits).iter().any(|parameter| controls.contains(parameter));
    let wanted = |leaf| match leaf {
        Leaf::State(_) => true,
        Leaf::Constant(_) => moves_start,
        Leaf::Parameter(parameter) => controls.contains(&parameter),
        _ => false,
    };
    let mut gradients = vec![adjoint::gradient(graph, &roots.rhs, wanted, false)];
    for list in [&roots.objective, &roots.stop, &roots.switches, &roots.branches] {
        gradients.push(adjoint::gradient(graph, list, |leaf| leaf == Leaf::Time || wanted(leaf), true));
    }
    let inits = roots.inits.iter().filter(|_| moves_start);
    gradients.extend(inits.map(|list| adjoint::gradient(graph, list, wanted, true)));
    gradients
}
