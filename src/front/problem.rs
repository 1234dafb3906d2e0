//! An error as the user sees it: a message, a hint at what to do next, and an exit status.

use std::io;

use crate::agent::provider::ProviderError;
use crate::agent::{Failure, Report};
use crate::config::ConfigError;
use crate::filters::FilterError;
use crate::import::formats::writing::HandoffError;
use crate::model::error::{DatabaseFault, Error, ErrorKind, IdKind};
use crate::model::turn::Outcome;
use crate::sys::error::FileError;
use crate::sys::quoting::Dialect;
use crate::sys::{human, signals};

pub(crate) const RUNTIME: u8 = 1;
pub(crate) const USAGE: u8 = 2;
pub(crate) const STEP_LIMIT: u8 = 3;
pub(crate) const BUSY: u8 = 4;
pub(crate) const CANCELLED: u8 = 130;

pub(crate) const CHOOSE_A_MODEL: &str = "choose one in any of these ways:
  raw --model ollama/qwen3 \"task\"  (or openai/, anthropic/, openrouter/)
  raw --model openai/NAME --base-url http://127.0.0.1:8080/v1 \"task\"
  raw config init                  (writes a config to edit)";
const FREE_SPACE: &str = "free some space and try again; everything saved before is whole";
const ELSEWHERE: &str =
    "check its owner and permissions, or set XDG_STATE_HOME to a folder that you can write";

#[derive(Debug)]
pub(crate) struct Problem {
    /// Empty if nothing is to be printed, as when the error has been reported already.
    pub(crate) message: String,
    pub(crate) hint: Option<String>,
    pub(crate) status: u8,
    /// The requested thing does not exist. HTTP and ACP each have an error code for that.
    pub(crate) is_not_found: bool,
    /// The request is valid, but the current state does not allow it.
    pub(crate) is_conflict: bool,
}

impl Problem {
    pub(crate) fn runtime(message: impl ToString) -> Self {
        Self {
            message: message.to_string(),
            hint: None,
            status: RUNTIME,
            is_not_found: false,
            is_conflict: false,
        }
    }

    pub(crate) fn usage(message: impl ToString) -> Self {
        Self { status: USAGE, ..Self::runtime(message) }
    }

    /// Ends the program with `status`, and says nothing.
    pub(crate) fn silent(status: u8) -> Self {
        Self { status, ..Self::runtime("") }
    }

    /// The problem of work that writes to standard output, so that a closed pipe ends it quietly.
    pub(crate) fn printing(error: Error) -> Self {
        match error {
            Error::Output { source } => source.into(),
            other => other.into(),
        }
    }

    /// The problem of a thread or an async runtime that cannot be started.
    pub(crate) fn starting(error: io::Error) -> Self {
        Self::runtime(format!("cannot start a thread: {error}"))
            .hint("check the limits on open files and on processes")
    }

    pub(crate) fn hint(self, hint: impl ToString) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }
}

impl From<io::Error> for Problem {
    /// Use this only for the standard streams. An error about any other file must name its path.
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::silent(0),
            io::ErrorKind::TimedOut if signals::was_received() => Self::silent(CANCELLED),
            _ => Self::runtime(format!("cannot use standard input or output: {error}")),
        }
    }
}

impl From<FileError> for Problem {
    fn from(error: FileError) -> Self {
        Error::from(error).into()
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match (error.kind(), &error) {
            (ErrorKind::InvalidInput, _) => USAGE,
            (_, Error::Busy { .. }) => BUSY,
            (ErrorKind::Busy, _) if signals::was_received() => CANCELLED,
            _ => RUNTIME,
        };
        let is_not_found =
            error.kind() == ErrorKind::NotFound && !matches!(error, Error::NoSessionHere { .. });
        let is_conflict = error.kind() == ErrorKind::Conflict;
        Self { message: human::causes(&error), hint: store_hint(&error), status, is_not_found, is_conflict }
    }
}

fn store_hint(error: &Error) -> Option<String> {
    Some(match error {
        Error::Malformed { what: IdKind::Cursor, .. } => {
            "copy the cursor from the end of the previous page".into()
        }
        Error::Malformed { what: IdKind::Anchor, .. } | Error::UnknownItem { .. } => {
            "anchors are listed by `raw sessions show` and `raw sessions search`".into()
        }
        Error::Malformed { what: IdKind::NodeId, .. } => "nodes are listed by `raw sessions tree`".into(),
        Error::Malformed { .. } => {
            "give an id, the start of one, or `last`; `raw sessions --all` lists them".into()
        }
        Error::NotFound { .. } => {
            "it may have expired; `raw sessions --all` lists those that there are".into()
        }
        Error::NoSessionHere { .. } => format!("start one with: raw \"task\"\n{MOVED_FOLDER}"),
        Error::Ambiguous { matches, .. } => {
            let lines = matches.iter().map(|(id, workspace)| format!("\n  {id}  {}", workspace.display()));
            format!("give more of one of these ids:{}", lines.collect::<String>())
        }
        Error::Busy { id, .. } => {
            format!("wait for that process, or read the session with: raw sessions show {id}")
        }
        Error::ChildRunning { .. } => "if a crash left it so, add --force".into(),
        Error::UnknownNode { id, .. } => format!("list its nodes with: raw sessions tree {id}"),
        Error::UnknownTurn { id, .. } => format!("list them with: raw sessions outline {id}"),
        Error::Git { .. } => "raw needs the `git` program for this, and the same must work with `git` itself".into(),
        Error::ShallowCommit { .. } => "get it with: git fetch --deepen 1".into(),
        Error::NoRepository { .. } => "run this in the repository, or name a file".into(),
        Error::UnknownRevision { .. } => "`git log --oneline` lists the commits; put `--` before a path".into(),
        Error::UnknownPullRequest { .. } => "fetch its branch, and give its commits as in: raw blame main..BRANCH".into(),
        Error::Query { .. } => "`raw sessions sql --help` lists the views and their columns".into(),
        Error::Pattern { .. } => "add -F to look for the text as it is; a match cannot span lines".into(),
        Error::EmbeddingModel { .. } => {
            "`raw sessions embed MODEL` takes a sentence-embedding model in the ONNX format, by name or as a folder".into()
        }
        Error::StaleAnchor { .. } => "search or show the session again for a current anchor".into(),
        Error::DamagedRow { .. } | Error::MissingPayload { .. } | Error::DamagedPayload { .. } => {
            "the rest of the session still reads; `raw sessions verify` checks the whole store".into()
        }
        Error::DamagedIndex { .. } => {
            "no history is lost; rebuild it with: raw sessions verify --repair".into()
        }
        Error::NoPrices { .. } => "the prices are as they were; give a copy of model_prices_and_context_window.json".into(),
        Error::NoHome { .. } => "set HOME, or XDG_STATE_HOME".into(),
        Error::NewerStore { .. } => {
            "upgrade raw, or restart it if you have; the store has not been touched".into()
        }
        Error::Database { fault, .. } => match fault {
            DatabaseFault::Damaged => {
                "it has been left as it is; move it aside to start afresh, or restore a backup".into()
            }
            DatabaseFault::Full => FREE_SPACE.into(),
            DatabaseFault::ReadOnly => ELSEWHERE.into(),
            DatabaseFault::OldBackup => {
                "restore it into a store first, with: raw sessions import FOLDER".into()
            }
            DatabaseFault::Locked => "try again once that process has finished".into(),
            DatabaseFault::Other => {
                "check the disk and its free space; everything saved before is whole".into()
            }
        },
        Error::Io { source, .. } | Error::Output { source } => match error.kind() {
            ErrorKind::StorageFull => FREE_SPACE.into(),
            ErrorKind::PermissionDenied => "check its owner and permissions".into(),
            _ if source.kind() == io::ErrorKind::AlreadyExists => "choose a place that is not taken".into(),
            _ => return None,
        },
        Error::Invalid(_)
        | Error::SessionExists { .. }
        | Error::JournalChanged { .. }
        | Error::BackupOfAnotherStore { .. }
        | Error::TooLarge { .. } => return None,
    })
}

pub(crate) const MOVED_FOLDER: &str = "if this folder was moved or renamed: raw sessions move OLD_PATH .";

impl Problem {
    /// Converts a failure to open the store. For a file error, the hint suggests another folder.
    pub(crate) fn opening(error: Error) -> Self {
        let is_file_error = matches!(error, Error::Io { .. }) && error.kind() != ErrorKind::StorageFull;
        if is_file_error { Self::from(error).hint(ELSEWHERE) } else { error.into() }
    }
}

impl From<FilterError> for Problem {
    fn from(error: FilterError) -> Self {
        Self::usage(error)
    }
}

impl From<ConfigError> for Problem {
    fn from(error: ConfigError) -> Self {
        let hint = match &error {
            ConfigError::Unreadable { .. } => "check the path, and that the file is saved as UTF-8".into(),
            ConfigError::Invalid { .. } => "correct the file; nothing has been changed".into(),
            ConfigError::RememberedGone { .. } => "name another with --config PATH".into(),
            ConfigError::NoModel | ConfigError::UnknownModel { .. } => CHOOSE_A_MODEL.into(),
            ConfigError::UnknownAgent { known, .. } if known.is_empty() => {
                "the config has no agents; `raw config init` writes one, and --config names another file"
                    .into()
            }
            ConfigError::UnknownAgent { known, .. } | ConfigError::NoDefaultAgent { known } => {
                format!("choose one with --agent: {}", known.join(", "))
            }
            ConfigError::BadUrl { .. } => "it should look like http://127.0.0.1:8080/v1".into(),
            ConfigError::NoKey { variable } => format!("set {variable} to the provider's API key"),
            ConfigError::NoHome => "set HOME, or XDG_STATE_HOME and XDG_CONFIG_HOME".into(),
        };
        Self { hint: Some(hint), ..Self::usage(human::causes(&error)) }
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        let hint = match failure {
            Failure::Store(error) => return error.into(),
            Failure::Config(error) => return error.into(),
            Failure::Cancelled => return Self::silent(CANCELLED),
            Failure::NothingToCompact | Failure::NothingToHandOver => return Self::runtime(failure),
            Failure::Excluded => {
                return Self::runtime(failure).hint("to allow it: raw sessions exclude FOLDER --undo");
            }
            Failure::TurnRunning => {
                return Self { status: BUSY, ..Self::runtime(failure).hint("wait for it, or cancel it") };
            }
            Failure::WorkspaceGone(ref path) => {
                let hint = format!(
                    "if it was moved: raw sessions move {} NEW_PATH",
                    quoted(&path.to_string_lossy())
                );
                return Self { is_conflict: true, ..Self::runtime(failure).hint(hint) };
            }
            Failure::NoFolder(id) => {
                let hint = format!("give it this one with: raw sessions move {id} .");
                return Self { is_conflict: true, ..Self::runtime(failure).hint(hint) };
            }
            Failure::Handoff(HandoffError::Store(error)) => return error.into(),
            Failure::Handoff(HandoffError::NoHome) => "set HOME",
            Failure::Handoff(HandoffError::NotInstalled { .. }) => "install it, or add its folder to PATH",
            Failure::Handoff(HandoffError::Refused { .. }) => {
                "update that agent, or give it a brief with `--to markdown`"
            }
            Failure::CutOffCall => "raise the model's max_output_tokens, or ask for less at once",
            Failure::NoAnswer => "raise the model's max_output_tokens, or lower its reasoning_effort",
            Failure::Refused(_) => {
                "this model will not be sent that exchange again; reword it, or continue with another --model"
            }
            Failure::NoSignOfLife(_) => "if it is still loading, try again; otherwise check its server",
            Failure::CutOffSummary => "raise the model's max_output_tokens, or try another --model",
            Failure::EmptySummary => "try again, or with another --model",
            Failure::Provider(ref error) => match error {
                ProviderError::Unreachable { .. } => "check that the server is running, and the base URL",
                ProviderError::Silent { .. } => {
                    "if the model is only slow, raise the agent's request_timeout_ms"
                }
                ProviderError::NotAStream { .. } => "check the base URL, which usually ends in /v1",
                ProviderError::Overflow { .. } => {
                    "shorten the prompt, or choose a model with a larger window"
                }
                ProviderError::Broken { .. } => "what came is saved; continue the session to try again",
                ProviderError::Rejected { .. } if error.asks_for_responses_api() => {
                    "set the model's method to openai-responses"
                }
                ProviderError::Rejected { status, .. } => match status.as_u16() {
                    400 | 422 => {
                        "the prompt is saved, but would be rejected again as it is; check the model's settings, or try another --model"
                    }
                    401 | 403 => {
                        "check the API key; for another base URL, name its variable in the model's api_key_env"
                    }
                    300..=399 | 404 | 405 => "check the base URL and the model's name",
                    _ => "the prompt is saved; continue the session to try again",
                },
            },
        };
        Self::runtime(failure).hint(hint)
    }
}

/// Quotes `word` so that it can be pasted into the user's shell.
pub(crate) fn quoted(word: &str) -> String {
    Dialect::of_user().quoted(word)
}

impl Report {
    /// What went wrong in a turn, if anything, with its exit status.
    pub(crate) fn problem(&mut self) -> Result<(), Problem> {
        match (self.failure.take(), self.outcome, self.exit_status) {
            (Some(failure), ..) => Err(failure.into()),
            (_, Outcome::Cancelled, _) => Err(Problem::silent(CANCELLED)),
            (_, Outcome::MaxSteps, _) => {
                let stopped = Problem::runtime("stopped at the step limit")
                    .hint("continue the session, or raise the agent's max_steps");
                Err(Problem { status: STEP_LIMIT, ..stopped })
            }
            (.., Some(status @ 1..)) => Err(Problem::silent(status as u8)),
            _ => Ok(()),
        }
    }
}
