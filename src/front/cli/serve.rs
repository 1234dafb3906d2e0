//! `raw acp` and `raw dashboard`

use super::context::Context;
use super::run::ModelArgs;
use crate::front::problem::Problem;
use crate::front::terminal::screen::Screen;

pub(super) fn acp(args: ModelArgs, screen: &mut Screen) -> Result<(), Problem> {
    crate::front::acp::serve(Context::open(screen)?.store, args.choice())
}

#[derive(clap::Args)]
pub(super) struct DashboardArgs {
    /// The port to listen on at 127.0.0.1; 0 picks a free one
    #[arg(long, value_name = "N", default_value = "8787")]
    port: u16,
    /// Print the address without opening a browser
    #[arg(long)]
    no_open: bool,
    /// Show keys and passwords instead of masking them
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    model: ModelArgs,
}

pub(super) fn dashboard(args: DashboardArgs, screen: &mut Screen) -> Result<(), Problem> {
    let Context { store, workspace, screen, .. } = Context::open(screen)?.showing_secrets(args.show_secrets);
    let dashboard =
        crate::front::dashboard::Dashboard::bind(args.port, store, workspace, args.model.choice())?;
    screen.print(dashboard.url())?;
    screen.status("Anyone with this address can run commands as you. Ctrl+C stops the dashboard.");
    if !args.no_open && open::that_detached(dashboard.launch_url()).is_err() {
        screen.status("No browser could be started; open the address yourself.");
    }
    dashboard.serve()
}
