//! `raw sessions restore`

use serde_json::json;

use super::originals::why_none;
use crate::front::cli::context::{Context, name_of};
use crate::front::cli::scope::ScopeArgs;
use crate::front::problem::{Problem, RUNTIME};
use crate::front::resume::{self, Offer};
use crate::import::{self, RestoreError, Restored};
use crate::store::Session;
use crate::sys::human;
use crate::sys::printable::printable_line;

/// How many sessions the question names.
const NAMED: usize = 10;

const EXAMPLES: &str = "\
No file is ever replaced. To bring back a backup, use `raw sessions import FOLDER`.

Examples:
  raw sessions restore 1a2b3c4d   Let its agent resume that session again
  raw sessions restore --missing  Put back every transcript that has been deleted";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[arg(help = super::IDS_HELP, value_name = "ID", required_unless_present = "missing", conflicts_with = "reach")]
    ids: Vec<String>,
    /// Restore every session whose transcript is gone, in every folder unless a scope is given
    #[arg(long, conflicts_with = "ids")]
    missing: bool,
    #[command(flatten)]
    scope: ScopeArgs,
    /// Do not ask for confirmation before --missing
    #[arg(long, short)]
    yes: bool,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    context.catch_up();
    let Context { store, screen, .. } = context;
    let sessions = if args.missing { missing(&args, context)? } else { context.sessions(&args.ids)? };

    let mut done = Vec::new();
    let mut failed = Vec::new();
    for session in &sessions {
        match import::restore_files(store, session.id, None) {
            Ok(restored) => done.push((session, restored)),
            Err(error) => failed.push((session, problem(error, session, context))),
        }
    }
    let transcripts = Vec::from_iter(done.iter().flat_map(|(_, restored)| restored.transcripts.clone()));
    import::follow(store, &transcripts)?;

    if json {
        let restored = done.iter().map(|(session, restored)| {
            let mut document = json!(restored);
            document["session"] = json!(session.id);
            document["resume"] = json!(offers(session, context));
            document
        });
        let failed = failed
            .iter()
            .map(|(session, problem)| json!({ "session": session.id, "error": problem.message }));
        screen.json(&json!({ "restored": Vec::from_iter(restored), "failed": Vec::from_iter(failed) }))?;
    } else {
        summarise(&done, context)?;
    }
    for (session, restored) in &done {
        for path in &restored.shortened {
            screen.warn(format!(
                "{} was cut or replaced, and raw has a longer version; see `raw sessions originals {}`",
                path.display(),
                session.short_id
            ));
        }
    }
    failed.iter().for_each(|(_, problem)| screen.problem(problem));
    if failed.is_empty() { Ok(()) } else { Err(Problem::silent(RUNTIME)) }
}

/// The sessions whose transcripts are gone and can be restored, if the user agrees.
fn missing(args: &Args, Context { store, screen, workspace, .. }: &Context) -> Result<Vec<Session>, Problem> {
    let yes = args.yes;
    let mut gone = store.sessions_with_gone_source()?;
    if let Some(scope) = args.scope.given() {
        gone.retain(|(session, _)| scope.includes(workspace, &session.workspace));
    }
    let sessions =
        Vec::from_iter(gone.into_iter().filter(|(_, source)| source.is_kept).map(|(session, _)| session));
    if sessions.is_empty() {
        screen.status("No kept transcript is missing.");
        return Ok(sessions);
    }
    if !yes {
        sessions.iter().take(NAMED).for_each(|session| screen.status(format!("  {}", name_of(session))));
    }
    let question = format!("Put back the transcripts of {}?", human::count(sessions.len(), "session"));
    Ok(if screen.confirm(&question, yes)? { sessions } else { Vec::new() })
}

fn problem(error: RestoreError, session: &Session, context: &Context) -> Problem {
    let id = &session.short_id;
    let (reason, hint) = match error {
        RestoreError::Store(error) => {
            let Problem { message, hint, .. } = error.into();
            (message, hint)
        }
        RestoreError::NotKept => (
            why_none(session, &context.store).to_owned(),
            Some(format!("to continue it in an agent anyway: raw sessions handoff {id} --to AGENT")),
        ),
        error @ RestoreError::LacksStart => {
            (error.to_string(), Some(format!("to continue it anyway: raw sessions handoff {id} --to AGENT")))
        }
        error => (
            error.to_string(),
            Some(format!("to get what was kept: raw sessions export {id} --format original")),
        ),
    };
    Problem { hint, ..Problem::runtime(format!("session {id} was not restored: {reason}")) }
}

fn offers(session: &Session, context: &Context) -> Vec<Offer> {
    resume::offers(&context.store, session, Some(context.workspace.path()))
}

fn summarise(done: &[(&Session, Restored)], context: &Context) -> Result<(), Problem> {
    let screen = context.screen;
    for path in done.iter().flat_map(|(_, restored)| &restored.written) {
        screen.print(printable_line(path.display()))?;
    }
    let (changed, unchanged): (Vec<_>, Vec<_>) =
        done.iter().partition(|(_, restored)| !restored.written.is_empty());
    if !changed.is_empty() {
        screen.status(format!("Restored {}.", human::count(changed.len(), "session")));
    }
    for (session, _) in unchanged {
        screen.status(format!(
            "The files of {} are there already, and were left as they are.",
            name_of(session)
        ));
    }
    if let [(session, _)] = done {
        for Offer { agent, command } in offers(session, context) {
            screen.status(format!("resume in {agent}: {command}"));
        }
    }
    Ok(())
}
