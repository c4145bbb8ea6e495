//! From a model's text to a simulation of its rule.

use macrodyn_core::{self as compiler, Diagnostic, Errors, Options};
use macrodyn_solver::{self as solver, Simulation};

use crate::{
    error::Error,
    jit,
    model::{builder::ModelBuilder, compiled::Model},
};

/// What a simulation runs, with a level of the spectrum for each of so many directions.
fn programs(model: &compiler::Model, directions: Option<usize>) -> Result<solver::Programs, Error> {
    let mut model = model.clone();
    if let Some((levels, count)) = model.levels.as_mut().zip(directions) {
        (levels.are_directions, model.sizes[levels.size].value) = (true, count);
    }
    let ([steps, law], rule) = compiler::compile_rule(&model)?;
    let start = jit::system(compiler::compile_start(&model, &Options::default())?)?;
    Ok(solver::Programs { start, steps: jit::system(steps)?, law: jit::system(law)?, rule })
}

impl ModelBuilder {
    /// Compiles the rule itself, to be run on real weight vectors. It needs no limit and no closed form.
    ///
    /// A model is refused if one of its `d` lines differs from what the rule gives.
    pub fn simulation<'a>(&self) -> Result<Simulation<'a>, Error> {
        Ok(self.simulation_and_model()?.0)
    }

    /// A simulation, and the model of its start and its outputs, which has no equations.
    #[doc(hidden)]
    pub fn simulation_and_model<'a>(&self) -> Result<(Simulation<'a>, Model), Error> {
        let (checked, builder) = self.resolved()?;
        let sizes = checked
            .symbols_read(checked.batch_sizes().collect())
            .map(|symbol| &checked.head(symbol).name)
            .collect::<Vec<_>>();
        if let Some(name) = self.names_scheduled().into_iter().find(|name| sizes.iter().any(|own| own == name)) {
            return Err(Error::Setting(format!(
                "in a simulation, `{name}` cannot follow a schedule, since the size of a batch reads it"
            )));
        }
        let full = compiler::compile_start(&checked, &Options::default())?;
        let programs = programs(&checked, checked.levels.as_ref().map(|_| 2))?;
        let read = [&programs.steps, &programs.law].map(|own| own.layout().parameters.clone());
        let symmetric =
            self.options.site_symmetric.then(|| compiler::compile_start(&checked, &self.options)).transpose()?;
        let load = |mut start: compiler::Compiled| {
            for (number, parameter) in start.program.layout.parameters.iter_mut().enumerate() {
                parameter.read_during_run |= read.iter().any(|own| own[number].read_during_run);
            }
            builder.model_of(&checked, start)
        };
        let (mut model, symmetric) = (load(full)?, symmetric.map(load).transpose()?.map(|model| model.problem));
        let with_levels = checked.levels.is_some().then(|| checked.clone());
        let simulation = solver::simulation(model.problem(), symmetric, move |dimension| match &with_levels {
            Some(model) => {
                self::programs(model, Some(dimension)).map_err(|error| solver::Error::Setting(error.message()))
            }
            None => Ok(programs.clone()),
        });
        // A start that cannot be made is told when the simulation is run.
        let agreement = self.agreement(
            &checked,
            simulation.start().ok().as_ref().filter(|_| checked.levels.is_none()).map(|start| &start.0),
        );
        if !agreement.differences.is_empty() {
            let refusal = |(_, difference): (String, Diagnostic)| {
                let advice =
                    "a simulation runs the rule alone: put the difference in an `update`, or leave the line out";
                let help = format!("{}\n{advice}", difference.help.as_deref().unwrap_or_default());
                difference.help(help)
            };
            return Err(Errors::new(agreement.differences.into_iter().map(refusal).collect(), &checked.sources).into());
        }
        model.code.warnings.extend(agreement.doubts);
        Ok((simulation, model))
    }
}
