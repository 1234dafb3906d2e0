//! `raw sessions import`

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::front::cli::context::Context;
use crate::front::problem::{Problem, RUNTIME};
use crate::import::{self, Counts, ImportOptions, ImportReport};
use crate::model::error::IoContext;
use crate::sys::{human, paths, private};

/// How many skipped lines are named on the screen. `--json` lists more.
const SKIPPED_SHOWN: usize = 10;

const EXAMPLES: &str = "\
Transcripts are only read, never changed. Their folders are then followed: later commands check them
for new history.

Examples:
  raw sessions import                    Import from every agent's usual place
  raw sessions import claude             Import from one agent's usual places
  raw sessions import ~/.codex/sessions  Import from one folder
  raw sessions import - --source bot     Import ATIF or OpenAI JSONL from standard input";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Transcripts, exports, backups, folders of them, an agent's name, or - for standard input [default: each agent's usual place]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Count what would be imported, without changing anything
    #[arg(long)]
    pub(super) dry_run: bool,
    /// Import only the session with this id or start of an id, even if it was deleted from this store
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Also import sessions that were deleted or have expired here, and sessions whose backup has gaps
    #[arg(long)]
    force: bool,
    /// Name the agent that wrote the sessions in an ATIF or OpenAI JSONL file
    #[arg(long, value_name = "NAME", requires = "paths")]
    source: Option<String>,
    /// Keep running after the import, and import new history as agents write it
    #[arg(long, conflicts_with_all = ["dry_run", "session"])]
    watch: bool,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let session = super::parsed(&args.session)?;
    let Args { paths, source, force, dry_run, .. } = args;
    let mut paths = paths.into_iter().map(places_named_by).collect::<Result<Vec<_>, _>>()?.concat();
    let input = if paths.iter().any(|path| path == Path::new("-")) { Some(saved_input()?) } else { None };
    if let Some((_, copy)) = &input {
        paths.iter_mut().filter(|path| *path == Path::new("-")).for_each(|path| path.clone_from(copy));
    }
    let options = ImportOptions { paths, session, source, force, dry_run, reread: false };
    let mut report = with_progress(&options, context)?;
    if let Some((_, copy)) = &input {
        let failed = report.failed.iter_mut().map(|failed| &mut failed.path);
        let named = failed.chain(report.skipped.iter_mut().map(|skipped| &mut skipped.path));
        named.filter(|path| *path == copy).for_each(|path| *path = "standard input".into());
    }
    announce_and_embed(&report, &options, context, !json)?;
    if let Some((_, copy)) = input.filter(|_| !dry_run) {
        context.store.forget_sources(&copy)?;
    }
    if json {
        context.screen.json(&report)?;
    }
    if args.watch {
        return super::watch::run(context, json);
    }
    if report.failed.is_empty() { Ok(()) } else { Err(Problem::silent(RUNTIME)) }
}

/// `path` itself, unless no file has that name and an agent has.
fn places_named_by(path: PathBuf) -> Result<Vec<PathBuf>, Problem> {
    match path.to_str().filter(|_| !path.exists()).and_then(import::usual_places_of) {
        None => Ok(vec![path]),
        Some(places) if places.is_empty() => {
            Err(Problem::runtime(format!("{} has no history in its usual places", path.display()))
                .hint("name the folder that has it"))
        }
        Some(places) => Ok(places),
    }
}

/// Copies standard input to a file, because an importer may read it more than once. The folder goes when it is dropped.
fn saved_input() -> Result<(TempDir, PathBuf), Problem> {
    let folder =
        tempfile::Builder::new().prefix("raw-").tempdir().on("create a folder in", &std::env::temp_dir())?;
    let path = paths::canonical(folder.path()).on("find", folder.path())?.join("standard-input");
    std::io::copy(&mut std::io::stdin().lock(), &mut private::open_file(&path)?).on("write", &path)?;
    Ok((folder, path))
}

/// Imports, and names the files that failed.
pub(in crate::front::cli) fn run_once(
    options: &ImportOptions,
    context: &Context,
    prints_summary: bool,
) -> Result<ImportReport, Problem> {
    let report = with_progress(options, context)?;
    announce_and_embed(&report, options, context, prints_summary)?;
    Ok(report)
}

fn announce_and_embed(
    report: &ImportReport,
    options: &ImportOptions,
    context: &Context,
    prints_summary: bool,
) -> Result<(), Problem> {
    if prints_summary {
        summarise(report, options, context)?;
    }
    for failed in &report.failed {
        context.screen.problem(&Problem::runtime(format!("{}: {}", failed.path.display(), failed.error)));
    }
    if !options.dry_run {
        embed_new(context);
    }
    Ok(())
}

/// The history is safe by now, so a failure is only a warning.
fn embed_new(context: &Context) {
    let mut bar = None;
    let progress =
        |done, total| bar.get_or_insert_with(|| context.screen.progress("embedding")).set(done, total);
    if let Err(error) = context.store.embed_new(progress) {
        context.screen.warn(format!("the new prose was not embedded: {}", human::causes(&error)));
    }
}

pub(in crate::front::cli) fn with_progress(
    options: &ImportOptions,
    context: &Context,
) -> Result<ImportReport, Problem> {
    let bar = context.screen.progress("importing");
    Ok(import::import(&context.store, options, |progress| {
        bar.set(progress.done_bytes, progress.total_bytes)
    })?)
}

fn summarise(report: &ImportReport, options: &ImportOptions, context: &Context) -> Result<(), Problem> {
    let screen = context.screen;
    for skipped in report.skipped.iter().take(SKIPPED_SHOWN) {
        screen.warn(format!(
            "{}, line {} was skipped: {}",
            skipped.path.display(),
            skipped.line,
            skipped.reason
        ));
    }
    if report.skipped_records > 0 {
        screen.warn(format!(
            "{} could not be read; the rest was kept",
            human::count(report.skipped_records, "record")
        ));
    }
    for link in report.skipped_links.iter().take(SKIPPED_SHOWN) {
        screen.warn(format!("{} is a link, and was passed over; name it to import it", link.display()));
    }
    if !report.unknown_kinds.is_empty() {
        let kinds = report.unknown_kinds.iter().map(|(kind, count)| format!("{kind} ({count})"));
        screen.warn(format!("records of unknown kinds were left out: {}", Vec::from_iter(kinds).join(", ")));
    }
    if report.redacted > 0 {
        screen.status(format!(
            "Redacted {} here of what the backup has redacted.",
            human::count(report.redacted, "occurrence")
        ));
    }
    if report.excluded_folders > 0 {
        screen.status(format!(
            "Excluded {} here, as the backup does; `raw sessions exclude` lists them.",
            human::count(report.excluded_folders, "folder")
        ));
    }
    if report.sources.is_empty() && report.failed.is_empty() {
        let place =
            if options.paths.is_empty() { "in the usual places; name a file or folder" } else { "there" };
        screen.status(format!("No history of an agent that raw knows was found {place}."));
    }
    if report.sources.is_empty() {
        return Ok(());
    }
    let row = |(source, counts): (&String, &Counts)| {
        let [new, updated, unchanged, runs] =
            [counts.imported, counts.updated, counts.unchanged, counts.delegated_runs].map(human::grouped);
        [source.clone(), new, updated, unchanged, runs]
    };
    screen.table(
        ["SOURCE", "IMPORTED", "UPDATED", "UNCHANGED", "DELEGATED RUNS"],
        report.sources.iter().map(row),
    )?;
    if report.total.deleted_here > 0 {
        screen.status(format!(
            "Left out {} deleted here; --session ID brings one back, and --force all.",
            human::count(report.total.deleted_here, "session")
        ));
    }
    if report.total.expired > 0 {
        screen.status(format!(
            "Left out {} that expired here; --session ID brings one back, and --force all.",
            human::count(report.total.expired, "session")
        ));
    }
    if report.total.excluded > 0 {
        screen.status(format!(
            "Left out {} of excluded folders, which `raw sessions exclude` lists.",
            human::count(report.total.excluded, "session")
        ));
    }
    if options.dry_run {
        screen.status("This was a dry run: nothing was changed.");
    } else if report.total.imported > 0 {
        screen.status("Imported sessions are pinned. List them with: raw sessions --all");
    }
    Ok(())
}
