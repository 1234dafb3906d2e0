//! Running a turn. Every front end uses this one runner, and gets its events through a [`Host`].

mod compact;
mod delegate;
mod host;
mod probe;
mod processes;
pub(crate) mod provider;
mod shell;
pub(crate) mod tool;
mod toolbox;
mod turn;
mod work;
mod worker;

use std::time::Duration;

use tokio_util::sync::CancellationToken;

pub(crate) use self::host::{Event, Host, Proposal};
pub(crate) use self::processes::Processes;
use self::provider::{Provider, ProviderError};
pub(crate) use self::shell::ShellCommand;
pub(crate) use self::work::Work;
pub(crate) use self::worker::{Client, Worker, WorkerSetup};
use crate::config::{Choice, Config, ConfigError, Model, Profile};
use crate::import::formats::writing::HandoffError;
use crate::model::error::Error;
use crate::model::id::SessionId;
use crate::model::provenance::Provenance;
use crate::model::turn::Outcome;
use crate::model::usage::Usage;
use crate::model::workspace::Workspace;
use crate::store::{SessionWriter, Store};
use crate::sys::signals;

/// A model with its prompt, tools and limits.
pub(crate) struct Agent {
    pub(crate) profile: Profile,
    provider: Provider,
    /// Environment variables that no tool is given.
    hidden_variables: Vec<String>,
    /// How deeply this agent is nested: 0 for the user's own agent, 1 for its sub-agent, and so on.
    depth: u8,
    /// The store on disk. Even under `--no-save`, usage is recorded in it and the model searches it.
    history: Store,
}

/// Why a turn could not start, or could not go on.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Store(#[from] Error),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Provider(#[from] ProviderError),
    #[error(transparent)]
    Handoff(#[from] HandoffError),
    #[error("there is nothing to hand over")]
    NothingToHandOver,
    #[error("the session's folder is excluded, so its history is given to no other agent")]
    Excluded,
    #[error("the model ran out of output tokens inside a tool call, which was not run")]
    CutOffCall,
    #[error("the model used all its output tokens on thinking, and gave no answer")]
    NoAnswer,
    #[error("the model said nothing in {} seconds", .0.as_secs())]
    NoSignOfLife(std::time::Duration),
    #[error("the model refused to answer{}{}", if .0.is_empty() { "" } else { ": " }, .0)]
    Refused(String),
    #[error("the model's summary was empty, so nothing was compacted")]
    EmptySummary,
    #[error("the model's summary was cut off, so nothing was compacted")]
    CutOffSummary,
    #[error("there is nothing to compact")]
    NothingToCompact,
    #[error("the session's workspace, {}, is gone", .0.display())]
    WorkspaceGone(std::path::PathBuf),
    #[error("the session has no folder to go on in")]
    NoFolder(SessionId),
    #[error("a turn is already running in this session")]
    TurnRunning,
    #[error("cancelled")]
    Cancelled,
}

/// How a turn went.
#[derive(Debug)]
pub(crate) struct Report {
    pub(crate) outcome: Outcome,
    /// All the text that the model wrote in the turn, without its tool calls.
    pub(crate) answer: String,
    pub(crate) usage: Usage,
    /// About how large the context now is.
    pub(crate) context_tokens: Option<u64>,
    /// The size of the model's context window, if the config gives it.
    pub(crate) window_tokens: Option<u64>,
    /// The answer stopped at the limit on output tokens.
    pub(crate) cut_short: bool,
    /// The exit status of a shell command, if it ran to its end.
    pub(crate) exit_status: Option<i32>,
    pub(crate) failure: Option<Failure>,
}

impl Agent {
    /// Sets up the agent that results from applying `flags` to the session's saved choice, under the current
    /// config.
    pub(crate) fn for_session(
        flags: &Choice,
        session: &SessionWriter,
        history: &Store,
    ) -> Result<Self, Failure> {
        Self::new(choose(flags, session)?, history)
    }

    /// Resolves an agent's settings without creating its HTTP client.
    pub(crate) fn profile((choice, config): (Choice, Config)) -> Result<Profile, Failure> {
        Ok(Profile::new(choice, config)?)
    }

    pub(crate) fn new(chosen: (Choice, Config), history: &Store) -> Result<Self, Failure> {
        let profile = Self::profile(chosen)?;
        let provider = Provider::new(profile.model.clone(), profile.request_timeout)?;
        Ok(Self {
            hidden_variables: profile.config.key_variables(),
            depth: 0,
            provider,
            profile,
            history: history.clone(),
        })
    }
}

/// Applies `flags` to what `session` remembers, and reads the config that results.
pub(crate) fn choose(flags: &Choice, session: &SessionWriter) -> Result<(Choice, Config), ConfigError> {
    flags.over(Choice::remembered(session.host_state()))
}

/// Makes the writes of `session` wait for other processes without a time limit, until the turn is cancelled.
pub(crate) fn wait_until_cancelled(session: &mut SessionWriter, cancel: &CancellationToken) {
    let cancel = cancel.clone();
    // A thread that waits for the store cannot turn a signal into a cancellation, so the wait looks for one itself.
    let is_cancelled = move || cancel.is_cancelled() || signals::was_received();
    session.set_wait_policy(session.store().wait_policy().limit(Duration::MAX).cancel_when(is_cancelled));
}

/// Fails if the session's workspace is missing. A session is never continued in a folder that raw has
/// guessed.
pub(crate) fn check_workspace(session: SessionId, workspace: &Workspace) -> Result<(), Failure> {
    if workspace.is_gone()? {
        return Err(Failure::WorkspaceGone(workspace.path().to_owned()));
    }
    if workspace.is_nowhere() {
        return Err(Failure::NoFolder(session));
    }
    Ok(())
}

/// Saves the choice of agent and model in `session` for its next turn, and as the provenance of this turn's
/// messages.
fn remember(choice: &Choice, model: Option<&Model>, session: &mut SessionWriter) -> Result<(), Error> {
    let (provider, model) = model.map(|model| (model.provider(), model.id.clone())).unzip();
    session.set_provenance(Provenance { provider, model, ..Provenance::of_agent("raw") });
    session.set_host_state(serde_json::json!(choice))
}

impl Report {
    fn new() -> Self {
        Self {
            outcome: Outcome::Completed,
            answer: String::new(),
            usage: Usage::default(),
            context_tokens: None,
            window_tokens: None,
            cut_short: false,
            exit_status: None,
            failure: None,
        }
    }

    fn failed(failure: Failure) -> Self {
        Self { outcome: Outcome::Error, failure: Some(failure), ..Self::new() }
    }

    /// Records how a step ended. The first failure is kept as the reason that the turn ended.
    fn note(&mut self, result: Result<(), impl Into<Failure>>) {
        match result.map_err(Into::into) {
            Err(Failure::Cancelled) => self.outcome = Outcome::Cancelled,
            Err(failure) if self.failure.is_none() => {
                self.outcome = Outcome::Error;
                self.failure = Some(failure);
            }
            _ => {}
        }
    }

    /// Whether a store error kept part of the turn from being saved.
    pub(crate) fn lost_something(&self) -> bool {
        matches!(self.failure, Some(Failure::Store(_)))
    }
}
