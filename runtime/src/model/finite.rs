//! What a model needs at finite N: the programs of its rule and of its spread.

use std::sync::{Arc, LazyLock};

use macrodyn_core::{self as compiler, CompiledNoise, CompiledRule, Equation, Options, tree::Symbol};
use macrodyn_solver::{self as solver, BandPrograms, DerivedNoise, LazyBand, RulePrograms, limits};

use crate::{error::Error, jit};

/// Series can afford all digits, which the differences in a covariance use up.
const SERIES_TOLERANCE: f64 = 1e-12;

/// A model's rule, or one that adds some measured values to their states.
pub(crate) fn rule_programs(
    model: &compiler::Model,
    measured: Option<&[(Symbol, Equation)]>,
) -> Result<RulePrograms, Error> {
    let CompiledRule { programs: [steps, law], rule } = compiler::compile_rule(model, measured)?;
    Ok(RulePrograms {
        systems: [jit::system(steps.0)?, jit::system(law.0)?],
        tapes: [steps.1, law.1].map(|own| own.map(Arc::new)),
        rule,
    })
}

/// Refuses a rule in which a noise stands for a fast variable. It has that one's variance, but not its memory.
pub(crate) fn require_white_noise(model: &compiler::Model) -> Result<(), Error> {
    model.noises.iter().find(|own| own.is_derived).map_or(Ok(()), |_| {
        Err(Error::Setting(format!(
            "the fluctuation of `{}` lasts for several steps, so the noise of one step does not give the spread; simulate by overlaps or vectors",
            model.fast.join("` or `")
        )))
    })
}

pub(crate) fn band_programs(model: &compiler::Model) -> Result<BandPrograms, Error> {
    if !model.has_updates() {
        return Err(Error::Setting(
            "the spread between runs at finite N comes from a rule, and the model has no `update`".to_owned(),
        ));
    }
    require_white_noise(model)?;
    let states = model.tensors.iter().enumerate().filter(|own| !own.1.constant);
    let count = |(number, own): (usize, &compiler::tree::Tensor)| {
        model.shape(&model.stored_head(number, &own.head)).into_iter().map(|own| own as f64).product::<f64>()
            / if own.symmetric { 2.0 } else { 1.0 }
    };
    if states.map(count).sum::<f64>() > limits::BAND_EQUATIONS as f64 {
        return Err(Error::Setting(format!(
            "the spread between runs is limited to about {} equations of the full form; `simulate` gives it for more",
            limits::BAND_EQUATIONS
        )));
    }
    let (model, options) =
        (compiler::Model { stop: None, goal: Default::default(), ..model.clone() }, Options::default());
    let noise = |CompiledNoise { compiled, blocks, has_quadrature }| {
        let tolerance = if has_quadrature { limits::RTOL } else { SERIES_TOLERANCE };
        Ok::<_, Error>(DerivedNoise { system: jit::system(compiled)?, blocks, tolerance })
    };
    Ok(BandPrograms {
        start: jit::system(compiler::compile_start(&model, &options)?)?,
        sensitivities: jit::system(compiler::compile(&compiler::lower(&model.with_sensitivities())?, &options)?)?,
        rule: rule_programs(&model, None)?,
        noise: compiler::compile_noise(&model).map(noise).transpose()?,
    })
}

/// Those programs, once a run needs them.
pub(crate) fn lazy_band(model: compiler::Model) -> Arc<LazyBand> {
    Arc::new(LazyLock::new(Box::new(move || {
        band_programs(&model).map_err(|error| solver::Error::Setting(error.message()))
    })))
}
