//! A progress bar for long work. It shows only on a terminal, and clears itself.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::screen::Screen;

pub(crate) struct Progress(ProgressBar);

impl Screen {
    pub(crate) fn progress(&self, doing: &'static str) -> Progress {
        let style = ProgressStyle::with_template("{msg} [{bar:30}] {percent}% {elapsed}")
            .unwrap_or(ProgressStyle::default_bar());
        let bar = ProgressBar::new(1).with_style(style.progress_chars("=> ")).with_message(doing);
        Progress(bar.with_finish(ProgressFinish::AndClear))
    }
}

impl Progress {
    /// The bar as a callback. It is cleared when the callback is dropped.
    pub(crate) fn reporter(self) -> impl FnMut(u64, u64) {
        move |done, total| self.set(done, total)
    }

    pub(crate) fn set(&self, done: u64, total: u64) {
        self.0.update(|state| {
            state.set_len(total.max(done).max(1));
            state.set_pos(done);
        });
    }
}
