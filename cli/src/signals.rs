//! Ctrl-C and SIGTERM.
//!
//! The first ends the work, which keeps what it has. The process then ends by that signal, so that a shell's loop stops too.

use std::{
    ffi::c_int,
    process,
    sync::{Once, OnceLock},
    time::{Duration, Instant},
};

use signal_hook::{consts::SIGINT, low_level::emulate_default_handler};

/// `timeout` and batch systems signal a process and then its group, and these two are one request.
const DEBOUNCE: Duration = Duration::from_millis(500);

static FIRST: OnceLock<(c_int, Instant)> = OnceLock::new();

/// From here on the work must look at [`is_interrupted`]. A signal that is ignored stays so.
pub fn catch() {
    static CATCHING: Once = Once::new();
    CATCHING.call_once(|| {
        #[cfg(unix)]
        catch_termination();
        // This declines unless the signal has its default action.
        let _ = ctrlc::try_set_handler(|| receive(SIGINT));
    });
}

#[cfg(unix)]
fn catch_termination() {
    use signal_hook::{consts::SIGTERM, iterator::Signals};

    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    if ignored.unwrap_or(0) & 1 << (SIGTERM - 1) == 0
        && let Ok(mut signals) = Signals::new([SIGTERM])
    {
        std::thread::spawn(move || signals.forever().for_each(receive));
    }
}

/// A second request ends the process at once.
fn receive(signal: c_int) {
    if FIRST.get_or_init(|| (signal, Instant::now())).1.elapsed() > DEBOUNCE {
        end_by(signal);
    }
}

pub fn is_interrupted() -> bool {
    FIRST.get().is_some()
}

/// Ends the process, if a signal has asked for that.
pub fn reraise() {
    FIRST.get().inspect(|first| end_by(first.0));
}

fn end_by(signal: c_int) {
    // No default action ends the first process of a container.
    if process::id() != 1 {
        let _ = emulate_default_handler(signal);
    }
    process::exit(128 + signal);
}
