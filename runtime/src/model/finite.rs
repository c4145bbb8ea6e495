//! What a model needs at finite N: the setting itself, and the programs of its rule and of its spread.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use macrodyn_core::{self as compiler, CompiledNoise, CompiledRule, Equation, Options, tree::Symbol};
use macrodyn_solver::{self as solver, BandPrograms, DerivedNoise, LazyBand, RulePrograms, limits};

use super::builder::ModelBuilder;
use crate::{error::Error, io::cell::finite_number, jit};

/// The name of the setting. No model can have it.
pub(crate) const DIMENSION: &str = "N";
/// Series can afford all digits, which the differences in a covariance use up.
const SERIES_TOLERANCE: f64 = 1e-12;

impl ModelBuilder {
    /// The input dimension, if it is set.
    #[doc(hidden)]
    pub fn dimension(&self) -> Result<Option<usize>, Error> {
        let refuse = |why: &str| Err(Error::Setting(format!("the input dimension `N` cannot be read: {why}")));
        let values =
            self.assignments.iter().filter_map(|own| own.split_once('=')).filter(|own| own.0.trim() == DIMENSION);
        match values.map(|own| (own.1, finite_number(own.1))).collect_vec()[..] {
            [] => Ok(None),
            [(_, Some(value))] if value.fract() == 0.0 && (1.0..=limits::MOST_DIMENSION as f64).contains(&value) => {
                Ok(Some(value as usize))
            }
            [(text, None)] if text.contains(',') => refuse("decimals take a point, and thousands no separator"),
            [_] => refuse("it must be a whole number from 1 up to 1e15"),
            _ => refuse("it is set twice"),
        }
    }

    pub(crate) fn refuse_dimension(&self) -> Result<(), Error> {
        let refusal =
            || Error::Setting("this is for all large N, so it takes none; `run` and `simulate` do".to_owned());
        self.dimension()?.map_or(Ok(()), |_| Err(refusal()))
    }
}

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

pub(crate) fn band_programs(model: &compiler::Model) -> Result<BandPrograms, Error> {
    if !model.has_updates() {
        return Err(Error::Setting(
            "the spread between runs at finite N comes from a rule, and the model has no `update`".to_owned(),
        ));
    }
    let states = model.tensors.iter().enumerate().filter(|own| !own.1.constant);
    let count = |(number, own): (usize, &compiler::tree::Tensor)| {
        model.shape(&model.stored_head(number, &own.head)).into_iter().map(|own| own as f64).product::<f64>()
            / if own.symmetric { 2.0 } else { 1.0 }
    };
    if states.map(count).sum::<f64>() > limits::BAND_EQUATIONS as f64 {
        return Err(Error::Setting(format!(
            "the spread between runs is limited to about {} equations of the full form; leave N out, or use `simulate`",
            limits::BAND_EQUATIONS
        )));
    }
    let (model, options) = (compiler::Model { stop: None, objective: None, ..model.clone() }, Options::default());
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
