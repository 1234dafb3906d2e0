//! The session methods, and the sessions that a client has open.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    self as acp, CloseSessionRequest, CloseSessionResponse, DeleteSessionRequest, DeleteSessionResponse,
    ListSessionsRequest, ListSessionsResponse, LoadSessionRequest, LoadSessionResponse, McpServer,
    NewSessionRequest, NewSessionResponse, PromptRequest, PromptResponse, ResumeSessionRequest,
    ResumeSessionResponse, SessionInfo,
};
use tokio_util::sync::CancellationToken;

use super::peer::Peer;
use super::turn::{self, Grants, Turn};
use super::updates::Replay;
use crate::agent::{Failure, Work, Worker, WorkerSetup};
use crate::catch_up::{CatchUp, Purpose};
use crate::config::{Choice, ServerAddress, header};
use crate::front::problem::Problem;
use crate::front::upkeep;
use crate::model::error::Error;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::{ListQuery, Session, SessionWriter, Store, Unfinished};

const PAGE: usize = 50;

pub(super) struct Sessions {
    store: Store,
    /// The flags that the server was started with. They do not override a session's saved choice.
    flags: Choice,
    open: Mutex<HashMap<SessionId, (Worker, Grants)>>,
}

impl Sessions {
    pub(super) fn new(store: Store, flags: Choice) -> Self {
        Self { store, flags, open: Mutex::default() }
    }

    pub(super) fn create(&self, request: NewSessionRequest, _: &Peer) -> Result<NewSessionResponse, Problem> {
        let workspace = Workspace::at(absolute(&request.cwd)?)
            .map_err(|error| Problem::usage(crate::sys::human::causes(&error)))?;
        let writer = self.store.create(workspace)?;
        let id = writer.id();
        self.start(id, Some(writer), request.mcp_servers)?;
        Ok(NewSessionResponse::new(id.to_string()))
    }

    pub(super) fn resume(
        &self,
        request: ResumeSessionRequest,
        _: &Peer,
    ) -> Result<ResumeSessionResponse, Problem> {
        self.reopen(&request.session_id, &request.cwd, request.mcp_servers)
            .map(|_| ResumeSessionResponse::new())
    }

    /// Replays the whole history, a batch at a time, before it answers.
    pub(super) fn load(
        &self,
        request: LoadSessionRequest,
        peer: &Peer,
    ) -> Result<LoadSessionResponse, Problem> {
        if let Some(saved) = self.reopen(&request.session_id, &request.cwd, request.mcp_servers)? {
            let mut replay = Replay::new(&self.store, saved.workspace.path());
            for item in self.store.items(saved.id, None)? {
                if !replay.updates(item?).into_iter().all(|update| peer.update(saved.id, update)) {
                    break;
                }
            }
        }
        Ok(LoadSessionResponse::new())
    }

    pub(super) fn list(
        &self,
        request: ListSessionsRequest,
        _: &Peer,
    ) -> Result<ListSessionsResponse, Problem> {
        let workspace = request.cwd.as_deref().map(absolute).transpose()?.map(Workspace::recorded);
        let before = request.cursor.as_deref().map(str::parse).transpose()?;
        let refresh = CatchUp::new(&self.store);
        upkeep::log(match &workspace {
            Some(workspace) => refresh.around(workspace),
            None => refresh.all(),
        });
        let page = self.store.list(&ListQuery { workspace, before, limit: PAGE, ..ListQuery::default() })?;
        // The protocol cannot list a session that has no folder.
        let with_folder = page.sessions.into_iter().filter(|session| !session.workspace.is_nowhere());
        let info = |session: Session| {
            let cwd = session.workspace.path().to_string_lossy().into_owned();
            SessionInfo::new(session.id.to_string(), cwd)
                .title(session.title)
                .updated_at(session.last_activity_at.to_string())
        };
        Ok(ListSessionsResponse::new(with_folder.map(info).collect())
            .next_cursor(page.next_cursor.map(|cursor| cursor.to_string())))
    }

    pub(super) fn close(
        &self,
        request: CloseSessionRequest,
        _: &Peer,
    ) -> Result<CloseSessionResponse, Problem> {
        let id = parse(&request.session_id)?;
        if !self.stop(id) {
            self.store.session(id)?;
        }
        Ok(CloseSessionResponse::new())
    }

    /// Deleting a session that does not exist succeeds.
    pub(super) fn delete(
        &self,
        request: DeleteSessionRequest,
        _: &Peer,
    ) -> Result<DeleteSessionResponse, Problem> {
        let deleted = parse(&request.session_id).and_then(|id| {
            self.stop(id);
            Ok(self.store.delete(id, Unfinished::Refuse)?)
        });
        match deleted {
            Err(problem) if !problem.is_not_found => Err(problem),
            _ => Ok(DeleteSessionResponse::new()),
        }
    }

    pub(super) fn prompt(&self, request: PromptRequest, responder: Responder<PromptResponse>, peer: Peer) {
        let open = self.open();
        let found = parse(&request.session_id).and_then(|id| {
            let not_open = || Problem {
                is_not_found: true,
                ..Problem::runtime(format!("session {id} is not open")).hint("load or resume it first")
            };
            Ok((
                id,
                open.get(&id).ok_or_else(not_open)?,
                turn::prompt_from(request.prompt)?,
                self.flags_for(id)?,
            ))
        });
        match found {
            Ok((id, (worker, grants), prompt, flags)) => {
                let withdrawal = responder.cancellation();
                let ended = CancellationToken::new();
                let turn = Turn::new(id, peer, grants.clone(), responder, ended.clone().drop_guard());
                let cancel = worker.begin(Work::Prompt(prompt), flags, Box::new(turn));
                tokio::spawn(ended.run_until_cancelled_owned(async move {
                    withdrawal.cancelled().await;
                    cancel.cancel();
                }));
            }
            Err(problem) => super::respond(responder, Err(problem)),
        }
    }

    pub(super) fn cancel(&self, id: &acp::SessionId) {
        let open = self.open();
        if let Some((worker, _)) = parse(id).ok().and_then(|id| open.get(&id)) {
            worker.cancel();
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        !self.open().values().any(|(worker, _)| worker.is_running())
    }

    pub(super) fn close_all(&self) {
        let open = std::mem::take(&mut *self.open());
        for (worker, _) in open.values() {
            worker.cancel();
        }
        for (worker, _) in open.into_values() {
            worker.close();
        }
    }

    /// The session is read for each prompt, because a terminal may have switched its agent since the last one.
    fn flags_for(&self, id: SessionId) -> Result<Choice, Problem> {
        let state = match self.store.host_state(id) {
            // A new session is saved only with its first prompt.
            Err(Error::NotFound { .. }) => None,
            state => state?,
        };
        Ok(self.flags.as_defaults_for(&Choice::remembered(state.as_ref())))
    }

    /// Opens a saved session with these servers. One that is open here and not yet saved stays as it is.
    fn reopen(
        &self,
        id: &acp::SessionId,
        cwd: &Path,
        servers: Vec<McpServer>,
    ) -> Result<Option<Session>, Problem> {
        let id = parse(id)?;
        let is_running = self.open().get(&id).map(|(worker, _)| worker.is_running());
        upkeep::log(CatchUp::new(&self.store).all());
        let mut session = match (self.store.session(id), is_running) {
            (_, Some(true)) => return Err(Failure::TurnRunning.into()),
            (Err(Error::NotFound { .. }), Some(false)) => return Ok(None),
            (session, _) => session?,
        };
        self.stop(id);
        upkeep::log(CatchUp::new(&self.store).session(id, Purpose::Continue));
        // Claim the session briefly, to fail now if another process holds it.
        drop(self.store.resume(id)?);
        // A session with no folder takes the one that the editor gave.
        if session.workspace.is_nowhere() {
            session.workspace = Workspace::at(absolute(cwd)?)?;
            self.store.move_session(id, &session.workspace)?;
        }
        self.start(id, None, servers)?;
        Ok(Some(session))
    }

    fn start(
        &self,
        id: SessionId,
        writer: Option<SessionWriter>,
        servers: Vec<McpServer>,
    ) -> Result<(), Problem> {
        let servers = servers.into_iter().map(server_entry).collect();
        let worker = Worker::start(WorkerSetup { store: self.store.clone(), id, writer, servers })
            .map_err(Problem::starting)?;
        self.open().insert(id, (worker, Grants::default()));
        Ok(())
    }

    /// Closes a session, and says whether it was open.
    fn stop(&self, id: SessionId) -> bool {
        let Some((worker, _)) = self.open().remove(&id) else { return false };
        worker.close();
        true
    }

    fn open(&self) -> MutexGuard<'_, HashMap<SessionId, (Worker, Grants)>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An id is opaque to a client, so one that is no UUID is simply not found.
fn parse(id: &acp::SessionId) -> Result<SessionId, Problem> {
    id.0.parse().map_err(|error: Error| Problem { is_not_found: true, ..Problem::runtime(error) })
}

fn absolute(cwd: &Path) -> Result<&Path, Problem> {
    if cwd.is_absolute() { Ok(cwd) } else { Err(Problem::usage("cwd must be an absolute path")) }
}

fn server_entry(server: McpServer) -> (String, ServerAddress) {
    let unsupported =
        || ServerAddress::Unusable("raw reaches servers only on stdio and over streamable HTTP".into());
    match server {
        McpServer::Stdio(server) => {
            let env = server.env.into_iter().map(|variable| (variable.name, variable.value)).collect();
            (server.name, ServerAddress::Stdio { command: server.command, args: server.args, env })
        }
        McpServer::Http(server) => {
            let headers: Result<_, _> =
                server.headers.iter().map(|given| header(&given.name, &given.value)).collect();
            let address = headers.and_then(|headers| ServerAddress::http(&server.url, headers));
            (server.name, address.unwrap_or_else(ServerAddress::Unusable))
        }
        McpServer::Sse(server) => (server.name, unsupported()),
        _ => ("of an unknown kind".into(), unsupported()),
    }
}
