//! What keeps running between a session's turns: its MCP servers and background jobs.

use std::collections::{BTreeMap, HashSet};

use futures_util::future::join_all;

use super::tool::{Jobs, Server, ToolContext};
use super::{Event, Host};
use crate::config::ServerAddress;

/// Dropping this kills them all. [`Self::close`] lets the servers end in good order.
#[derive(Default)]
pub(crate) struct Processes {
    pub(crate) jobs: Jobs,
    pub(super) servers: Vec<Server>,
    /// Servers that the front end asks for, beside the agent's own.
    pub(crate) extra_servers: BTreeMap<String, ServerAddress>,
    /// What has been said of tools and rules, and need not be again.
    pub(super) mentioned: HashSet<String>,
}

impl Processes {
    pub(crate) async fn close(&mut self) {
        join_all(self.servers.drain(..).map(Server::close)).await;
    }
}

/// Makes `servers` those that are `wanted`, in order. One that will not start is mentioned and left out.
pub(super) async fn align(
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
        let left_out = |reason| {
            host.show(Event::Notice(&format!("the tools of MCP server {name} are left out: {reason}")))
        };
        Server::start(name, entry, context).await.map_err(left_out).ok()
    });
    let started = context.cancel.run_until_cancelled(join_all(starts)).await;
    servers.extend(started.into_iter().flatten().flatten());
    servers.sort_by(|a, b| a.name.cmp(&b.name));
}
