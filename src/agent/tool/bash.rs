//! The `bash` tool.

use std::process::Stdio;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::{Echo, Output, Shell, ToolContext, ToolResult, failed};
use crate::agent::provider::ToolSpec;
use crate::sys::process;

const TIMEOUT_MS: u64 = 600_000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Arguments {
    command: Option<String>,
    timeout_ms: Option<u64>,
    background: bool,
    job: Option<usize>,
    stop: bool,
}

pub(super) fn spec() -> ToolSpec {
    let number = json!({ "type": "integer" });
    let flag = json!({ "type": "boolean" });
    let properties = json!({ "command": { "type": "string" }, "timeout_ms": number, "background": flag, "job": number, "stop": flag });
    let description = format!(
        "Run a {} command in the workspace. With background, it becomes a job: \
         give job instead of command to read its new output, and stop to end it.",
        process::shell_name()
    );
    super::spec("bash", &description, properties, &[])
}

pub(super) async fn run(
    arguments: Arguments,
    context: &ToolContext<'_>,
    output: &mut Output,
    echo: Echo<'_>,
) -> ToolResult {
    let directory = context.session.workspace().path();
    let hidden_variables = context.hidden_variables;
    match (arguments.command.as_deref().filter(|command| !command.is_empty()), arguments.job) {
        (Some(command), _) if arguments.background => {
            let job = context.jobs.start(command, directory, hidden_variables)?;
            output.write(format!("Started job {job}."))
        }
        (Some(command), _) => {
            let shell =
                Shell { command, directory, hidden_variables, stdin: Stdio::null(), separates_stderr: false };
            let timeout = Duration::from_millis(arguments.timeout_ms.unwrap_or(TIMEOUT_MS));
            shell.run(timeout, context.cancel, output, echo).await.map(drop)
        }
        (None, Some(job)) => context.jobs.read(job, arguments.stop, output),
        (None, None) => Err(failed("give a command, or a job")),
    }
}
