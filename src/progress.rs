//! Shows what a command is doing, on a terminal, once it has taken a second.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use hotdiff_engine::Steps;
use hotdiff_report::{printable, wording};
use hotdiff_schema::Step;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(120);

/// Runs `work`, which must print nothing, and clears the line afterwards.
pub fn during<T>(work: impl FnOnce(Steps) -> T) -> T {
    let spinner = spinner();
    spinner.set_draw_target(ProgressDrawTarget::hidden());
    let (shown, (running, ended)) = (spinner.clone(), channel::<()>());
    std::thread::scope(|scope| {
        let spinner = &spinner;
        scope.spawn(move || {
            let goes_on = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            if goes_on(PATIENCE) {
                spinner.set_draw_target(ProgressDrawTarget::stderr());
                spinner.tick();
                while goes_on(TICK) {
                    spinner.tick();
                }
                spinner.finish_and_clear();
            }
        });
        let _running = running;
        work(Steps::new(move |step| show(&shown, step)))
    })
}

/// Puts a step beside a spinner.
pub fn show(spinner: &ProgressBar, step: Step<'_>) {
    spinner.set_message(printable(&wording::progress::step(step)));
}

/// Makes a spinner that shows the time so far, and the current step.
pub fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}");
    ProgressBar::new_spinner().with_style(style.expect("a test shows this template"))
}
