//! The runs of a simulation before their first step.

use std::sync::Arc;

use itertools::Itertools;
use macrodyn_program::LANES;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::{
    Programs, Simulation,
    diffusion::Diffusion,
    examples::{Chains, Examples},
    group::{Observer, Runs},
    learner::Learner,
    vectors,
};
use crate::{
    draw::stream,
    error::Error,
    example::{
        draws::Draws,
        frame::{Frame, Geometry, directions},
        moments::Sampler,
        wiring::{self, Wiring},
    },
    exec::{
        evaluator::Evaluator,
        setup::Setup,
        vector::packets::{Packet, runs_mut},
    },
    limits,
    results::{method::By, point::Point},
    start::Start,
};

/// The least that one example is charged, for its random numbers and its functions.
const LEAST_WORK: usize = 1000;

pub type Group = (Box<dyn Runs>, Observer);

pub struct Ensemble {
    pub groups: Vec<Group>,
    pub by: By,
    /// Why it is by vectors, if that was not asked for.
    pub note: Option<String>,
}

fn refuse<T>(why: String) -> Result<T, Error> {
    Err(Error::Setting(why))
}

fn require_room(numbers: f64) -> Result<(), Error> {
    match numbers <= limits::WEIGHTS as f64 {
        true => Ok(()),
        false => refuse(format!(
            "the runs would hold more than the limit of {} weights; lower N or the runs",
            limits::WEIGHTS
        )),
    }
}

impl Simulation<'_> {
    /// Refuses too many examples.
    fn require_time(&self, span: Option<f64>, each: usize) -> Result<(), Error> {
        let work = span.unwrap_or(1.0) * self.dimension as f64 * self.runs as f64 * each.max(LEAST_WORK) as f64;
        match work <= limits::SIMULATED_WORK {
            true => Ok(()),
            false => refuse(format!(
                "this would take {work:.0e} operations, and the limit is {:.0e}; lower N, the end or the runs, or simulate by diffusion",
                limits::SIMULATED_WORK
            )),
        }
    }

    pub(super) fn require_dimension(&self) -> Result<(), Error> {
        let least = self.problem.setup.layout.families.iter().sum::<usize>().max(1);
        match self.dimension {
            own if own < least => {
                refuse(format!("N must be at least {least}, to hold the model's vectors, but it is {own}"))
            }
            _ => Ok(()),
        }
    }

    /// Why the overlaps are no exact chain, if they are none.
    fn why_inexact(&self, start: &Point) -> Option<&'static str> {
        let (levels, _) = start.wholes.as_ref()?;
        let (shares, vectors) =
            (levels.grid.levels.iter().map(|own| own.width).collect_vec(), start.layout.families.iter().sum());
        match () {
            () if !levels.grid.is_exact => Some("the spectrum is not a few eigenspaces"),
            () if directions(&shares, self.dimension).iter().any(|&own| own < vectors) => {
                Some("at this N an eigenspace has fewer directions than there are vectors")
            }
            () => None,
        }
    }

    /// `span` is the time that is to be simulated, if that is known.
    pub(super) fn ensemble(&self, span: Option<f64>) -> Result<Ensemble, Error> {
        if !(1..=limits::MOST_RUNS).contains(&self.runs) {
            return refuse(format!("a simulation has from 1 to {} runs, not {}", limits::MOST_RUNS, self.runs));
        }
        self.require_dimension()?;
        let (setup, start) = (self.setup()?, self.start()?.0);
        if start.wholes.is_none() {
            vectors::with_overlaps(&start.layout, &start.stored)?;
        }
        let shares = Evaluator::<Point>::new(&setup)?.shares();
        let (by, note) = match (self.by, self.why_inexact(&start)) {
            (By::Overlaps, Some(why)) => {
                return refuse(format!(
                    "the overlaps are no exact chain, since {why}; simulate by vectors or diffusion"
                ));
            }
            (By::Auto, Some(why)) => (By::Vectors, Some(format!("this is simulated by vectors, since {why}"))),
            (By::Auto, None) => (By::Overlaps, None),
            (by, _) => (by, None),
        };
        if by == By::Vectors {
            return Ok(Ensemble { groups: self.by_vectors(span)?, by, note });
        }
        let programs = self.compiler.programs(None)?;
        let geometry = Geometry::new(&setup, &programs.rule, &shares, self.dimension);
        match require_room(geometry.len() as f64 * self.runs.next_multiple_of(LANES) as f64) {
            Err(_) if self.by == By::Auto => {
                let note = Some("this is simulated by vectors, since an example has so many inputs".to_owned());
                return Ok(Ensemble { groups: self.by_vectors(span)?, by: By::Vectors, note });
            }
            outcome => outcome?,
        }
        let equations = (by == By::Diffusion).then(|| self.compiler.equations()).transpose()?;
        if equations.is_none() {
            self.require_time(span, geometry.work())?;
        }
        let is_random = !setup.random_families().is_empty();
        // An eigenspace has a whole number of directions, and so much of each overlap.
        let counts = directions(&shares, self.dimension).into_iter().zip(&shares);
        let roundings = counts.map(|(count, share)| count as f64 / (share * self.dimension as f64)).collect_vec();
        let start_of = |run: usize| {
            let drawn = is_random.then(|| Evaluator::<Point>::new(&Setup { run, ..setup.clone() })).transpose()?;
            let mut stored = drawn.map_or_else(|| start.stored.clone(), |own| own.start_point().stored);
            for tensor in
                setup.layout.tensors().filter(|own| by == By::Overlaps && own.overlap.is_some() && own.levels.is_some())
            {
                stored[tensor.slots()]
                    .iter_mut()
                    .zip(roundings.iter().cycle())
                    .for_each(|(own, rounding)| *own *= rounding);
            }
            Ok::<_, Error>((run, stored))
        };
        let group = |first: usize| {
            let runs = first..self.runs.min(first + LANES);
            let starts: Vec<_> = runs.clone().map(start_of).try_collect()?;
            let runs: Box<dyn Runs> = match &equations {
                Some(system) => {
                    let (equations, sampler) =
                        (Evaluator::new(&setup.with_system(system))?, Sampler::new(&setup, &programs.rule, &shares)?);
                    Box::new(Diffusion::new(equations, sampler, self.dimension, setup.seed, runs))
                }
                None => {
                    let mut frame = Frame::new(geometry.clone())?;
                    starts.iter().enumerate().for_each(|(lane, own)| frame.load(lane..LANES, &own.1));
                    frame.begin();
                    let draws = Draws::new(setup.seed, "an example", std::array::from_fn(|lane| first + lane));
                    Box::new(Examples {
                        learners: Chains { frame, draws },
                        start: start.alpha,
                        dimension: self.dimension,
                        done: 0,
                    })
                }
            };
            Ok::<_, Error>((runs, self.observer(&setup, &programs, starts)?))
        };
        Ok(Ensemble { groups: (0..self.runs).step_by(LANES).map(group).try_collect()?, by, note })
    }

    fn observer(&self, setup: &Setup, programs: &Programs, starts: Vec<(usize, Vec<f64>)>) -> Result<Observer, Error> {
        let (evaluator, states) = (Evaluator::<Point>::new(setup)?, &setup.layout.states);
        let estimated = states[states.len() - self.estimates..].iter().map(|own| own.stored_len()).sum();
        let sampler =
            programs.estimates.as_ref().map(|own| Sampler::new(setup, own, &evaluator.shares())).transpose()?;
        Ok(Observer::new(evaluator, sampler.map(|own| (own, estimated)), setup.seed, starts))
    }

    fn by_vectors(&self, span: Option<f64>) -> Result<Vec<Group>, Error> {
        let (programs, wiring) = self.wiring(self.runs)?;
        self.require_time(span, wiring.work())?;
        let group = |run: usize| {
            let (learner, setup, start) = self.learner(&programs, &wiring, run)?;
            let runs = Examples { learners: learner, start: start.alpha, dimension: self.dimension, done: 0 };
            Ok::<Group, Error>((Box::new(runs), self.observer(&setup, &programs, vec![(run, start.stored)])?))
        };
        (0..self.runs).map(group).collect()
    }

    /// The rule for real vectors, if there is room for so many runs of it.
    pub(super) fn wiring(&self, runs: usize) -> Result<(Programs, Arc<Wiring>), Error> {
        let vectors: usize = self.problem.setup.layout.families.iter().sum();
        let within_limit =
            |inputs: usize| require_room(self.dimension as f64 * runs as f64 * (vectors + inputs) as f64);
        within_limit(1)?;
        let programs = self.compiler.programs(Some(self.dimension))?;
        within_limit(programs.rule.rule.inputs.iter().map(|own| own.0).sum())?;
        let wiring = Wiring::new(programs.start.layout(), &programs.rule, self.dimension, self.problem.setup.level);
        Ok((programs, Arc::new(wiring)))
    }

    /// One run on real vectors, the setup of its outputs, and its start as those vectors have it.
    pub(super) fn learner(
        &self,
        programs: &Programs,
        wiring: &Arc<Wiring>,
        run: usize,
    ) -> Result<(Learner, Setup, Point), Error> {
        let (given, dimension) =
            (Setup { dimension: None, ..self.setup()?.with_system(&programs.start) }, self.dimension);
        let (layout, mut start) = (&given.layout, Evaluator::<Point>::new(&given)?.start_point());
        let mut vectors = match &start.wholes {
            Some((levels, _)) => vectors::with_densities(&start, &levels.grid.eigenvalues),
            None => vectors::with_overlaps(layout, &start.stored)?,
        };
        let (is_random, mut generator) = (given.random_vectors(), stream(given.seed, "the start", run));
        if is_random.contains(&true) {
            vectors.resize_horizontally_mut(dimension, 0.0);
            for ([vector, _], slot) in
                crate::gram::declared(layout).filter(|own| own.0[0] == own.0[1] && is_random[own.0[0]])
            {
                let deviation = (start.stored[slot] / dimension as f64).sqrt();
                vectors
                    .row_mut(vector)
                    .iter_mut()
                    .for_each(|own| *own = deviation * generator.sample::<f64, _>(StandardNormal));
            }
        }
        let mut weights = vec![Packet::default(); (wiring.vectors + wiring.laws.len()) * wiring.stride];
        for (vector, row) in weights.chunks_mut(wiring.stride).zip(vectors.row_iter()) {
            runs_mut(vector, dimension).flatten().zip(&row).for_each(|(weight, value)| *weight = *value);
        }
        let mut setup = given.clone();
        if start.wholes.is_some() || is_random.contains(&true) {
            layout
                .tensors()
                .for_each(|tensor| wiring.measure(&wiring::overlaps_of(layout, tensor), &weights, &mut start.stored));
            let levels = start.wholes.take().map(|own| own.0);
            let measured =
                Start::from(&Point::new(layout.clone(), levels.as_ref(), start.alpha, start.stored, start.outputs));
            // The other tensors start again, since they may read those.
            let is_kept = |name: &str| {
                given.start.get(name).is_some() || layout.tensors().any(|own| own.name == name && own.overlap.is_some())
            };
            setup.start = measured.retained(is_kept);
            start = Evaluator::<Point>::new(&setup)?.start_point();
        }
        // A rule's programs have no `init`s.
        setup.start = Start::from(&start);
        let law = (!wiring.is_standard()).then(|| programs.rule.evaluator(1, &setup)).transpose()?;
        let seed = setup.seed.wrapping_mul(limits::MOST_RUNS as u64).wrapping_add(run as u64);
        let mut learner = Learner::new(wiring.clone(), programs.rule.evaluator(0, &setup)?, law, &weights, seed);
        if let Some((rule, jumps)) = programs.jumps.as_ref().zip(programs.start.jumps()) {
            let wiring = Arc::new(Wiring::new(jumps.layout(), rule, dimension, setup.level));
            learner.of_events = Some(Learner::new(wiring, rule.evaluator(0, &setup)?, None, &weights, seed).into());
        }
        Ok((learner, setup, start))
    }
}
