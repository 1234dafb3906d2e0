//! `raw acp` and `raw mcp`

use std::num::NonZeroUsize;

use super::context::Context;
use super::run::ModelArgs;
use crate::problem::Problem;
use crate::terminal::screen::Screen;

#[derive(clap::Args)]
pub(super) struct McpArgs {
    /// The most bytes in one reply
    #[arg(long, value_name = "N", default_value = "16384")]
    max_output_bytes: NonZeroUsize,
}

pub(super) fn acp(args: ModelArgs, screen: &mut Screen) -> Result<(), Problem> {
    crate::acp::serve(Context::open(screen)?.store, args.choice())
}

pub(super) fn mcp(args: McpArgs, screen: &mut Screen) -> Result<(), Problem> {
    let Context { store, workspace, .. } = Context::open(screen)?;
    crate::mcp::Server { store, workspace, budget_bytes: args.max_output_bytes.into() }.serve()
}
