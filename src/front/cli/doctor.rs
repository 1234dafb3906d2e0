//! `raw doctor`. It must run even if the config or the store is broken, and never creates or upgrades a
//! store.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use serde::Serialize;

use super::agents::{self, hook};
use super::run::ModelArgs;
use crate::agent::{Agent, Failure};
use crate::config::{self, Choice, Config, ConfigError};
use crate::front::problem::{Problem, RUNTIME};
use crate::front::terminal::screen::{ADDED, DIM, FAULT, MARK, Screen};
use crate::import::find::places;
use crate::model::workspace::Workspace;
use crate::store::{Retention, Store};
use crate::sys::printable::{printable, printable_line};
use crate::sys::{files, human, runtime};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Do not send a test request to the model
    #[arg(long)]
    offline: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelArgs,
}

#[derive(Serialize)]
struct Finding {
    subject: &'static str,
    status: Status,
    detail: String,
    /// What the user can do about the finding.
    hint: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    /// Nothing is broken, but the user may want to act.
    Note,
    Problem,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

pub(super) fn run(args: Args, screen: &mut Screen) -> Result<(), Problem> {
    let mut findings = Findings::default();
    let config = findings.check("config", check_config);
    if let Some(config) = &config {
        *screen = Screen::new(config.ui);
    }
    let retention = config.as_ref().and_then(Config::retention);
    let store = findings.check("store", |findings| check_store(findings, retention));
    if let Some(store) = &store {
        findings.check("sources", |findings| check_sources(findings, store, config.as_ref()));
    }
    check_hooks(&mut findings);
    let choice = args.model.choice();
    let is_usable = match &choice.config {
        Some(path) => {
            findings.check("config", |findings| check_named_config(findings, &choice, path)).is_some()
        }
        None => config.is_some(),
    };
    if is_usable {
        let ledger = store.filter(|store| !store.is_read_only());
        findings.check("model", |findings| check_model(findings, &args, ledger));
    }

    let is_healthy = findings.0.iter().all(|finding| finding.status != Status::Problem);
    if args.json {
        let version = env!("CARGO_PKG_VERSION");
        screen.json(
            &serde_json::json!({ "version": version, "healthy": is_healthy, "findings": findings.0 }),
        )?;
    } else {
        findings.print(screen)?;
    }
    if is_healthy { Ok(()) } else { Err(Problem::silent(RUNTIME)) }
}

fn check_config(findings: &mut Findings) -> Result<Config, Problem> {
    let path = config::global_path()?;
    let config = Config::global()?;
    let state = if path.exists() { "" } else { " (none yet, which is fine)" };
    findings.add("config", Status::Ok, format!("{}{state}", path.display()), None);
    Ok(config)
}

fn check_named_config(findings: &mut Findings, choice: &Choice, path: &OsStr) -> Result<(), Problem> {
    choice.over(Choice::default())?;
    findings.add("config", Status::Ok, path.display(), None);
    Ok(())
}

/// If no store exists yet, this returns an empty one in memory, so that the later checks can run.
fn check_store(findings: &mut Findings, retention: Option<Retention>) -> Result<Store, Problem> {
    let folder = Store::default_folder()?;
    let Some(store) = Store::open_existing(&folder).map_err(Problem::opening)? else {
        findings.add(
            "store",
            Status::Ok,
            format!("{} (none yet; the first command makes it)", folder.display()),
            None,
        );
        check_folder(findings, &folder, false);
        return Ok(Store::in_memory()?);
    };
    let stats = store.stats()?;
    let expiry = match retention.unwrap_or(stats.retention) {
        Retention::Days(days) => {
            format!("Unless pinned, they expire after {}.", human::count(days.get(), "day"))
        }
        _ => "None expires.".to_owned(),
    };
    let sessions = human::count(stats.sessions, "session");
    let size = human::bytes(stats.database_bytes + stats.payload_bytes);
    findings.add(
        "store",
        Status::Ok,
        format!("{}\n{sessions} in {size}. {expiry}", stats.path.display()),
        None,
    );
    if store.is_upgraded_copy() {
        let hint = "if the older release must still read it, first run `raw sessions backup FOLDER` with that release";
        findings.add(
            "store",
            Status::Note,
            "it is of an older release, and the next command upgrades it for good",
            Some(hint),
        );
    }
    check_folder(
        findings,
        store.folder().unwrap_or(&folder),
        store.is_read_only() && !store.is_upgraded_copy(),
    );
    Ok(store)
}

/// Checks that the store's folder is local and writable. If it does not exist yet, its nearest ancestor is
/// checked.
fn check_folder(findings: &mut Findings, folder: &Path, is_read_only: bool) {
    let nearest = folder.ancestors().find(|above| above.exists()).unwrap_or(Path::new("."));
    let elsewhere = Some("set XDG_STATE_HOME to a local folder that you can write");
    if is_read_only || !nearest.is_dir() || !files::is_writable(nearest) {
        findings.add(
            "store",
            Status::Problem,
            "it cannot be written, so nothing new can be saved",
            elsewhere,
        );
    }
    if files::is_on_network(nearest) {
        findings.add(
            "store",
            Status::Problem,
            "it is on a network file system, where it can be corrupted",
            elsewhere,
        );
    }
}

fn check_sources(findings: &mut Findings, store: &Store, config: Option<&Config>) -> Result<(), Problem> {
    let followed = places::followed(store)?;
    let found = places::unfollowed(store)?;
    let (present, gone): (Vec<_>, Vec<_>) =
        followed.iter().filter(|place| place.files > 0).partition(|place| place.exists);
    if !present.is_empty() {
        let sessions = human::count(present.iter().map(|place| place.sessions).sum::<u64>(), "session");
        let names = BTreeSet::from_iter(present.iter().flat_map(|place| &place.sources).map(String::as_str));
        findings.add(
            "sources",
            Status::Ok,
            format!("following {sessions} of {}", Vec::from_iter(names).join(", ")),
            None,
        );
    } else if found.is_empty() && gone.is_empty() {
        let hint = "name a file, folder or export with: raw sessions import PATH";
        findings.add("sources", Status::Note, "no agent's history is in the usual places", Some(hint));
    }
    if !found.is_empty() {
        let mut names = Vec::from_iter(found.iter().map(|place| place.source.as_str()));
        names.dedup();
        let detail = format!("found, but not imported: {}", names.join(", "));
        findings.add(
            "sources",
            Status::Note,
            detail,
            Some("import it, and keep it current, with: raw sessions import"),
        );
    }
    for path in places::unreadable(store)? {
        let detail = format!("{} cannot be read, so its history is missing", path.display());
        findings.add("sources", Status::Problem, detail, Some("check its owner and permissions"));
    }
    if !gone.is_empty() {
        let detail = format!("gone: {}, whose sessions stay", human::count(gone.len(), "followed place"));
        findings.add(
            "sources",
            Status::Note,
            detail,
            Some("`raw sessions sources` lists them, and --forget drops one"),
        );
    }
    let (kept, not_kept): (Vec<_>, Vec<_>) =
        store.sessions_with_gone_source()?.into_iter().partition(|(_, source)| source.is_kept);
    if !kept.is_empty() {
        let detail = format!(
            "the transcripts of {} are gone, and raw has kept them",
            human::count(kept.len(), "session")
        );
        findings.add(
            "sources",
            Status::Note,
            detail,
            Some("put them back with: raw sessions restore --missing"),
        );
    }
    if !not_kept.is_empty() {
        let detail = format!(
            "the sources of {} are gone, and only their history was kept",
            human::count(not_kept.len(), "session")
        );
        findings.add(
            "sources",
            Status::Note,
            detail,
            Some("`raw sessions handoff` continues one in an agent"),
        );
    }
    if !present.is_empty() && config.is_some_and(|config| !config.catches_up()) {
        let hint = "run `raw sessions import` now and then, or remove sessions.catch_up from the config";
        findings.add("sources", Status::Note, "catching up is off", Some(hint));
    }
    Ok(())
}

fn check_hooks(findings: &mut Findings) {
    // An agent whose config cannot be read runs no hook either.
    let at_risk = agents::Agent::all().filter(|agent| hook::can_lose_history(*agent).unwrap_or(true));
    for agent in at_risk {
        let detail =
            format!("{} deletes its old transcripts, and has no hook that imports them", agent.name());
        findings.add("hooks", Status::Note, detail, Some("install one with: raw setup"));
    }
}

fn check_model(findings: &mut Findings, args: &Args, ledger: Option<Store>) -> Result<(), Problem> {
    let ledger = ledger.map_or_else(Store::in_memory, Ok)?;
    let agent = match Agent::new(args.model.choice().over(Choice::default())?, &ledger) {
        Err(Failure::Config(none @ ConfigError::NoModel)) => {
            let hint = Problem::from(none).hint;
            findings.add(
                "model",
                Status::Note,
                "none is chosen; only tasks and chats need one",
                hint.as_deref(),
            );
            return Ok(());
        }
        agent => agent?,
    };
    let model = &agent.profile.model;
    let start = Instant::now();
    let outcome = if args.offline {
        "was not asked".to_owned()
    } else {
        let here = Workspace::at(".").unwrap_or_else(|_| Workspace::recorded("".as_ref()));
        runtime::new().map_err(Problem::starting)?.block_on(agent.probe(&here))?;
        format!("answered in {:.1} s", start.elapsed().as_secs_f64())
    };
    findings.add("model", Status::Ok, format!("{} at {} {outcome}", model.id, model.host()), None);
    Ok(())
}

impl Findings {
    fn add(&mut self, subject: &'static str, status: Status, detail: impl ToString, hint: Option<&str>) {
        self.0.push(Finding { subject, status, detail: detail.to_string(), hint: hint.map(String::from) });
    }

    /// Runs `check`, and records its error as a finding.
    fn check<T>(
        &mut self,
        subject: &'static str,
        check: impl FnOnce(&mut Self) -> Result<T, Problem>,
    ) -> Option<T> {
        match check(self) {
            Ok(value) => Some(value),
            Err(problem) => {
                self.add(subject, Status::Problem, problem.message, problem.hint.as_deref());
                None
            }
        }
    }

    fn print(&self, screen: &Screen) -> Result<(), Problem> {
        const INDENT: &str = "                  ";
        let mut out = screen.writer();
        let paint = screen.out;
        let width = &textwrap::Options::new(screen.width().saturating_sub(INDENT.len()).max(20))
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        writeln!(out, "raw {}", env!("CARGO_PKG_VERSION"))?;
        for Finding { subject, status, detail, hint } in &self.0 {
            let (style, word) = match status {
                Status::Ok => (ADDED, "ok"),
                Status::Note => (MARK, "note"),
                Status::Problem => (FAULT, "problem"),
            };
            let detail = textwrap::fill(&printable(detail), width).replace('\n', &format!("\n{INDENT}"));
            writeln!(out, "{subject:<9}{}{detail}", paint.with(style, format!("{word:<9}")))?;
            for line in hint.iter().flat_map(|hint| hint.lines()) {
                writeln!(out, "{INDENT}{}", paint.with(DIM, printable_line(line)))?;
            }
        }
        Ok(out.flush()?)
    }
}
