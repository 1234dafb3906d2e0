mod agents;
mod dashboard;
mod embedding_model;
mod home;
mod model;
mod originals;
mod portable;
#[cfg(unix)]
mod postgres;
mod rpc;
mod sandbox;
mod streams;
mod strict;
mod terminal;
mod transcripts;

pub(crate) use agents::{AGENTS, Agent, OpenCode, Transcript};
pub(crate) use dashboard::Server;
pub(crate) use embedding_model::{Hub, embedding_model};
pub(crate) use home::{Fixture, zipped};
pub(crate) use model::{ANTHROPIC, Canned, METHODS, Model, OPENAI, RESPONSES};
pub(crate) use originals::kept_in;
pub(crate) use portable::{LINE_END, assert_private, copy_folder, shell_line, was_killed};
#[cfg(unix)]
pub(crate) use postgres::{Link, PASSWORD, Postgres};
pub(crate) use rpc::{Rpc, ask_over_mcp};
#[cfg(unix)]
pub(crate) use sandbox::is_running;
pub(crate) use sandbox::{Ran, Sandbox, eventually};
pub(crate) use streams::{End, Piece};
pub(crate) use terminal::Terminal;
pub(crate) use transcripts::{ID, LiveTranscript, lines};
