mod model;
mod sandbox;
mod strict;

pub(crate) use model::{Canned, METHODS, Model, OPENAI};
pub(crate) use sandbox::{Ran, Sandbox, eventually, is_running};
