//! `raw sessions originals`, and `export --format original`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::catch_up::Purpose;
use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::front::secrets;
use crate::front::terminal::exports;
use crate::model::error::Error;
use crate::model::original::OriginalKind;
use crate::store::{Original, Parts, Session, Store};
use crate::sys::human;
use crate::sys::printable::printable_line;

const EXAMPLES: &str = "\
A file that was cut or rewritten has a version for each state that raw saw.

Examples:
  raw sessions originals last                                  List them
  raw sessions export last --format original --version 1 -o -  Print the first version";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[arg(help = super::ID_HELP)]
    id: String,
}

// Which original to export.
#[derive(clap::Args)]
pub(super) struct Choice {
    /// With --format original, write this file, as `originals` names it [default: the transcript]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// With --format original, write this version [default: the latest]
    #[arg(long, value_name = "N")]
    version: Option<u32>,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, .. } = context;
    let session = context.caught_up_session(&args.id, Purpose::Read)?;
    let mut originals = store.originals(session.id)?;
    for original in &mut originals {
        original.name = store.masked(std::mem::take(&mut original.name));
    }
    if json {
        return screen.json(&json!({ "session": session.id, "originals": originals }));
    }
    if originals.is_empty() {
        screen.status(format!("It has no original: {}.", why_none(&session, store)));
        return Ok(());
    }
    let row = |Original { name, version, bytes, kept_at, source, .. }: Original| {
        [version.to_string(), human::local_time(kept_at), human::bytes(bytes), source, name]
    };
    screen.table(["VERSION", "KEPT", "SIZE", "AGENT", "NAME"], originals.into_iter().map(row))?;
    screen.status(format!(
        "Write one with: raw sessions export {} --format original --name NAME --version N",
        session.short_id
    ));
    Ok(())
}

pub(super) fn export(
    session: &Session,
    choice: &Choice,
    output: Option<PathBuf>,
    replace: bool,
    Context { store, screen, .. }: &Context,
    json: bool,
) -> Result<(), Problem> {
    let store = &store.exact();
    let original = choice.among(store.originals(session.id)?, session, store)?;
    let write = |out: &mut dyn Write| {
        for chunk in store.original_chunks(&original)? {
            out.write_all(&chunk?).map_err(|source| Error::Output { source })?;
        }
        out.flush().map_err(|source| Error::Output { source })
    };
    let path = match output {
        Some(path) => path,
        None => {
            exports::folder(store)?.join(Path::new(&original.name).file_name().unwrap_or("original".as_ref()))
        }
    };
    if path == Path::new("-") {
        write(&mut io::stdout().lock()).map_err(Problem::printing)?;
    } else {
        exports::write_with(store, &path, replace, |file| write(file))?;
        let shown = path.to_string_lossy();
        if json {
            screen.json(&json!({ "session": session.id, "path": shown }))?;
        } else {
            screen.print(printable_line(shown))?;
        }
    }
    if let Some(warning) = secrets::warning(store, session, Parts::All) {
        screen.warn(warning);
    }
    Ok(())
}

/// Why a session has no original.
pub(super) fn why_none(session: &Session, store: &Store) -> &'static str {
    match session.source {
        None => "raw itself wrote it",
        Some(_) if !store.keeps_originals() => "sessions.keep_originals is off in the config",
        Some(_) => "its source has not been read on this machine since raw began to keep them",
    }
}

impl Choice {
    pub(super) fn is_given(&self) -> bool {
        self.name.is_some() || self.version.is_some()
    }

    fn among(&self, originals: Vec<Original>, session: &Session, store: &Store) -> Result<Original, Problem> {
        if originals.is_empty() {
            let problem =
                format!("session {} has no original: {}", session.short_id, why_none(session, store));
            return Err(Problem::runtime(problem).hint("--tree writes all that the store has of it"));
        }
        let rank = |original: &&Original| {
            let is_own = original.origin == session.id;
            (
                original.session != session.id,
                original.kind == OriginalKind::SideFile,
                !is_own,
                original.kind != OriginalKind::Transcript,
            )
        };
        let main =
            originals.iter().filter(|original| original.is_latest).min_by_key(rank).map(|main| &main.name);
        let name = self.name.as_ref().or(main);
        let is_wanted = |original: &&Original| {
            Some(&original.name) == name
                && self.version.map_or(original.is_latest, |version| version == original.version)
        };
        originals.iter().find(is_wanted).cloned().ok_or_else(|| {
            Problem::usage("the session has no such original")
                .hint(format!("list them with: raw sessions originals {}", session.short_id))
        })
    }
}
