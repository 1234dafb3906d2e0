//! From a line, a commit or a pull request to the sessions behind it, by history alone.
//!
//! Git says which commit added a line. History says which edit had that text before then:
//!
//! 1. `tokens` reduces a text to what a formatter leaves alone.
//! 2. `placement` finds where the text of one edit is in a file.
//! 3. `attribution` gives each line that one commit added to one of the file's `edits`.
//! 4. `tracer` gets the texts and the edits for that, and applies the commit's `note`.
//!
//! `lines`, `commits`, `pull_request` and `search` answer the questions, and `notes` writes the answer down in Git.

mod attribution;
mod commits;
mod edits;
mod lines;
mod note;
mod notes;
mod placement;
mod pull_request;
mod search;
mod tokens;
mod tracer;

pub use self::commits::{BlamedCommit, CommitBlame, CommitQuery, Commits, SessionShare};
pub use self::lines::{AnnotatedLine, Annotation, Blame, BlameQuery};
pub use self::notes::NotesWritten;
pub(crate) use self::search::search;
