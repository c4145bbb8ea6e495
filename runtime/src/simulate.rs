//! From a model's text to a simulation of its rule.

use macrodyn_core::{self as compiler, Diagnostic, Errors, Options};
use macrodyn_solver::{self as solver, Simulation};

use crate::{
    error::Error,
    jit,
    model::{builder::ModelBuilder, compiled::Model},
};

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
        let checked = self.checked()?;
        let full = compiler::compile_start(&checked, &Options::default())?;
        let (steps, rule) = compiler::compile_rule(&checked)?;
        let symmetric =
            self.options.site_symmetric.then(|| compiler::compile_start(&checked, &self.options)).transpose()?;
        let load = |mut start: compiler::Compiled| {
            let parameters = start.program.layout.parameters.iter_mut().zip(&steps.program.layout.parameters);
            parameters.for_each(|(of_start, of_rule)| of_start.read_during_run |= of_rule.read_during_run);
            self.model_of(&checked, start)
        };
        let (mut model, symmetric) = (load(full)?, symmetric.map(load).transpose()?.map(|model| model.problem));
        let simulation = solver::simulation(model.problem(), symmetric, jit::system(steps)?, rule);
        // A start that cannot be made is told when the simulation is run.
        let agreement = self.agreement(&checked, simulation.start().ok().as_ref().map(|start| &start.0));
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
