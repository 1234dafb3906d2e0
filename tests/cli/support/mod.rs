mod model;
mod rpc;
mod sandbox;
mod strict;
mod terminal;
mod transcripts;

pub(crate) use model::{Canned, METHODS, Model, OPENAI};
pub(crate) use rpc::Rpc;
pub(crate) use sandbox::{Ran, Sandbox, eventually, is_running};
pub(crate) use terminal::Terminal;
pub(crate) use transcripts::{ID, lines};
