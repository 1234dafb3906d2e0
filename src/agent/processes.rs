//! What keeps running between a session's turns: its MCP servers and background jobs.

use std::collections::{BTreeMap, HashSet};

use futures_util::future::join_all;

use super::tool::{Jobs, Server, ToolContext};
use super::{Event, Host};
use crate::config::ServerAddress;

/// Dropping this kills every process. [`Self::close`] first gives the servers time to exit cleanly.
#[derive(Default)]
pub(crate) struct Processes {
    pub(crate) jobs: Jobs,
    pub(super) servers: Vec<Server>,
    /// Servers that the front end asks for, beside the agent's own.
    pub(crate) extra_servers: BTreeMap<String, ServerAddress>,
    /// The warnings about tools and rules that have been shown, so that each is shown only once.
    pub(super) mentioned: HashSet<String>,
}

impl Processes {
    pub(crate) async fn close(&mut self) {
        join_all(self.servers.drain(..).map(Server::close)).await;
    }
}

/// Starts and stops servers until `servers` matches `wanted`, sorted by name. A server that fails to start is
/// reported and left out.
pub(super) async fn reconcile_servers(
    servers: &mut Vec<Server>,
    wanted: &BTreeMap<String, ServerAddress>,
    context: &ToolContext<'_>,
    host: &dyn Host,
) {
    let stale = servers
        .extract_if(.., |server| !server.is_alive() || wanted.get(&server.name) != Some(&server.address));
    join_all(stale.map(Server::close)).await;
    context
        .cancel
        .run_until_cancelled(join_all(servers.iter_mut().map(|server| server.list_tools(context))))
        .await;
    let missing = wanted.iter().filter(|(name, _)| !servers.iter().any(|server| server.name == **name));
    let starts = missing.map(|(name, entry)| async move {
        match Server::start(name, entry, context).await {
            Ok(server) => Some(server),
            Err(reason) => {
                host.show(Event::Notice(&format!("the tools of MCP server {name} are left out: {reason}")));
                None
            }
        }
    });
    let started = context.cancel.run_until_cancelled(join_all(starts)).await;
    servers.extend(started.unwrap_or_default().into_iter().flatten());
    servers.sort_by(|a, b| a.name.cmp(&b.name));
}
