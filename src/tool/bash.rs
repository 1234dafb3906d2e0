//! The `bash` tool.

use std::process::Stdio;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::{Bench, Output, Shell, ToolResult};
use crate::provider::ToolSpec;

const TIMEOUT_MS: u64 = 600_000;

#[derive(Deserialize)]
pub(super) struct Arguments {
    command: String,
    timeout_ms: Option<u64>,
}

pub(super) fn spec() -> ToolSpec {
    let properties = json!({ "command": { "type": "string" }, "timeout_ms": { "type": "integer" } });
    super::spec("bash", "Run a shell command in the workspace.", properties, &["command"])
}

pub(super) async fn run(arguments: Arguments, bench: &Bench<'_>, output: &mut Output) -> ToolResult {
    let shell = Shell {
        command: &arguments.command,
        directory: bench.session.workspace().path(),
        hidden_variables: bench.hidden_variables,
        stdin: Stdio::null(),
        split: false,
    };
    let timeout = Duration::from_millis(arguments.timeout_ms.unwrap_or(TIMEOUT_MS));
    shell.run(timeout, bench.cancel, output, &|_, _| {}).await.map(drop)
}
