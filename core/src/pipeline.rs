//! The stages, in order. Nothing else strings them together.

use macrodyn_integral::levels;
use macrodyn_program::{Rule, Spectra, Tape, Tapes};

use crate::{
    average::units,
    claims, derive,
    emit::faults::explain,
    language::{
        Diagnostic, Errors, Source,
        check::{self, Purpose, Settings},
        tree::{Equation, Model, Symbol},
    },
    limits,
    lower::{self, System},
    sample::{Tables, batches, estimates, rule},
    schedule::{
        Compiled, Options,
        assemble::{assemble, input_slots},
        integrals,
        layout::layout,
        routines::Routines,
        spectra, tape,
    },
};

/// From text to the checked tree, with the equations that the model leaves to its rule.
pub fn check(root: Source, settings: &Settings) -> Result<Model, Errors> {
    let mut model = check::check(root, settings, units::kinds())?;
    let refusal = match derive::without_fast_variables(&model) {
        Some(Ok(limit)) => {
            model = if settings.purpose == Purpose::Simulate { limit.literal } else { limit.reduced };
            None
        }
        other => other.and_then(Result::err),
    };
    derive::keep_needed_overlaps(&mut model);
    derive::complete(&mut model);
    if claims::restore_meanings(&mut model) {
        model.underived.clear();
        derive::complete(&mut model);
    }
    if let Some(cause) = refusal.filter(|_| !model.underived.is_empty()) {
        model.underived = vec![cause];
    }
    claims::doubt_claims(&mut model);
    Ok(model)
}

/// Gives a model that is to run the levels that its spectrum needs. `schedule` has the value at a time of each parameter that
/// follows one, and `lists` the eigenvalues of each listed spectrum.
pub fn resolve(
    model: &mut Model,
    schedule: &dyn Fn(&str, f64) -> Option<f64>,
    lists: Vec<&[f64]>,
) -> Result<(), Errors> {
    let count = |spectra: Spectra| {
        let parameters = |alpha| {
            model.parameters.iter().map(|own| schedule(&own.head.name, alpha).or(own.value.constant())).collect()
        };
        levels::count(&spectra, &levels::Settings { parameters: &parameters, lists })
            .map_err(|why| Diagnostic::new(None, why))
    };
    let count = spectra::of(model)
        .and_then(|own| own.map(count).transpose())
        .map_err(|error| Errors::new(vec![error], &model.sources))?;
    if let Some((count, levels)) = count.zip(model.levels.as_ref()) {
        model.sizes[levels.size].value = count;
    }
    Ok(())
}

/// From the tree to the tensor graph, with every average closed.
pub fn lower(model: &Model) -> Result<System<'_>, Errors> {
    model.require_derived()?;
    claims::require_claims(model)?;
    lower::lower(model).map_err(|faults| explain(model, faults))
}

/// From the graph to the program.
pub fn compile(system: &System, options: &Options) -> Result<Compiled, Errors> {
    check::require_equations(system.model)?;
    with_jumps(system, options)
}

/// The program of a system, with that of its events.
fn with_jumps(system: &System, options: &Options) -> Result<Compiled, Errors> {
    let mut compiled = schedule(system, options)?;
    if !system.model.events.is_empty() {
        let jumps = schedule(&lower(&system.model.of_jumps())?, options)?;
        let parameters = compiled.program.layout.parameters.iter_mut().zip(&jumps.program.layout.parameters);
        parameters.for_each(|(own, other)| own.read_during_run |= other.read_during_run);
        compiled.jumps = Some(jumps.into());
    }
    Ok(compiled)
}

/// The same for a system that need not have equations of motion.
fn schedule(system: &System, options: &Options) -> Result<Compiled, Errors> {
    if options.site_symmetric {
        check::require_site_symmetry(system.model)?;
    }
    let stages = || -> Result<_, Diagnostic> {
        let layout = layout(system, options.site_symmetric)?;
        let routines = Routines::new(system, &layout)?.controlled(system, &options.controls)?.ordered()?;
        assemble(system, routines, layout, options)
    };
    stages().map_err(|error| Errors::new(vec![error], &system.model.sources))
}

/// From the graph to routines in double-double arithmetic, if the model is small. It must compile with these options.
pub fn tapes(system: &System, options: &Options) -> Option<Tapes> {
    let layout = layout(system, options.site_symmetric).ok()?;
    let Routines { graph, roots, locks, .. } = Routines::new(system, &layout).ok()?;
    tape::record(&graph, &roots, &layout, &input_slots(system, &graph, &layout, &locks).0)
}

/// From the tree to some of its values at finite N.
pub fn tables(model: &Model, values: &[Equation]) -> Result<Tables, Errors> {
    Tables::new(model, values).map_err(|faults| explain(model, faults))
}

/// The same, with sizes that are large enough for no `kron` of a fixed component to vanish.
pub fn tables_for_all_sizes(model: &Model, values: &[Equation]) -> Result<Tables, Errors> {
    Tables::for_all_sizes(model, values).map_err(|faults| explain(model, faults))
}

/// From the tree to a program of the starting values and the outputs alone.
pub fn compile_start(model: &Model, options: &Options) -> Result<Compiled, Errors> {
    claims::require_claims(model)?;
    with_jumps(&lower(&model.without_equations())?, options)
}

/// A rule at finite N.
pub struct CompiledRule {
    /// The outputs of the first are the coefficients of one step, and those of the second the law of its inputs. Each may be a tape too.
    pub programs: [(Compiled, Option<Tape>); 2],
    /// What those outputs mean.
    pub rule: Rule,
}

/// From the tree to its rule, or to one that only adds some `measured` values to their states.
pub fn compile_rule(model: &Model, measured: Option<&[(Symbol, Equation)]>) -> Result<CompiledRule, Errors> {
    let updates = measured.unwrap_or(&model.updates).to_vec();
    let model = &batches::written_out(&Model { updates, ..model.clone() })
        .map_err(|error| Errors::new(vec![error], &model.sources))?;
    let (targets, steps) = if measured.is_some() { model.updates.iter().cloned().unzip() } else { rule::steps(model)? };
    let tables = tables(model, &[steps, rule::laws(model).1].concat())?;
    let [steps, law] = [0..targets.len(), targets.len()..tables.tables.len()].map(|range| {
        let mut own = tables.clone();
        own.tables = tables.tables[range].to_vec();
        let system = own.system();
        let compiled = schedule(&system, &Options::default())?;
        let (graph, layout) = (&system.graph, &compiled.program.layout);
        let tape = tape::for_lanes(graph, &system.roots().outputs, layout, &input_slots(&system, graph, layout, &[]).0);
        Ok::<_, Errors>((compiled, tape))
    });
    let steps = steps?;
    let rule = rule::meaning(&tables, &targets, &steps.0.program.layout)?;
    Ok(CompiledRule { programs: [steps, law?], rule })
}

/// The most fields in one function that a system averages, and about how many operations its numerical averages take.
fn numerical_cost(system: &System) -> (usize, f64) {
    let (graph, nodes) = (&system.graph, system.graph.reachable(&system.roots().outputs));
    (integrals::joint_fields(graph, &nodes), integrals::work(graph, &nodes))
}

/// Makes a state of each average in the outputs that would be slow or impossible at each row of each run. Gives
/// what a simulation measures for those.
pub fn estimate_outputs(model: &mut Model) -> Vec<(Symbol, Equation)> {
    let is_dear = |&output: &usize| {
        estimates::may_estimate(model, output)
            && !lower(&model.with_outputs(&[output])).is_ok_and(|own| numerical_cost(&own).0 <= limits::COMPUTED_FIELDS)
    };
    let dear: Vec<_> = (0..model.definitions.len()).filter(is_dear).collect();
    dear.into_iter().flat_map(|output| estimates::replace_averages(model, output)).collect()
}

/// The blocks of a rule's noise as the outputs of a program.
pub struct CompiledNoise {
    /// Its states are the model's.
    pub compiled: Compiled,
    /// For each output, the places of its two states among those.
    pub blocks: Vec<[usize; 2]>,
    /// Whether it has a function of several fields, whose quadrature cannot afford all digits.
    pub has_quadrature: bool,
}

/// From the tree to the covariance of a step, if that can be derived and its averages are accurate and quick.
pub fn compile_noise(model: &Model) -> Option<CompiledNoise> {
    let (model, blocks) = model.levels.is_none().then(|| derive::with_noise(model))?.ok()?;
    let model = model.with_outputs(&blocks.iter().map(|own| own.definition).collect::<Vec<_>>());
    let system = lower(&model).ok()?;
    let (fields, work) = numerical_cost(&system);
    let is_quick = fields <= limits::COMPUTED_FIELDS && work <= limits::NOISE_WORK;
    let compiled = is_quick.then(|| schedule(&system, &Options::default()).ok())??;
    let place = |tensor: usize| model.tensors[..tensor].iter().filter(|own| !own.constant).count();
    Some(CompiledNoise {
        compiled,
        blocks: blocks.iter().map(|own| own.states.map(place)).collect(),
        has_quadrature: fields > 0,
    })
}
