//! The progress bar, which shows only on a terminal and only for a run that takes a while.

use std::{
    ops::ControlFlow,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};
use macrodyn_runtime::solver::{Progress, short};

const FIRST_DELAY: Duration = Duration::from_millis(300);
const INTERVAL: Duration = Duration::from_millis(100);
const LENGTH: f64 = 1000.0;

/// Shows progress. The first Ctrl-C ends the work and keeps its rows, and a second ends the process.
pub fn watcher() -> impl FnMut(Progress) -> ControlFlow<()> {
    static INTERRUPTED: AtomicBool = AtomicBool::new(false);
    // Without the handler, the first ends the process.
    let _ = ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(130);
        }
    });
    let mut bar = Bar { bar: None, next_update: Instant::now() + FIRST_DELAY };
    move |progress| {
        bar.show(progress);
        if INTERRUPTED.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

struct Bar {
    bar: Option<ProgressBar>,
    next_update: Instant,
}

impl Bar {
    fn show(&mut self, progress: Progress) {
        let now = Instant::now();
        if now < self.next_update {
            return;
        }
        self.next_update = now + INTERVAL;
        let bar = self.bar.get_or_insert_with(|| {
            let template = if progress.fraction.is_some() {
                "{wide_bar} {percent:>3}%  {msg}  {elapsed}"
            } else {
                "{spinner} {msg}  {elapsed}"
            };
            ProgressBar::new(LENGTH as u64)
                .with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
        });
        bar.set_message(format!("alpha = {}, {} steps", short(progress.alpha), progress.steps));
        bar.set_position((progress.fraction.unwrap_or_default() * LENGTH) as u64);
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
