//! A person's own shell command, saved as a turn.

use std::process::Stdio;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::tool::{Output, Shell};
use super::{Event, Host, Report, toolbox};
use crate::config::{Choice, Config};
use crate::model::message::{Call, Message};
use crate::model::turn::Outcome;
use crate::store::SessionWriter;

/// The exit status that a shell gives when it cannot start a command.
const CANNOT_START: i32 = 127;

pub(crate) struct ShellCommand<'a> {
    pub(crate) command: &'a str,
    pub(crate) stdin: Stdio,
    /// Whether standard error is echoed separately from standard output. The two are saved together either
    /// way.
    pub(crate) separates_stderr: bool,
}

impl ShellCommand<'_> {
    /// Runs the command in the session's workspace. No model is needed, and no tool rule applies.
    pub(crate) async fn run(
        self,
        (choice, config): &(Choice, Config),
        session: &mut SessionWriter,
        host: &dyn Host,
        cancel: &CancellationToken,
    ) -> Report {
        let mut report = Report::new();
        let run = async {
            super::remember(choice, None, session)?;
            let call = Call {
                by_user: true,
                ..Call::new(format!("shell_{:x}", crate::model::id::random_i64()), "bash")
            };
            let arguments = serde_json::json!({ "command": self.command }).to_string();
            let mut turn = session.begin_turn(Message::tool_call(call.clone(), arguments.as_str()))?;
            host.show(Event::PromptSaved);

            let mut output = Output::new(turn.session().store());
            let Self { command, stdin, separates_stderr } = self;
            let directory = turn.session().workspace().path();
            let hidden_variables = &config.key_variables();
            let ending = Shell { command, directory, hidden_variables, stdin, separates_stderr }
                .run(Duration::MAX, cancel, &mut output, &|stream, bytes| {
                    host.show(Event::ShellOutput(stream, bytes))
                })
                .await;
            report.exit_status = match &ending {
                Ok(status) => *status,
                Err(_) => Some(CANNOT_START),
            };
            if report.exit_status.is_none() {
                report.outcome = Outcome::Cancelled;
            }
            toolbox::save_result(&mut turn, &call, output, ending.map(drop), host)?;
            turn.finish(report.outcome)
        };
        let result = run.await;
        report.note(result);
        report
    }
}
