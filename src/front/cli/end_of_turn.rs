//! `raw end-of-turn`, the hook that `raw setup` installs. It prints nothing and always succeeds.
//!
//! The import runs in a process of its own, so that a long one neither holds up the agent nor ends with it.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::agents::launch::Homes;
use super::context::Context;
use crate::front::terminal::screen::Screen;
use crate::import::{self, ReadBudget, Sources};
use crate::sys::programs;

/// A usual turn is stored within this time, and so before the agent can delete it.
const WAIT_LIMIT: Duration = Duration::from_millis(30);
/// An agent may run its hook just before it writes the turn's last record, so the import runs again after this time.
const SECOND_LOOK_AFTER: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    homes: Homes,
    /// Import in this process, however long it takes
    #[arg(long, conflicts_with_all = ["state_home", "config_home"])]
    wait: bool,
    /// What the agent says about the turn. It is not read
    event: Vec<OsString>,
}

pub(super) fn run(args: Args, screen: &mut Screen) {
    // Whatever goes wrong here, the next command meets it too and reports it.
    if !args.wait {
        let _ = start_import(args);
    } else if let Ok(context) = Context::open(screen) {
        import::catch_up(&context.store, Sources::All, ReadBudget::UNLIMITED);
        thread::sleep(SECOND_LOOK_AFTER);
        import::catch_up(&context.store, Sources::All, ReadBudget::UNLIMITED);
    }
}

fn start_import(args: Args) -> io::Result<()> {
    let mut import = programs::detach(&mut Command::new(std::env::current_exe()?))
        .args(["end-of-turn", "--wait"])
        .envs(args.homes.variables())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let (done, finished) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        // An agent reports an error if the event that it writes to a hook is left unread.
        if !io::stdin().is_terminal() {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
        }
        done.send(import.wait())
    })?;
    let _ = finished.recv_timeout(WAIT_LIMIT);
    Ok(())
}
