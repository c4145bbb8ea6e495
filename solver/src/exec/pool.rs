//! A thread pool for jobs of a few microseconds.
//!
//! The caller works too and never waits for a worker to wake, and workers spin a while between jobs. Longer work, such as
//! the runs of a simulation, goes to rayon.
//!
//! On two cores of an AMD EPYC with AVX2, a right-hand side of `gd` at K = 16 takes 45 µs, against 55 µs by rayon's
//! `install` and 63 µs on one thread. Its `in_place_scope` matches ours there, but allocates for each job, and leaves `ngd`
//! no faster than on one thread. `benches/crates.rs` compares them.

use std::{
    hint::spin_loop,
    sync::{
        Arc, RwLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// How long a worker looks for the next job before it sleeps.
const SPIN_TIME: Duration = Duration::from_micros(200);
/// Spins between looks at the clock.
const SPINS: usize = 64;

/// Work in numbered parts, which may be done in any order.
pub trait Job: Send + Sync + 'static {
    /// Does one part. The caller is thread 0.
    fn run(&self, thread: usize, part: usize);
}

struct Queue<J> {
    job: RwLock<Option<J>>,
    unclaimed: AtomicUsize,
    done: AtomicUsize,
    is_closed: AtomicBool,
}

/// The caller and some workers, which take one job at a time.
pub struct ThreadPool<J> {
    queue: Arc<Queue<J>>,
    workers: Vec<JoinHandle<()>>,
    /// The most threads, with the caller.
    size: usize,
}

impl<J: Job> Queue<J> {
    fn claim(&self) -> Option<usize> {
        let left = self.unclaimed.fetch_update(Ordering::Acquire, Ordering::Relaxed, |left| left.checked_sub(1));
        left.ok().map(|left| left - 1)
    }

    /// A job stays in the queue until all its parts are reported, so a claim names the job that is there.
    fn work(&self, thread: usize) -> bool {
        let Some(first) = self.claim() else { return false };
        let count = {
            let job = self.job.read().expect("no writer panics");
            let job = job.as_ref().expect("parts belong to a job");
            std::iter::once(first).chain(std::iter::from_fn(|| self.claim())).map(|part| job.run(thread, part)).count()
        };
        self.done.fetch_add(count, Ordering::Release);
        true
    }

    fn serve(&self, thread: usize) {
        let mut last_busy = Instant::now();
        while !self.is_closed.load(Ordering::Relaxed) {
            if (0..SPINS).inspect(|_| spin_loop()).any(|_| self.work(thread)) {
                last_busy = Instant::now();
            } else if last_busy.elapsed() > SPIN_TIME {
                thread::park();
                last_busy = Instant::now();
            }
        }
    }
}

impl<J: Job> ThreadPool<J> {
    /// Workers start when a job first needs them.
    pub fn new(size: usize) -> Self {
        let queue = Queue { job: None.into(), unclaimed: 0.into(), done: 0.into(), is_closed: false.into() };
        Self { queue: queue.into(), workers: Vec::new(), size: size.max(1) }
    }

    /// Makes sure of as many threads as are wanted and allowed, and says how many there are in all.
    pub fn grow_to(&mut self, wanted: usize) -> usize {
        while self.workers.len() + 1 < wanted.min(self.size) {
            let (queue, thread) = (self.queue.clone(), self.workers.len() + 1);
            match thread::Builder::new().spawn(move || queue.serve(thread)) {
                Ok(worker) => self.workers.push(worker),
                // With fewer threads the numbers are the same.
                Err(_) => self.size = thread,
            }
        }
        self.workers.len() + 1
    }

    /// Returns when all parts are done.
    pub fn run(&mut self, job: J, parts: usize) {
        *self.queue.job.write().expect("no writer panics") = Some(job);
        self.queue.done.store(0, Ordering::Relaxed);
        self.queue.unclaimed.store(parts, Ordering::Release);
        self.workers.iter().take(parts - 1).for_each(|worker| worker.thread().unpark());
        self.queue.work(0);
        while !(0..SPINS).inspect(|_| spin_loop()).any(|_| self.queue.done.load(Ordering::Acquire) == parts) {
            assert!(!self.workers.iter().any(JoinHandle::is_finished), "a worker has panicked");
            thread::yield_now();
        }
    }
}

impl<J> Drop for ThreadPool<J> {
    fn drop(&mut self) {
        self.queue.is_closed.store(true, Ordering::Relaxed);
        for worker in self.workers.drain(..) {
            worker.thread().unpark();
            _ = worker.join();
        }
    }
}

/// The threads that can run at once.
pub fn cores() -> usize {
    // To ask takes as long as a short run, since it reads files.
    static CORES: std::sync::LazyLock<usize> =
        std::sync::LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Count(Arc<[AtomicUsize; 7]>);

    impl Job for Count {
        fn run(&self, _thread: usize, part: usize) {
            self.0[part].fetch_add(1, Ordering::Relaxed);
        }
    }

    #[test]
    fn each_part_is_done_once_before_the_job_returns() {
        let (mut pool, counts) = (ThreadPool::new(3), Arc::new([const { AtomicUsize::new(0) }; 7]));
        assert_eq!([pool.grow_to(2), pool.grow_to(9)], [2, 3]);
        for round in 1..=200 {
            pool.run(Count(counts.clone()), 7);
            assert!(counts.iter().all(|count| count.load(Ordering::Relaxed) == round));
            if round % 50 == 0 {
                thread::sleep(5 * SPIN_TIME);
            }
        }
    }
}
