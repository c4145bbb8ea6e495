//! Helper threads for jobs of a few microseconds.
//!
//! A general pool puts its caller to sleep, and waking takes longer than such a job. Here the
//! caller works too and never waits for a helper to wake, and helpers spin a while between jobs.

use std::{
    hint::spin_loop,
    sync::{
        Arc, RwLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// How long a helper looks for the next job before it sleeps.
const PATIENCE: Duration = Duration::from_micros(200);
/// Spins between looks at the clock.
const SPINS: usize = 64;

/// Work in numbered parts, which may be done in any order.
pub trait Job: Send + Sync + 'static {
    /// The caller is member 0.
    fn run(&self, member: usize, part: usize);
}

struct Board<J> {
    job: RwLock<Option<J>>,
    unclaimed: AtomicUsize,
    done: AtomicUsize,
    is_closed: AtomicBool,
}

pub struct Crew<J> {
    board: Arc<Board<J>>,
    helpers: Vec<JoinHandle<()>>,
    /// The most members, with the caller.
    size: usize,
}

impl<J: Job> Board<J> {
    fn claim(&self) -> Option<usize> {
        let left = self.unclaimed.fetch_update(Ordering::Acquire, Ordering::Relaxed, |left| left.checked_sub(1));
        left.ok().map(|left| left - 1)
    }

    /// A job stays on the board until all its parts are reported, so a claim names the job that is there.
    fn work(&self, member: usize) -> bool {
        let Some(first) = self.claim() else { return false };
        let count = {
            let job = self.job.read().expect("no writer panics");
            let job = job.as_ref().expect("parts belong to a job");
            std::iter::once(first).chain(std::iter::from_fn(|| self.claim())).map(|part| job.run(member, part)).count()
        };
        self.done.fetch_add(count, Ordering::Release);
        true
    }

    fn help(&self, member: usize) {
        let mut last_busy = Instant::now();
        while !self.is_closed.load(Ordering::Relaxed) {
            if (0..SPINS).inspect(|_| spin_loop()).any(|_| self.work(member)) {
                last_busy = Instant::now();
            } else if last_busy.elapsed() > PATIENCE {
                thread::park();
                last_busy = Instant::now();
            }
        }
    }
}

impl<J: Job> Crew<J> {
    /// Helpers start when a job first needs them.
    pub fn new(size: usize) -> Self {
        let board = Board { job: None.into(), unclaimed: 0.into(), done: 0.into(), is_closed: false.into() };
        Self { board: board.into(), helpers: Vec::new(), size: size.max(1) }
    }

    /// Makes sure of as many members as are wanted and allowed, and says how many there are in all.
    pub fn recruit(&mut self, wanted: usize) -> usize {
        while self.helpers.len() + 1 < wanted.min(self.size) {
            let (board, member) = (self.board.clone(), self.helpers.len() + 1);
            match thread::Builder::new().spawn(move || board.help(member)) {
                Ok(helper) => self.helpers.push(helper),
                // With fewer threads the numbers are the same.
                Err(_) => self.size = member,
            }
        }
        self.helpers.len() + 1
    }

    /// Returns when all parts are done.
    pub fn run(&mut self, job: J, parts: usize) {
        *self.board.job.write().expect("no writer panics") = Some(job);
        self.board.done.store(0, Ordering::Relaxed);
        self.board.unclaimed.store(parts, Ordering::Release);
        self.helpers.iter().take(parts - 1).for_each(|helper| helper.thread().unpark());
        self.board.work(0);
        while !(0..SPINS).inspect(|_| spin_loop()).any(|_| self.board.done.load(Ordering::Acquire) == parts) {
            assert!(!self.helpers.iter().any(JoinHandle::is_finished), "a helper thread has panicked");
            thread::yield_now();
        }
    }
}

impl<J> Drop for Crew<J> {
    fn drop(&mut self) {
        self.board.is_closed.store(true, Ordering::Relaxed);
        for helper in self.helpers.drain(..) {
            helper.thread().unpark();
            _ = helper.join();
        }
    }
}

/// The threads that can run at once.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
