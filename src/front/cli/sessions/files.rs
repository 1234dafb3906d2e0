//! `raw sessions files`

use super::blame::SHELL_EDITS;
use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::refresh::Purpose;
use crate::store::ChangedFile;
use crate::sys::human;

#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(help = super::ID_HELP)]
    id: String,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let screen = context.screen;
    let session = context.caught_up_session(&args.id, Purpose::Read)?;
    let files = context.store.changed_files(session.id)?;
    if json {
        return screen.json(
            &serde_json::json!({ "session": session.id, "workspace": session.workspace, "files": files }),
        );
    }
    if files.is_empty() {
        screen.status("It changed no file.");
    } else {
        let row = |file: ChangedFile| {
            [human::grouped(file.changes), human::local_time(file.last_changed_at), file.path]
        };
        screen.table(["CHANGES", "LAST", "FILE"], files.into_iter().map(row))?;
    }
    screen.status(SHELL_EDITS);
    Ok(())
}
