//! The progress bar, which shows only on a terminal and only for a run that takes a while.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use macrodyn_runtime::solver::{Progress, short};

const FIRST_DELAY: Duration = Duration::from_millis(300);
const INTERVAL: Duration = Duration::from_millis(100);
const LENGTH: f64 = 1000.0;

pub struct Bar {
    bar: Option<ProgressBar>,
    next_update: Instant,
}

impl Bar {
    pub fn new() -> Self {
        Self { bar: None, next_update: Instant::now() + FIRST_DELAY }
    }

    pub fn show(&mut self, progress: Progress) {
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
