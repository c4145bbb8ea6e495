//! The routines of a graph, scheduled into one program.

use std::collections::HashMap;

use itertools::Itertools;
use macrodyn_program::{
    Adjoint, Draw, Event, Function, Init, Layout, LinearSystem, Program, Routine, Transposed, Watched,
};

use super::{
    Compiled, Options, PREPARE, Pending, Scheduler, exchange::exchanges, layout::stored, routines::Routines, spectra,
};
use crate::{
    language::Diagnostic,
    limits,
    lower::System,
    schedule,
    tensor::{Depends, Graph, Leaf, Node, NodeId, Operation},
};

/// The first slot of each input that is a tensor, a rate or a lock, and the number of locks.
pub fn input_slots(system: &System, graph: &Graph, layout: &Layout, locks: &[NodeId]) -> (HashMap<Leaf, usize>, usize) {
    let direction = layout.direction_slot();
    let mut slots: HashMap<_, _> = (layout.time_slot()..direction).map(|at| (Leaf::Rate(at), direction + at)).collect();
    for (leaf, tensor) in stored(system, layout) {
        slots.insert(leaf, tensor.offset);
        if let Leaf::State(state) = leaf {
            slots.insert(Leaf::Direction(state), direction + tensor.offset);
        }
    }
    let mut count = 0;
    for (number, &lock) in locks.iter().enumerate() {
        slots.insert(Leaf::Lock(number), layout.lock_slot() + count);
        count += graph.dimensions(lock).iter().product::<usize>();
    }
    (slots, count)
}

pub fn assemble(
    system: &System,
    routines: Routines,
    layout: Layout,
    options: &Options,
) -> Result<Compiled, Diagnostic> {
    let Routines { graph, mut roots, locks, controls, gradients } = routines;
    let graph = &graph;
    let spectra = spectra::of(system.model)?;
    if let Some(&control) = spectra.iter().flat_map(|own| &own.break_parameters).find(|own| controls.contains(own)) {
        let message =
            format!("`{}` moves a break of the spectrum, so it cannot be controlled", layout.parameters[control].name);
        return Err(Diagnostic::new(None, message).help("control the eigenvalues, or `sweep` it"));
    }
    let work = roots.lists().map(|list| whole_work(graph, list)).fold(0.0, f64::max);
    if work > limits::WORK {
        return Err(too_costly(format!(
            "one evaluation takes {work:.0e} operations, and the limit is {:.0e}",
            limits::WORK
        )));
    }
    let mut scheduler = Scheduler::new(graph, &layout, options.unroll_limit);
    let (slots, locks) = input_slots(system, graph, &layout, &locks);
    scheduler.inputs = slots;
    scheduler.allocate(layout.direction_slot() + locks);
    let places: HashMap<_, _> = system.tensor_order().into_iter().zip(0..).collect();
    let tensors = layout.tensors().collect_vec();
    let (mut inits, sites) = (Vec::new(), layout.site_symmetric.then(|| system.sites()));
    for number in init_order(system)? {
        let tensor: usize = places[&number];
        let drawn = system.graph.reachable_with(&[system.inits[number]], Depends::DRAWS).into_iter();
        let draws = drawn.filter_map(|node| match *system.graph.node(node) {
            Node::Leaf(leaf @ Leaf::Draw { distribution, .. }) => {
                let target = scheduler.allocate(tensors[tensor].whole().stored_len());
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
            sites.as_ref().is_some_and(|sites| system.kron_across(system.inits[number], sites).is_some()),
            scheduler.init(&roots.inits[tensor]),
        ));
    }
    let [rhs, outputs, stop, switches, branches, branch_rates] =
        [&roots.rhs, &roots.outputs, &roots.stop, &roots.switches, &roots.branches, &roots.branch_rates]
            .map(|list| scheduler.routine(list));
    let watched = roots.watched.iter().map(|list| scheduler.routine(list)).collect_vec();
    let (linearise, tangent) = scheduler.tangent(&roots.tangent);
    let objective = scheduler.routine(&roots.objective);
    let transposed = gradients.iter().zip(&roots.transposed).map(|(gradient, list)| {
        let weights = scheduler.workspace;
        gradient.weights.iter().for_each(|&leaf| scheduler.place_input(leaf));
        (weights, gradient.slots(&layout, &stored(system, &layout)), scheduler.routine(list))
    });
    let transposed = transposed.collect_vec();

    let (sections, blocks) = scheduler.finish();
    let routine = |Pending { section, result, len }| Routine { steps: sections[section].clone(), result, len };
    let systems = scheduler.systems.into_iter().map(|system| LinearSystem {
        name: system.name,
        unknowns: system.unknowns,
        matrix: system.matrix,
        probe: system.probe,
        image: routine(system.image),
    });
    let watched =
        itertools::izip!(&system.watched, &roots.watched, watched).map(|((name, kind, _), nodes, pending)| Watched {
            name: name.clone(),
            kind: *kind,
            moves: nodes.iter().any(|&node| graph.depends(node).intersects(Depends::STATE | Depends::TIME)),
            routine: routine(pending),
        });
    let routines = transposed.into_iter().map(|(weights, slots, pending)| Transposed {
        weights,
        slots,
        routine: routine(pending),
    });
    let constraints = system.model.goal.constraints.iter().map(|own| own.0.clone()).collect();
    let program = Program {
        adjoint: Adjoint { controls, constraints, objective: routine(objective), routines: routines.collect() },
        is_timed: roots.rhs.iter().any(|&root| graph.depends(root).contains(Depends::TIME)),
        needs_real_overlaps: graph.reachable(&roots.rhs).into_iter().any(|node| {
            matches!(
                graph.node(node),
                Node::Apply(Operation::Function(Function::Rectified(_)) | Operation::Integral(_), _)
            )
        }),
        mean_squares: system.model.mean_squares(system.outputs.iter().map(|output| output.0)),
        watched: watched.collect(),
        has_stop: system.stop.is_some(),
        events: system
            .model
            .events
            .iter()
            .map(|own| Event { condition: own.condition.head.name.clone(), is_initial: own.is_initial })
            .collect(),
        spectra,
        workspace: scheduler.workspace,
        work: whole_work(graph, &roots.rhs) as usize,
        fixed_groups: graph.unrolled.iter().filter_map(|&size| layout.sizes.get(size)?.group).unique().collect(),
        inits: inits
            .into_iter()
            .map(|(tensor, draws, parameters, is_averaged, pending)| Init {
                tensor,
                draws,
                parameters,
                is_averaged,
                routine: routine(pending),
            })
            .collect(),
        prepare: sections[PREPARE].clone(),
        rhs: routine(rhs),
        outputs: routine(outputs),
        stop: routine(stop),
        switches: routine(switches),
        linearise: sections[linearise].clone(),
        locks,
        branches: routine(branches),
        pulses: roots
            .branches
            .iter()
            .rev()
            .take(roots.pulses)
            .map(|&root| graph.dimensions(root).iter().product::<usize>())
            .sum(),
        branch_rates: routine(branch_rates),
        exchanges: exchanges(system),
        tangent: routine(tangent),
        systems: systems.collect(),
        layout,
    };
    if program.workspace > limits::WORKSPACE {
        return Err(too_costly(format!(
            "the model needs more than the limit of {} numbers in memory",
            limits::WORKSPACE
        )));
    }
    Ok(Compiled { program, blocks, jumps: None })
}

fn whole_work(graph: &Graph, roots: &[NodeId]) -> f64 {
    schedule::work(graph, roots) + schedule::integrals::work(graph, &graph.reachable(roots))
}

fn too_costly(reason: String) -> Diagnostic {
    Diagnostic::new(None, format!("at these sizes, {reason}")).help("lower the sizes, or use the site-symmetric form")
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
