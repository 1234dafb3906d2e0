//! From a line, a commit or a pull request to the sessions behind it, by history alone.
//!
//! Git says which commit added a line. History says which edit had that text before then:
//!
//! 1. `tokens` reduces a text to what a formatter leaves alone, and `placement` finds where one text is in another.
//! 2. `attribution` gives each line that a `change` adds to a file to one of that file's `edits`. It goes by their
//!    text, with the thresholds in `weights`, and by their `background`.
//! 3. `tracer` gathers the edits for that, looks among `proposals` for what is left, and applies the commit's note.
//! 4. `walk` traces the commits that some lines come from. `credits` traces all the files of some commits, and adds the
//!    `commit_commands` that made them.
//!
//! `lines`, `commits`, `pull_request` and `search` answer the questions, and `write_notes` puts the answer into Git.

mod attribution;
mod background;
mod change;
mod commit_commands;
mod commits;
mod credits;
mod edits;
mod lines;
mod note_format;
mod placement;
mod proposals;
mod pull_request;
mod search;
mod tokens;
mod tracer;
mod walk;
mod weights;
mod write_notes;

pub use self::commits::{BlamedCommit, CommitBlame, CommitQuery, Commits, SessionShare};
pub use self::lines::{AnnotatedLine, Annotation, Blame, BlameQuery};
pub(crate) use self::search::search;
pub use self::write_notes::NotesWritten;
