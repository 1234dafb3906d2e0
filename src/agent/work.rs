//! What a person can ask of a session.

use std::process::Stdio;

use tokio_util::sync::CancellationToken;

use super::{Agent, Failure, Host, Processes, Report, ShellCommand};
use crate::config::Choice;
use crate::model::message::Message;
use crate::store::{SessionWriter, Store};

#[expect(clippy::large_enum_variant, reason = "there is one for each turn")]
pub(crate) enum Work {
    Prompt(Message),
    Shell(String),
    Compact,
}

impl Work {
    /// The config is read again each time, so that an edit takes effect at the next turn.
    pub(crate) async fn run(
        self,
        flags: &Choice,
        history: &Store,
        session: &mut SessionWriter,
        processes: &mut Processes,
        host: &dyn Host,
        cancel: &CancellationToken,
    ) -> Result<Report, Failure> {
        super::check_workspace(session.id(), session.workspace())?;
        let chosen = super::choose(flags, session)?;
        super::wait_until_cancelled(session, cancel);
        Ok(match self {
            Self::Prompt(prompt) => {
                Agent::new(chosen, history)?.run(session, processes, prompt, host, cancel).await
            }
            Self::Compact => Agent::new(chosen, history)?.compact(session, host, cancel).await,
            Self::Shell(command) => {
                let command =
                    ShellCommand { command: &command, stdin: Stdio::null(), separates_stderr: false };
                command.run(&chosen, session, host, cancel).await
            }
        })
    }
}
