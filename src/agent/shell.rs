//! A person's own shell command, saved as a turn.

use std::process::Stdio;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::tool::{Output, Shell};
use super::{Event, Failure, Host, Report, toolbox};
use crate::config::{Choice, Config};
use crate::model::message::{Call, Message};
use crate::store::SessionWriter;

pub(crate) struct ShellCommand<'a> {
    pub(crate) command: &'a str,
    pub(crate) stdin: Stdio,
    /// Passes standard error on apart from standard output, though both are saved together.
    pub(crate) split: bool,
}

impl ShellCommand<'_> {
    /// Runs it in the session's workspace. No model is needed, and no rule applies.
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
                ..Call::new(format!("shell_{:x}", crate::model::id::random_uid()), "bash")
            };
            let arguments = serde_json::json!({ "command": self.command }).to_string();
            let mut turn = session.begin_turn(Message::tool_call(call.clone(), arguments.as_str()))?;
            host.show(Event::PromptSaved);

            let mut output = Output::new(turn.session().store());
            let Self { command, stdin, split } = self;
            let directory = turn.session().workspace().path();
            let hidden_variables = &config.key_variables();
            let ending = Shell { command, directory, hidden_variables, stdin, split }
                .run(Duration::MAX, cancel, &mut output, &|stream, bytes| {
                    host.show(Event::ShellOutput(stream, bytes))
                })
                .await;
            // 127 is what a shell says when it cannot start a command.
            report.exit_status = *ending.as_ref().unwrap_or(&Some(127));
            report.note(report.exit_status.map(drop).ok_or(Failure::Cancelled));
            toolbox::save_result(&mut turn, &call, output, ending.map(drop), host)?;
            turn.finish(report.outcome)
        };
        let result = run.await;
        report.note(result);
        report
    }
}
