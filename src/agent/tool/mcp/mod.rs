//! MCP servers, as a source of tools.

mod child;

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Url;
use reqwest::header::HeaderMap;
use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, ClientConfig, ContentBlock, Implementation, ProtocolVersion, Tool};
use rmcp::service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use tokio::time::timeout;

use self::child::Child;
use super::{Output, ToolContext, ToolResult, failed};
use crate::agent::provider::{self, ToolSpec};
use crate::config::ServerAddress;
use crate::model::message::Image;
use crate::sys::text;

const START_TIMEOUT: Duration = Duration::from_secs(30);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_INSTRUCTION_CHARS: usize = 4000;
/// The last version that has the `initialize` handshake.
const LEGACY_VERSION: ProtocolVersion = ProtocolVersion::V_2025_11_25;

type Connection = RunningService<RoleClient, ClientConfig>;

/// A server that is connected. Dropping it kills the server's process, if it has one.
pub(crate) struct Server {
    pub(crate) name: String,
    pub(crate) address: ServerAddress,
    service: Connection,
    tools: Vec<Tool>,
    child: Option<Child>,
}

impl Server {
    pub(crate) async fn start(
        name: &str,
        address: &ServerAddress,
        context: &ToolContext<'_>,
    ) -> Result<Self, String> {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let newest = ClientLifecycleMode::Auto { preferred_versions, legacy_version: Some(LEGACY_VERSION) };
        match Self::connect(name, address, newest, context).await {
            // Some servers end, or refuse, at any request before `initialize`.
            Err(Some(_)) => Self::connect(name, address, ClientLifecycleMode::Initialize, context).await,
            connected => connected,
        }
        .map_err(|reason| reason.unwrap_or("it did not answer in time".into()))
    }

    /// Connects and lists the server's tools. The error is `None` if the server only timed out.
    async fn connect(
        name: &str,
        address: &ServerAddress,
        lifecycle: ClientLifecycleMode,
        context: &ToolContext<'_>,
    ) -> Result<Self, Option<String>> {
        let mut child = None;
        let connect = async {
            let service = match address {
                ServerAddress::Stdio { command, args, env } => {
                    let child = child.insert(Child::spawn(command, args, env, context)?);
                    handshake(child.pipes()?, lifecycle).await?
                }
                ServerAddress::Http { url, headers } => {
                    handshake(over_http(url, headers, context)?, lifecycle).await?
                }
                ServerAddress::Unusable(reason) => return Err(reason.clone()),
            };
            let tools = service.list_all_tools().await.map_err(|error| error.to_string())?;
            Ok((service, tools))
        };
        let reason = match timeout(START_TIMEOUT.min(context.timeout), connect).await {
            Ok(Ok((service, tools))) => {
                return Ok(Self { name: name.to_owned(), address: address.clone(), service, tools, child });
            }
            Ok(Err(reason)) => Some(without_keys(reason, address)),
            Err(_) => None,
        };
        Err(Child::last_error_line(child.as_ref()).await.map(|words| format!("it says: {words}")).or(reason))
    }

    /// Ends the connection, and gives the server's process time to end by itself.
    pub(crate) async fn close(mut self) {
        let _ = self.service.close_with_timeout(CLOSE_TIMEOUT).await;
        if let Some(child) = self.child {
            child.end().await;
        }
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.service.is_transport_closed()
    }

    /// Lists the server's tools again, as they may have changed. On failure the old list is kept.
    pub(crate) async fn list_tools(&mut self, context: &ToolContext<'_>) {
        if let Ok(Ok(tools)) =
            timeout(START_TIMEOUT.min(context.timeout), self.service.list_all_tools()).await
        {
            self.tools = tools;
        }
    }

    /// The server's instructions about its tools, worded for the system prompt.
    pub(crate) fn instructions(&self) -> Option<String> {
        let info = self.service.peer_info()?;
        let (words, _) = text::split_chars(info.instructions.as_deref()?.trim(), MAX_INSTRUCTION_CHARS);
        (!words.is_empty()).then(|| format!("The MCP server {} says of its tools:\n{words}", self.name))
    }

    /// The server's tools, each named `server__tool`. A name may still need rewriting before a provider
    /// accepts it.
    pub(crate) fn specs(&self) -> impl Iterator<Item = ToolSpec> {
        self.tools.iter().map(|tool| ToolSpec {
            name: format!("{}__{}", self.name, tool.name),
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
        let call = timeout(context.timeout, self.service.call_tool(request));
        let result = match context.cancel.run_until_cancelled(call).await {
            None => Err("cancelled".to_owned()),
            Some(Err(_)) => Err(format!(
                "the MCP server {} did not answer in {} ms",
                self.name,
                context.timeout.as_millis()
            )),
            Some(Ok(Ok(result))) => Ok(result),
            Some(Ok(Err(error))) => {
                let words = Child::last_error_line(self.child.as_ref().filter(|_| !self.is_alive())).await;
                Err(format!(
                    "the MCP server {} failed: {}",
                    self.name,
                    words.unwrap_or_else(|| without_keys(error.to_string(), &self.address))
                ))
            }
        };
        let result = result.map_err(failed)?;

        let mut texts = Vec::new();
        for block in result.content {
            match block {
                ContentBlock::Text(text) => texts.push(text.text),
                ContentBlock::Image(image) => {
                    if let Ok(bytes) = BASE64_STANDARD.decode(image.data) {
                        output.images.push(Image::new(image.mime_type, bytes));
                    }
                }
                other => texts.push(serde_json::json!(other).to_string()),
            }
        }
        if texts.is_empty()
            && let Some(content) = result.structured_content
        {
            texts.push(content.to_string());
        }
        output.failed = result.is_error == Some(true);
        output.write(texts.join("\n"))
    }
}

/// Removes keys from an error message, which may repeat the server's URL or headers.
fn without_keys(reason: String, address: &ServerAddress) -> String {
    let ServerAddress::Http { url, headers } = address else { return reason };
    provider::without_header_keys(reason.replace(url.as_str(), &provider::shown(url)), headers)
}

async fn handshake<E, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
    lifecycle: ClientLifecycleMode,
) -> Result<Connection, String>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let mut client =
        ClientConfig::new(Default::default(), Implementation::new("raw", env!("CARGO_PKG_VERSION")));
    client.protocol_version = LEGACY_VERSION;
    serve_client_with_lifecycle(client, transport, lifecycle).await.map_err(|error| match error {
        // This variant's message starts with the transport's type names, so the inner error is shown instead.
        rmcp::service::ClientInitializeError::TransportError { error, .. } => error.error.to_string(),
        other => other.to_string(),
    })
}

fn over_http(
    url: &Url,
    headers: &HeaderMap,
    context: &ToolContext,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, String> {
    let client = provider::client(url, context.timeout).map_err(|error| provider::root_cause(&error))?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    config.custom_headers = headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
    Ok(StreamableHttpClientTransport::with_client(client, config))
}
