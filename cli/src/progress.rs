//! The progress bar, which shows only on a terminal and only for work that takes a while.
//!
//! Work that is watched can also be interrupted.

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};
use macrodyn_runtime::solver::Progress;

use crate::signals;

const FIRST_DELAY: Duration = Duration::from_millis(300);
const INTERVAL: Duration = Duration::from_millis(100);
const LENGTH: f64 = 1000.0;

/// Shows the progress of a run or a search.
pub fn watcher(describe: impl Fn(Progress) -> String) -> impl FnMut(Progress) -> ControlFlow<()> {
    let mut bar = Bar::new();
    move |progress| bar.show(progress.fraction, || describe(progress))
}

/// Shows how many things of so many are done.
pub fn counter(things: &str) -> impl FnMut(usize, usize) -> ControlFlow<()> {
    let mut bar = Bar::new();
    move |done, all| bar.show(Some(done as f64 / all as f64), || format!("{done} of {all} {things}"))
}

struct Bar {
    bar: Option<ProgressBar>,
    next_update: Instant,
}

impl Bar {
    fn new() -> Self {
        signals::catch();
        Self { bar: None, next_update: Instant::now() + FIRST_DELAY }
    }

    fn show(&mut self, fraction: Option<f64>, message: impl FnOnce() -> String) -> ControlFlow<()> {
        let now = Instant::now();
        if now >= self.next_update {
            self.next_update = now + INTERVAL;
            let bar = self.bar.get_or_insert_with(|| ProgressBar::new(LENGTH as u64));
            let template = if fraction.is_some() {
                "{wide_bar} {percent:>3}%  {msg}  {elapsed}"
            } else {
                "{spinner} {msg}  {elapsed}"
            };
            bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
            bar.set_message(message());
            bar.set_position((fraction.unwrap_or_default() * LENGTH) as u64);
        }
        if signals::is_interrupted() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
