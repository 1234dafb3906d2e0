//! `raw sessions files`

use crate::catch_up::Purpose;
use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::front::terminal::blame;
use crate::store::ChangedFile;
use crate::sys::human;
use crate::sys::printable::printable_line;

#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(help = super::ID_HELP)]
    id: String,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let screen = context.screen;
    let session = context.caught_up_session(&args.id, Purpose::Read)?;
    let files = context.store.changed_files(session.id)?;
    let (commits, pull_requests) =
        (context.store.commits(session.id)?, context.store.pull_requests(session.id)?);
    if json {
        return screen.json(
            &serde_json::json!({ "session": session.id, "workspace": session.workspace, "files": files, "commits": commits, "pull_requests": pull_requests }),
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
    blame::made_by_session(&commits, &pull_requests)
        .iter()
        .try_for_each(|line| screen.print(screen.filled(&printable_line(line))))
}
