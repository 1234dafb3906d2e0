//! `raw sessions recover`

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::front::cli::context::Context;
use crate::front::problem::{Problem, quoted};
use crate::model::error::IoContext;
use crate::store::Store;
use crate::sys::printable::printable_line;
use crate::sys::{files, human, paths, private};
use crate::versions::{self, Event, FileVersion};

const EXAMPLES: &str = "\
The text is exact, so secrets in it are not masked.

Examples:
  raw sessions recover src/main.rs                      Bring back a deleted file
  raw sessions recover src/main.rs --version 3 -o old   Write an earlier version beside it";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The file, which need not exist any more
    path: PathBuf,
    /// The version, as `versions` numbers it [default: the latest]
    #[arg(long, value_name = "N")]
    version: Option<usize>,
    /// The file to write, or - for standard output [default: PATH]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// Write the likeliest text of a version that is not known whole
    #[arg(long)]
    best_guess: bool,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    context.catch_up();
    let Context { store, screen, .. } = context;
    let versions = versions::of_file(store, &args.path)?;
    let (version, text) = choose(&versions, &args)?;
    if let Some(doubt) = version.doubt {
        screen.warn(format!("version {} is a best guess, as {doubt}", version.version));
    }

    let output = args.output.as_ref().unwrap_or(&args.path);
    if output == Path::new("-") {
        let mut out = screen.writer();
        return Ok(out.write_all(text.as_bytes()).and_then(|()| out.flush())?);
    }
    write(store, output, text, args.force)?;
    if json {
        return screen.json(&json!({ "path": output.to_string_lossy(), "version": version }));
    }
    screen.status(format!(
        "Wrote version {}, of {}.",
        version.version,
        human::local_time(version.created_at)
    ));
    screen.print(printable_line(output.display()))
}

fn choose<'a>(versions: &'a [FileVersion], args: &Args) -> Result<(&'a FileVersion, &'a str), Problem> {
    let list = format!("list them with: raw sessions versions {}", quoted(&args.path.to_string_lossy()));
    let chosen = match args.version {
        Some(number) => versions.iter().find(|version| version.version == number),
        None => versions.iter().rfind(|version| version.event != Event::Deleted),
    };
    let Some(version) = chosen else {
        return Err(match args.version.filter(|_| !versions.is_empty()) {
            Some(number) => Problem::usage(format!("the file has no version {number}")).hint(list),
            None => Problem::runtime(format!("history has no text of {}", args.path.display()))
                .hint("only what an agent's tools read or wrote is known; `raw sessions grep` also finds what commands printed"),
        });
    };
    let number = version.version;
    let doubt = match (&version.text, version.doubt) {
        (Some(text), doubt) if doubt.is_none() || args.best_guess => return Ok((version, text)),
        (_, None) => {
            return Err(Problem::usage(format!("version {number} is the file's deletion")).hint(list));
        }
        (_, Some(doubt)) => doubt,
    };

    let mut ways = Vec::new();
    if version.text.is_some() {
        ways.push("to write its likeliest text, add --best-guess".to_owned());
    }
    if let Some(whole) = versions[..number].iter().rfind(|earlier| earlier.whole) {
        ways.push(format!("the last whole one before it is --version {}", whole.version));
    }
    ways.push(format!("see the edit with: raw sessions show {} --at {}", version.short_id, version.anchor));
    Err(Problem::runtime(format!("version {number} is not known whole, as {doubt}")).hint(ways.join("\n")))
}

/// Writes the file atomically. One that is replaced keeps its permissions, and a link to it stays a link.
fn write(store: &Store, output: &Path, text: &str, replace: bool) -> Result<(), Problem> {
    if output.exists() && (!output.is_file() || store.is_database_file(output)) {
        return Err(
            Problem::runtime(format!("{} cannot be replaced", output.display())).hint("name a file with -o")
        );
    }
    if !replace && output.symlink_metadata().is_ok() {
        let hint = "add --force to replace it, or name another file with -o";
        return Err(Problem::runtime(format!("{} exists already", output.display())).hint(hint));
    }
    let path = paths::resolved(output).unwrap_or(output.to_owned());
    let folder = private::parent_of(&path);
    fs::create_dir_all(folder).on("create the folder", folder)?;
    let old = path.metadata().map(|old| old.permissions()).ok();
    let mut file = files::ordinary_temporary(folder, old.clone()).on("write in", folder)?;
    // The umask may have taken away some of the old permissions.
    old.map_or(Ok(()), |old| file.as_file().set_permissions(old))
        .and_then(|()| file.write_all(text.as_bytes()))
        .and_then(|()| files::sync(file.as_file()))
        .on("write", &path)?;
    let persisted = if replace { private::replace(file, &path) } else { private::create_from(file, &path) };
    Ok(persisted.on("write", &path)?)
}
