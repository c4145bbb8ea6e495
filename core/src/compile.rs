//! The stages from the tensor graph to the program, in order.

use itertools::Itertools;
use macrodyn_program::{Draw, Init, Layout, LinearSystem, Program, Routine, Watched};

use crate::{
    Block, Diagnostic, Errors, System,
    graph::{Depends, Graph, Leaf, Node, NodeId},
    limits,
    lower::too_large,
    reduce::reduce,
    schedule::{self, PREPARE, Pending, Scheduler},
    switches,
    tree::Symbol,
};

/// How to compile.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether to make the site-symmetric form.
    pub site_symmetric: bool,
    /// A routine of up to about this many operations is unrolled.
    pub unroll_limit: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { site_symmetric: false, unroll_limit: 3000 }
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
    pub tangent: Vec<NodeId>,
}

impl Roots {
    pub fn lists(&mut self) -> impl Iterator<Item = &mut Vec<NodeId>> {
        self.inits.iter_mut().chain(&mut self.watched).chain([
            &mut self.rhs,
            &mut self.outputs,
            &mut self.stop,
            &mut self.switches,
            &mut self.tangent,
        ])
    }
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

fn stages(system: &System, options: &Options) -> Result<Compiled, Diagnostic> {
    let layout = system.layout(options.site_symmetric)?;
    let init_order = init_order(system)?;
    let (mut graph, mut roots) = if options.site_symmetric {
        reduce(&system.graph, &system.roots(), true)
    } else {
        (system.graph.clone(), system.roots())
    };

    roots.switches = switches::in_time(&mut graph, &[&roots.rhs[..], &roots.stop].concat());
    roots.stop.extend(switches::of_condition(&mut graph, &roots.stop));
    roots.tangent = linearise(&mut graph, &roots.rhs);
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
    let compiled = assemble(system, &graph, &roots, layout, &init_order, options);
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
    let (mut order, mut done) = (Vec::new(), vec![false; reads.len()]);
    while let Some(mut next) = done.iter().position(|done| !done) {
        let mut path = vec![next];
        while let Some(&needed) = reads[next].iter().find(|&&tensor| !done[tensor]) {
            if path.contains(&needed) {
                let head = &system.model.tensors[next].init.as_ref().expect("it reads a tensor").head;
                return Err(Diagnostic::new(
                    head.span,
                    format!("the starting value of `{}` depends on itself", head.name),
                ));
            }
            path.push(needed);
            next = needed;
        }
        done[next] = true;
        order.push(next);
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

fn assemble(
    system: &System,
    graph: &Graph,
    roots: &Roots,
    layout: Layout,
    init_order: &[usize],
    options: &Options,
) -> Compiled {
    let mut scheduler = Scheduler::new(graph, &layout, options.unroll_limit);
    let direction = scheduler.allocate(layout.state_len());
    for (leaf, tensor) in system.stored(&layout) {
        scheduler.inputs.insert(leaf, tensor.offset);
        if let Leaf::State(state) = leaf {
            scheduler.inputs.insert(Leaf::Direction(state), direction + tensor.offset);
        }
    }
    let (tensor_order, tensors) = (system.tensor_order(), layout.tensors().collect_vec());
    let mut inits = Vec::new();
    for &number in init_order {
        let tensor = tensor_order.iter().position(|&other| other == number).expect("every tensor is laid out");
        let drawn = system.graph.reachable_with(&[system.inits[number]], Depends::DRAWS).into_iter();
        let draws = drawn.filter_map(|node| match *system.graph.node(node) {
            Node::Leaf(leaf @ Leaf::Draw { distribution, .. }) => {
                let target = scheduler.allocate(tensors[tensor].stored_len());
                scheduler.inputs.insert(leaf, target);
                Some(Draw { distribution, target })
            }
            _ => None,
        });
        let draws = draws.collect();
        inits.push((
            tensor,
            draws,
            system.parameters_read(&[system.inits[number]]),
            scheduler.init(&roots.inits[tensor]),
        ));
    }
    let [rhs, outputs, stop, switches] =
        [&roots.rhs, &roots.outputs, &roots.stop, &roots.switches].map(|list| scheduler.routine(list));
    let watched = roots.watched.iter().map(|list| scheduler.routine(list)).collect_vec();
    let (linearise, tangent) = scheduler.tangent(&roots.tangent);

    let (sections, blocks) = scheduler.finish();
    let routine = |Pending { section, result, len }| Routine { steps: sections[section].clone(), result, len };
    let systems = scheduler.systems.into_iter().map(|system| LinearSystem {
        name: system.name,
        probe: system.probe,
        image: routine(system.image),
    });
    let watched = system.watched.iter().zip(watched).map(|(&(symbol, _), pending)| Watched {
        name: system.model.head(symbol).name.clone(),
        is_variance: matches!(symbol, Symbol::Noise(_)),
        routine: routine(pending),
    });
    let program = Program {
        is_timed: roots.rhs.iter().any(|&root| graph.depends(root).contains(Depends::TIME)),
        watched: watched.collect(),
        workspace: scheduler.workspace,
        work: schedule::work(graph, &roots.rhs) as usize,
        inits: inits
            .into_iter()
            .map(|(tensor, draws, parameters, pending)| Init { tensor, draws, parameters, routine: routine(pending) })
            .collect(),
        prepare: sections[PREPARE].clone(),
        rhs: routine(rhs),
        outputs: routine(outputs),
        stop: routine(stop),
        switches: routine(switches),
        linearise: sections[linearise].clone(),
        direction,
        tangent: routine(tangent),
        systems: systems.collect(),
        layout,
    };
    Compiled { program, blocks }
}
