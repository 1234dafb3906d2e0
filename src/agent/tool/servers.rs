//! MCP servers on stdio, as a source of tools.

use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, ContentBlock, ProtocolVersion, Tool};
use rmcp::service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use tokio::time::timeout;

use super::process::Group;
use super::{Output, ToolContext, ToolResult, failed};
use crate::agent::config::ServerEntry;
use crate::agent::provider::{self, ToolSpec};
use crate::model::message::Image;

const START_TIMEOUT: Duration = Duration::from_secs(30);

/// A server that is running. Dropping it ends the server.
pub(crate) struct Server {
    pub(crate) name: String,
    pub(crate) entry: ServerEntry,
    service: RunningService<RoleClient, ()>,
    tools: Vec<Tool>,
    _process: Group,
}

impl Server {
    pub(crate) async fn start(
        name: &str,
        entry: &ServerEntry,
        context: &ToolContext<'_>,
    ) -> Result<Self, String> {
        let mut command = tokio::process::Command::new(&entry.command);
        command
            .args(&entry.args)
            .envs(&entry.env)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let spawned = Group::spawn(command, context.session.workspace().path(), context.hidden_variables);
        let mut process =
            spawned.map_err(|error| format!("cannot run {}: {error}", entry.command.display()))?;
        let transport =
            process.leader.stdout().take().zip(process.leader.stdin().take()).ok_or("it has no pipes")?;

        let lifecycle = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: None,
        };
        let connect = async {
            let service = serve_client_with_lifecycle((), transport, lifecycle)
                .await
                .map_err(|error| error.to_string())?;
            let tools = service.list_all_tools().await.map_err(|error| error.to_string())?;
            Ok(Self { name: name.to_owned(), entry: entry.clone(), service, tools, _process: process })
        };
        timeout(START_TIMEOUT.min(context.timeout), connect)
            .await
            .unwrap_or_else(|_| Err("it did not answer in time".to_owned()))
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.service.is_transport_closed()
    }

    /// Its tools, each named `server__tool`.
    pub(crate) fn specs(&self) -> impl Iterator<Item = ToolSpec> {
        self.tools.iter().map(|tool| ToolSpec {
            name: provider::valid_name(&format!("{}__{}", self.name, tool.name), 64),
            description: tool.description.as_deref().unwrap_or_default().to_owned(),
            parameters: tool.schema_as_json_value(),
        })
    }

    /// Calls the tool that is at `index` of [`Self::specs`].
    pub(crate) async fn call(
        &self,
        index: usize,
        arguments: &str,
        context: &ToolContext<'_>,
        output: &mut Output,
    ) -> ToolResult {
        let request = CallToolRequestParams::new(self.tools[index].name.clone())
            .with_arguments(super::parse(arguments)?);
        let result = match context
            .cancel
            .run_until_cancelled(timeout(context.timeout, self.service.call_tool(request)))
            .await
        {
            None => Err("cancelled".to_owned()),
            Some(Err(_)) => Err(format!(
                "the MCP server {} did not answer in {} ms",
                self.name,
                context.timeout.as_millis()
            )),
            Some(Ok(result)) => {
                result.map_err(|error| format!("the MCP server {} failed: {error}", self.name))
            }
        };
        let result = result.map_err(failed)?;

        let mut texts = Vec::new();
        for block in result.content {
            match block {
                ContentBlock::Text(text) => texts.push(text.text),
                ContentBlock::Image(image) => {
                    output.images.extend(
                        BASE64_STANDARD
                            .decode(image.data)
                            .ok()
                            .map(|bytes| Image::new(image.mime_type, bytes)),
                    );
                }
                other => texts.push(serde_json::json!(other).to_string()),
            }
        }
        texts.extend(
            result.structured_content.filter(|_| texts.is_empty()).map(|content| content.to_string()),
        );
        output.failed = result.is_error == Some(true);
        output.write(texts.join("\n"))
    }
}
