//! `raw sessions outline`

use crate::catch_up::Purpose;
use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::front::terminal::labels;
use crate::store::TurnOutline;
use crate::sys::human;

#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(help = super::ID_HELP)]
    id: String,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let screen = context.screen;
    let session = context.caught_up_session(&args.id, Purpose::Read)?;
    let turns = context.store.outline(session.id)?;
    let turns_off_path = context.store.turns_off_path(session.id)?;
    if json {
        return screen.json(
            &serde_json::json!({ "session": session.id, "turns": turns, "turns_off_path": turns_off_path }),
        );
    }
    let row = |TurnOutline { turn, created_at, prompt, tool_calls, files, .. }| {
        [
            turn.to_string(),
            human::local_time(created_at),
            tool_calls.to_string(),
            files.len().to_string(),
            prompt,
        ]
    };
    screen.table(["TURN", "BEGAN", "CALLS", "FILES", "PROMPT"], turns.into_iter().map(row))?;
    if let Some(line) = labels::turns_off_path(turns_off_path, &session) {
        screen.status(line);
    }
    screen.status(format!("Read from a turn with: raw show {} --turn 1", session.short_id));
    Ok(())
}
