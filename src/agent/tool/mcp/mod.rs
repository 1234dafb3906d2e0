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

    /// Fails with no reason if it merely took too long.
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
                    greet(child.insert(Child::spawn(command, args, env, context)?).pipes()?, lifecycle)
                        .await?
                }
                ServerAddress::Http { url, headers } => {
                    greet(over_http(url, headers, context)?, lifecycle).await?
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
        Err(Child::last_words(child.as_ref()).await.map(|words| format!("it says: {words}")).or(reason))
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

    /// Asks for its tools again, as they may have changed. If it does not say, they stay as they were.
    pub(crate) async fn list_tools(&mut self, context: &ToolContext<'_>) {
        if let Ok(Ok(tools)) =
            timeout(START_TIMEOUT.min(context.timeout), self.service.list_all_tools()).await
        {
            self.tools = tools;
        }
    }

    /// What it wants a model to know of its tools.
    pub(crate) fn instructions(&self) -> Option<String> {
        let info = self.service.peer_info()?;
        let (words, _) = text::split_chars(info.instructions.as_deref()?.trim(), MAX_INSTRUCTION_CHARS);
        (!words.is_empty()).then(|| format!("The MCP server {} says of its tools:\n{words}", self.name))
    }

    /// Its tools, each named `server__tool`, which a provider may not take as it is.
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
            Some(Ok(Ok(result))) => Ok(result),
            Some(Ok(Err(error))) => {
                let words = Child::last_words(self.child.as_ref().filter(|_| !self.is_alive())).await;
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

/// An address or a header may hold a key, and an error may repeat either.
fn without_keys(reason: String, address: &ServerAddress) -> String {
    let ServerAddress::Http { url, headers } = address else { return reason };
    provider::without_header_keys(reason.replace(url.as_str(), &provider::shown(url)), headers)
}

async fn greet<E, A>(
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
        // Its own text starts with the names of the transport's types.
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
