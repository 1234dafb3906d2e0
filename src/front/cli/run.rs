//! `raw "task"`, `raw --shell` and `raw --compact`, in a new session or an earlier one.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::context::{Context, name_of};
use super::{mistyped_command, prompt};
use crate::agent::{self, Agent, Processes, Report, ShellCommand};
use crate::catch_up::{self, Purpose};
use crate::config::Choice;
use crate::front::problem::{Problem, quoted};
use crate::front::resume;
use crate::front::terminal::browse::{PickerMode, Resumption};
use crate::front::terminal::chat::Chat;
use crate::front::terminal::live::Live;
use crate::front::terminal::screen::Screen;
use crate::front::terminal::{browse, folder, summary};
use crate::import::ImportOptions;
use crate::model::id::IdPrefix;
use crate::model::message::Message;
use crate::model::turn::Outcome;
use crate::model::usage::Usage;
use crate::model::workspace::Workspace;
use crate::store::{Session, SessionWriter, Store};
use crate::sys::{files, runtime};

/// The most of a command's output that `--json` repeats as its answer.
const JSON_OUTPUT_CHARS: usize = 1 << 20;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("earlier").args(["latest", "resume"]))]
pub(super) struct Args {
    /// The task for the model. Piped standard input is appended to it. With no task, the chat opens
    task: Vec<String>,
    /// Continue the latest session in this folder
    #[arg(short = 'c', long = "continue")]
    latest: bool,
    /// Continue a session in its own workspace. ID is its id, the start of one, `last`, or the path of a
    /// transcript to import first. With no ID, choose from a list, which resumes a session in its own agent
    /// if that is installed
    #[arg(short = 'R', long, value_name = "ID")]
    resume: Option<Option<String>>,
    /// Open the chat and send TEXT as the first prompt
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["task", "shell", "compact", "json"])]
    prompt: Option<String>,
    /// With --continue or --resume, work in a copy of the session
    #[arg(long, requires = "earlier")]
    fork: bool,
    /// With --continue or --resume, first summarise the older turns to shorten the model's context. The
    /// original items stay
    #[arg(long, requires = "earlier", conflicts_with = "shell")]
    compact: bool,
    /// Run a shell command and save its output as a turn; needs no model
    #[arg(long, value_name = "CMD", conflicts_with = "task", allow_hyphen_values = true)]
    shell: Option<String>,
    /// Set the session's title
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// Do not save the session. Tools still run, and token usage is still recorded
    #[arg(long, conflicts_with = "earlier")]
    no_save: bool,
    /// Print the result as JSON instead of streaming the answer
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub(super) struct ModelArgs {
    /// The model to use: a name from the config, or openai/NAME, anthropic/NAME, openrouter/NAME or
    /// ollama/NAME
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Send the model's requests to this address instead of its usual one
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The agent from the config to use: a named set of a model, a prompt and tools
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Use this config file instead of the global one
    #[arg(long, value_name = "PATH")]
    config: Option<PathBuf>,
}

impl Args {
    /// Any other option is one that only raw would act on.
    fn picker_resumes(&self, flags: &Choice) -> PickerMode {
        let has_text = [&self.prompt, &self.shell, &self.title].iter().any(|text| text.is_some());
        let is_for_raw =
            has_text || self.fork || self.compact || !self.task.is_empty() || *flags != Choice::default();
        if is_for_raw { PickerMode::Raw } else { PickerMode::OwnAgent }
    }
}

impl ModelArgs {
    pub(super) fn choice(&self) -> Choice {
        let absolute = |path: &PathBuf| std::path::absolute(path).unwrap_or(path.clone()).into();
        let Self { model, base_url, agent, config } = self;
        Choice {
            config: config.as_ref().map(absolute),
            agent: agent.clone(),
            model: model.clone(),
            base_url: base_url.clone(),
        }
    }
}

pub(super) fn run(args: Args, screen: &mut Screen) -> Result<(), Problem> {
    let mut document =
        json!({ "session": null, "status": Outcome::Error, "answer": "", "usage": Usage::default() });
    let result = run_task(&args, screen, &mut document);
    if args.json {
        // The document always has an `error` field. A silent problem keeps what `run_task` put there.
        if let Err(problem) = &result
            && !problem.message.is_empty()
        {
            document["error"] = json!(problem.message);
        } else if document.get("error").is_none() {
            document["error"] = serde_json::Value::Null;
        }
        screen.json(&document)?;
    }
    result
}

fn run_task(args: &Args, screen: &mut Screen, document: &mut serde_json::Value) -> Result<(), Problem> {
    mistyped_command::refuse(&args.task)?;
    let is_chat = args.task.is_empty() && args.shell.is_none() && !args.compact;
    if is_chat && args.json {
        return Err(Problem::usage("--json needs a task").hint("say what to do: raw --json \"task\""));
    }
    let context = Context::open(screen)?;
    let flags = args.model.choice();
    let Some(mut session) = open_session(args, &flags, &context)? else { return Ok(()) };
    let chosen = agent::choose(&flags, &session)?;
    let (_, config) = &chosen;
    *screen = Screen::new(config.ui);
    let needs_model = args.shell.is_none() && !is_chat;
    let agent = if needs_model { Some(Agent::new(chosen.clone(), &context.store)?) } else { None };
    let prompt = if args.task.is_empty() { None } else { Some(prompt::read(&args.task, *screen)?) };
    if let Some(title) = &args.title {
        session.set_title(title)?;
    }

    if is_chat {
        let chatted = Chat::new(context.store.clone(), *screen, flags, session)?.run(args.prompt.clone());
        context.sweep();
        return chatted;
    }

    let cancel = CancellationToken::new();
    let allowed = Default::default();
    agent::wait_until_cancelled(&mut session, &cancel);
    let live = Live::new(*screen, !args.json, &cancel).asking(&allowed);
    let mut processes = Processes::default();
    let work = async {
        let Some(agent) = &agent else {
            let command = shell_command(args.shell.as_deref().unwrap_or_default());
            return command.run(&chosen, &mut session, &live, &cancel).await;
        };
        let compacted =
            if args.compact { Some(agent.compact(&mut session, &live, &cancel).await) } else { None };
        match (compacted, prompt) {
            (Some(report), None) => report,
            (Some(report), _) if report.outcome == Outcome::Cancelled => report,
            (compacted, prompt) => {
                // The task is still saved and tried, whatever became of the compaction.
                if let Some(failure) = compacted.and_then(|report| report.failure) {
                    screen.warn(failure);
                }
                let prompt = Message::user(prompt.unwrap_or_default());
                agent.run(&mut session, &mut processes, prompt, &live, &cancel).await
            }
        }
    };
    let runtime = runtime::new().map_err(Problem::starting)?;
    let mut report = runtime.block_on(runtime::cancel_on_signal(&cancel, work))?;
    runtime.block_on(processes.close());
    match live.finish() {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe && report.outcome == Outcome::Cancelled => {
            screen
                .warn("standard output was closed, so the turn was cancelled; what came until then is saved");
            return Err(error.into());
        }
        Err(error) if report.failure.is_none() => return Err(error.into()),
        _ => {}
    }

    if args.json {
        describe(&report, &session, args, document)?;
    }
    let lost_something = report.lost_something();
    let ending = report.problem();
    if let Err(problem) = &ending {
        screen.problem(problem);
        document["error"] = json!((report.outcome == Outcome::Error).then_some(&problem.message));
    }
    if !lost_something {
        if !args.json {
            summary::footer(*screen, &session, report.usage)?;
        }
        context.sweep();
    }
    ending.map_err(|problem| Problem::silent(problem.status))
}

/// The session to run in, or `None` if the person picked none.
fn open_session(args: &Args, flags: &Choice, context: &Context) -> Result<Option<SessionWriter>, Problem> {
    let is_path = |typed: &str| {
        typed.parse::<IdPrefix>().is_err()
            && (typed.contains(std::path::is_separator) || Path::new(typed).exists())
    };
    let earlier = match &args.resume {
        Some(Some(typed)) if is_path(typed) => imported(Path::new(typed), context)?,
        Some(Some(typed)) => context.caught_up_session(typed, Purpose::Continue)?,
        Some(None) => match browse::pick(
            &context.store,
            context.screen,
            &context.workspace,
            args.picker_resumes(flags),
        )? {
            Some(Resumption::Elsewhere(session, agent)) => {
                return resume::start(&agent, &session).map(|()| None);
            }
            Some(Resumption::Here(resumed)) => {
                context.store.session(resumed.warn_and_take(context.screen).id())?
            }
            None => return Ok(None),
        },
        None if args.latest => context.caught_up_session("last", Purpose::Continue)?,
        None => {
            let store = if args.no_save { Store::in_memory()? } else { context.store.clone() };
            return Ok(Some(store.create(Workspace::at(".")?)?));
        }
    };
    if !args.fork
        && let Some(owner) = &earlier.owner
    {
        context.screen.warn(format!(
            "this is {owner}'s session, so your turns in it are never synced; add --fork to go on in a copy of your own"
        ));
    }
    let earlier = folder::ensure_workspace(earlier, &context.workspace, &context.store, context.screen)?;
    let place = earlier.workspace.path();
    agent::check_workspace(earlier.id, &earlier.workspace)?;
    let id = if args.fork { context.store.fork(earlier.id, None)? } else { earlier.id };
    let session = context.store.resume(id)?;
    if args.fork && !args.task.is_empty() {
        // If no agent can be set up for the fork, delete it rather than leave an unused copy behind.
        let agent = Agent::for_session(flags, &session, &context.store);
        if let Err(failure) = agent {
            let copy = session.id();
            drop(session);
            context.store.delete(copy, crate::store::Unfinished::Refuse)?;
            return Err(failure.into());
        }
    }
    let copy = if args.fork { "a copy of " } else { "" };
    let name = name_of(&earlier);
    let is_here = args.latest && place == context.workspace.path();
    let place = if is_here { String::new() } else { format!(" in {}", place.display()) };
    context.screen.status(format!("continuing {copy}{name}{place}"));
    Ok(Some(session))
}

/// Imports the transcript at `path`, and returns its session.
fn imported(path: &Path, context: &Context) -> Result<Session, Problem> {
    let by_hand = format!("raw sessions import {}", quoted(&path.to_string_lossy()));
    if path.is_dir() {
        return Err(Problem::usage(format!("{} is a folder, not a transcript", path.display()))
            .hint(format!("import it with: {by_hand}")));
    }
    let options = ImportOptions { paths: vec![path.to_owned()], reread: true, ..ImportOptions::default() };
    let report = super::sessions::import::with_progress(&options, context)?;
    let problem = |reason: &str| Problem::runtime(format!("{}: {reason}", path.display()));
    match (&report.sessions[..], report.failed.first()) {
        ([id], _) => {
            if let Some(remark) = catch_up::other_branch_warning(&context.store, *id) {
                context.screen.warn(remark);
            }
            Ok(context.store.session(*id)?)
        }
        (_, Some(failed)) => Err(problem(&failed.error)),
        ([], _) if report.total.deleted_here > 0 => {
            Err(problem("its session was deleted here")
                .hint(format!("bring it back with: {by_hand} --force")))
        }
        ([], _) => Err(problem("it holds no session to continue")),
        _ => Err(problem("it holds several sessions, which are now imported")
            .hint("choose one from: raw sessions --all")),
    }
}

fn shell_command(command: &str) -> ShellCommand<'_> {
    ShellCommand {
        command,
        // The command runs without a controlling terminal, so only a pipe or a file is passed on.
        stdin: if io::stdin().is_terminal() { Stdio::null() } else { Stdio::inherit() },
        // If both streams go to one place, the command gets one pipe, which keeps their order.
        separates_stderr: !files::has_one_output(),
    }
}

/// Fills in the `--json` document from the report of a finished turn.
fn describe(
    report: &Report,
    session: &SessionWriter,
    args: &Args,
    document: &mut serde_json::Value,
) -> Result<(), Problem> {
    let id = (session.is_saved() && !args.no_save).then(|| session.id());
    *document =
        json!({ "session": id, "status": report.outcome, "answer": report.answer, "usage": report.usage });
    if args.shell.is_some() && !report.lost_something() {
        let store = session.store();
        let last = crate::store::HistoryQuery { limit: 1, ..Default::default() };
        for result in store.history(session.id(), &last)?.items {
            document["answer"] = store.text_range(&result.message.content, 0, JSON_OUTPUT_CHARS)?.into();
        }
        document["exit_status"] = report.exit_status.into();
    }
    Ok(())
}
