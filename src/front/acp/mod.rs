//! The Agent Client Protocol on stdio.

mod peer;
mod sessions;
mod turn;
mod updates;

use std::future::ready;
use std::sync::Arc;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, AuthenticateRequest, CancelNotification, CloseSessionRequest, DeleteSessionRequest,
    Implementation, InitializeRequest, InitializeResponse, ListSessionsRequest, LoadSessionRequest,
    McpCapabilities, NewSessionRequest, PromptCapabilities, PromptRequest, ResumeSessionRequest,
    SessionCapabilities, SessionCloseCapabilities, SessionDeleteCapabilities, SessionListCapabilities,
    SessionResumeCapabilities,
};
use agent_client_protocol::{Agent, JsonRpcResponse, Lines, on_receive_notification, on_receive_request};
use futures_util::{StreamExt, sink};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::peer::{Backlog, Peer, protocol_error};
use self::sessions::Sessions;
use super::problem::Problem;
use super::upkeep;
use crate::config::Choice;
use crate::store::Store;
use crate::sys::{runtime, stdio};

/// Serves until standard input ends or a signal comes. Running turns are then cancelled, and saved.
pub(crate) fn serve(store: Store, flags: Choice) -> Result<(), Problem> {
    let sessions = &Arc::new(Sessions::new(store.clone(), flags));
    let backlog = &Arc::<Backlog>::default();
    let tasks = &TaskTracker::new();
    let stop = CancellationToken::new();
    let written = backlog.clone();
    let outgoing =
        sink::unfold((), move |(), line| ready(stdio::send(line).inspect(|()| written.remove_one())));

    // These requests may block on the store, so they are answered on another thread.
    macro_rules! off_thread {
        ($request:ty, $method:ident) => {
            async |request: $request, responder: Responder<_>, connection| {
                let sessions = sessions.clone();
                let peer = Peer::new(connection, backlog);
                tasks.spawn_blocking(move || respond(responder, sessions.$method(request, &peer)));
                Ok(())
            }
        };
    }
    let connection = Agent
        .v1()
        .on_receive_request(
            async |_: InitializeRequest, responder, _| responder.respond(initialize_response()),
            on_receive_request!(),
        )
        .on_receive_request(
            async |_: AuthenticateRequest, responder, _| responder.respond(Default::default()),
            on_receive_request!(),
        )
        .on_receive_request(off_thread!(NewSessionRequest, create), on_receive_request!())
        .on_receive_request(off_thread!(LoadSessionRequest, load), on_receive_request!())
        .on_receive_request(off_thread!(ResumeSessionRequest, resume), on_receive_request!())
        .on_receive_request(off_thread!(ListSessionsRequest, list), on_receive_request!())
        .on_receive_request(off_thread!(CloseSessionRequest, close), on_receive_request!())
        .on_receive_request(off_thread!(DeleteSessionRequest, delete), on_receive_request!())
        .on_receive_request(
            // Prompts are handled on this thread, so that a cancel which follows a prompt always finds its
            // turn.
            async |request: PromptRequest, responder, connection| {
                sessions.prompt(request, responder, Peer::new(connection, backlog));
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |notification: CancelNotification, _| {
                sessions.cancel(&notification.session_id);
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_with(Lines::new(outgoing, stdio::incoming().map(Ok)), async |connection| {
            tokio::select! {
                () = connection.incoming_closed() => {}
                () = stop.cancelled() => {}
                () = upkeep::sweep_while_idle(&store, || sessions.is_idle()) => {}
            }
            tasks.close();
            tasks.wait().await;
            let sessions = sessions.clone();
            let _ = tasks.spawn_blocking(move || sessions.close_all()).await;
            Ok(())
        });

    let runtime = runtime::new().map_err(Problem::starting)?;
    let served = runtime.block_on(runtime::cancel_on_signal(&stop, connection));
    backlog.abandon();
    sessions.close_all();
    served?.map_err(|error| Problem::runtime(format!("the connection to the client failed: {error}")))
}

fn respond<T: JsonRpcResponse>(responder: Responder<T>, result: Result<T, Problem>) {
    // Responding fails only if the client has gone.
    let _ = responder.respond_with_result(result.map_err(protocol_error));
}

fn initialize_response() -> InitializeResponse {
    let sessions = SessionCapabilities::new()
        .list(SessionListCapabilities::new())
        .resume(SessionResumeCapabilities::new())
        .close(SessionCloseCapabilities::new())
        .delete(SessionDeleteCapabilities::new());
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .mcp_capabilities(McpCapabilities::new().http(true))
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .session_capabilities(sessions);
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .agent_info(Implementation::new("raw", env!("CARGO_PKG_VERSION")))
}
