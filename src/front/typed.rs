//! Paths that are typed into the chat or the dashboard, where no shell expands them.

use std::path::PathBuf;

use super::problem::Problem;
use crate::model::workspace::Workspace;

/// `~` is the home folder, and a relative path starts from `here`.
pub(crate) fn path(here: &Workspace, typed: &str) -> PathBuf {
    here.path()
        .join(&*shellexpand::tilde_with_context(typed, || dirs::home_dir()?.to_str().map(String::from)))
}

/// Splits `PATH[:LINE]`. If a file exists under the whole name, colon included, there is no line.
pub(crate) fn file_and_line(place: PathBuf) -> Result<(PathBuf, Option<u32>), Problem> {
    let is_line = |(_, line): &(&str, &str)| line.starts_with(|first: char| first.is_ascii_digit());
    if place.exists() {
        return Ok((place, None));
    }
    match place.to_str().and_then(|place| place.rsplit_once(':')).filter(is_line) {
        Some((path, line)) => {
            let line = line.parse().map_err(|_| Problem::usage("give one line, as in src/main.rs:42"))?;
            Ok((path.into(), Some(line)))
        }
        None => Ok((place, None)),
    }
}
