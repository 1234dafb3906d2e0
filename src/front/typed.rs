//! Paths that are typed into the chat or the dashboard, where no shell expands them.

use std::path::{Path, PathBuf};

use super::problem::Problem;
use crate::blame::BlameQuery;
use crate::model::workspace::Workspace;
use crate::sys::folders;

/// `~` is the home folder, and a relative path starts from `here`.
pub(crate) fn path(here: &Workspace, typed: &str) -> PathBuf {
    here.path().join(&*shellexpand::tilde_with_context(typed, || folders::home()?.to_str().map(String::from)))
}

/// Parses `PATH`, `PATH:LINE` or `PATH:FIRST-LAST`. If a file exists under the whole name, there is no line.
pub(crate) fn file_and_lines(place: PathBuf) -> Result<BlameQuery, Problem> {
    let has_lines = |(_, lines): &(&str, &str)| lines.starts_with(|first: char| first.is_ascii_digit());
    let split = place.to_str().and_then(|place| place.rsplit_once(':')).filter(has_lines);
    let Some((path, lines)) = split.filter(|_| !place.exists()) else { return Ok(BlameQuery::new(place)) };
    // Compilers add a column, as in `src/main.rs:42:7`.
    let (path, lines) = path
        .rsplit_once(':')
        .filter(|split| has_lines(split) && !Path::new(path).exists())
        .unwrap_or((path, lines));
    let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(BlameQuery::new(path).line(first).last_line(last)),
        _ => {
            Err(Problem::usage("give a line or a range of lines, as in src/main.rs:42 or src/main.rs:40-45"))
        }
    }
}
