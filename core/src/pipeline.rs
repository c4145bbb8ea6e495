//! The stages, in order. Nothing else strings them together.

use macrodyn_program::{Rule, Tapes};

use crate::{
    average::units,
    claims, derive,
    emit::faults::explain,
    language::{
        Diagnostic, Errors, Source,
        check::{self, Settings},
        tree::{Equation, Model},
    },
    lower::{self, System},
    sample::{Tables, rule},
    schedule::{
        Compiled, Options,
        assemble::{assemble, input_slots},
        layout::layout,
        routines::Routines,
        tape,
    },
};
use crate::{sample::batches, schedule::spectra};
use macrodyn_integral::levels;
use macrodyn_program::Spectra;

/// From text to the checked tree, with the equations that the model leaves to its rule.
pub fn check(root: Source, settings: &Settings) -> Result<Model, Errors> {
    let mut model = check::check(root, settings, units::kinds())?;
    derive::complete(&mut model);
    if claims::restore_meanings(&mut model) {
        model.underived.clear();
        derive::complete(&mut model);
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
    schedule(system, options)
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
    schedule(&lower(&model.without_equations())?, options)
}

/// From the tree to programs whose outputs are the coefficients of one step at finite N and the law of its inputs, and what
/// those mean.
pub fn compile_rule(model: &Model) -> Result<([Compiled; 2], Rule), Errors> {
    let model = &batches::written_out(model).map_err(|error| Errors::new(vec![error], &model.sources))?;
    let (targets, steps) = rule::steps(model)?;
    let tables = tables(model, &[steps, rule::laws(model).1].concat())?;
    let [steps, law] = [0..targets.len(), targets.len()..tables.tables.len()].map(|range| {
        let mut own = tables.clone();
        own.tables = tables.tables[range].to_vec();
        schedule(&own.system(), &Options::default())
    });
    let steps = steps?;
    let rule = rule::meaning(&tables, &targets, &steps.program.layout)?;
    Ok(([steps, law?], rule))
}
