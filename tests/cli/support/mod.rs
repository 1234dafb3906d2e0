mod agents;
mod home;
mod model;
mod rpc;
mod sandbox;
mod streams;
mod strict;
mod terminal;
mod transcripts;

pub(crate) use agents::{AGENTS, Agent, OpenCode, Transcript};
pub(crate) use home::{Fixture, zipped};
pub(crate) use model::{ANTHROPIC, Canned, METHODS, Model, OPENAI, RESPONSES};
pub(crate) use rpc::Rpc;
pub(crate) use sandbox::{Ran, Sandbox, eventually, is_running};
pub(crate) use streams::{End, Piece};
pub(crate) use terminal::Terminal;
pub(crate) use transcripts::{ID, lines};
