//! From a line, a commit or a pull request to the sessions behind it, by history alone.
//!
//! Git says which commit added a line. History says which edit had that text before then:
//!
//! 1. `tokens` reduces a text to what a formatter leaves alone.
//! 2. `placement` finds where the text of one edit is in a file.
//! 3. `attribution` gives each line that one commit added to one of the file's `edits`.
//! 4. `tracer` gets the texts and the edits for that, looks among `proposals` for what is left, and applies the
//!    commit's `note`.
//! 5. `walk` does that for the commits that some lines come from, and `traced` for all the files of some commits.
//!
//! `lines`, `commits`, `pull_request` and `search` answer the questions, and `notes` writes the answer down in Git.

mod attribution;
mod commits;
mod edits;
mod lines;
mod note;
mod notes;
mod placement;
mod proposals;
mod pull_request;
mod search;
mod tokens;
mod traced;
mod tracer;
mod walk;

pub use self::commits::{BlamedCommit, CommitBlame, CommitQuery, Commits, SessionShare};
pub use self::lines::{AnnotatedLine, Annotation, Blame, BlameQuery};
pub use self::notes::NotesWritten;
pub(crate) use self::search::search;
