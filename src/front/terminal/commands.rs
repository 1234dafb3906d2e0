//! Shell commands, printed so that they can be pasted. Every other line is a comment.

use std::io::{self, Write};

use super::screen::{ADDED, BOLD, DIM, Paint, REMOVED, Screen};
use super::table::end_of;
use crate::model::id::short_agent_name;
use crate::store::{CommandRun, Fix, FixStep};
use crate::sys::printable::{printable, printable_line};
use crate::sys::{human, text};

/// Of a long fix, this many steps are printed at either end: the first answer to the error, and what made it go.
const END_STEPS: usize = 8;
/// Of a command within a fix, no more lines than this are printed.
const STEP_LINES: usize = 12;
const MIN_FOLDER_COLUMNS: usize = 12;

pub(crate) fn runs(out: &mut impl Write, screen: &Screen, runs: &[CommandRun]) -> io::Result<()> {
    for (index, run) in runs.iter().enumerate() {
        let gap = if index == 0 { "" } else { "\n" };
        writeln!(out, "{gap}{}\n{}", comment(screen, run), printable(&run.command))?;
    }
    Ok(())
}

pub(crate) fn fixes(out: &mut impl Write, screen: &Screen, fixes: &[Fix]) -> io::Result<()> {
    let paint = screen.out;
    let remark = |text: String| paint.with(DIM, printable_line(format!("# {text}")));
    for (index, Fix { error, failure, steps, success }) in fixes.iter().enumerate() {
        let gap = if index == 0 { "" } else { "\n\n" };
        let error = text::one_line(&printable_line(error), screen.width().saturating_sub(2));
        writeln!(out, "{gap}{}", paint.with(BOLD, format!("# {error}")))?;
        writeln!(out, "{}\n{}\n", comment(screen, failure), printable(&failure.command))?;

        if steps.is_empty() {
            writeln!(out, "{}", remark("nothing was run or edited in between".to_owned()))?;
        }
        let middle = END_STEPS..steps.len().saturating_sub(END_STEPS);
        let mut previous = String::new();
        for (number, step) in steps.iter().enumerate() {
            let line = match step {
                _ if middle.contains(&number) => {
                    remark(format!("{}, which --json has", human::count(middle.len(), "more step")))
                }
                FixStep::Edit { files, .. } => remark(format!("edited {}", files.join(", "))),
                FixStep::Command(run) => step_line(paint, run),
            };
            // An agent often edits one file several times in a row.
            if line != previous {
                writeln!(out, "{line}")?;
            }
            previous = line;
        }
        writeln!(out, "\n{}\n{}", comment(screen, success), printable(&success.command))?;
        writeln!(
            out,
            "{}",
            remark(format!("read it with: raw show {} --at {}", failure.short_id, failure.anchor))
        )?;
    }
    Ok(())
}

fn step_line(paint: Paint, run: &CommandRun) -> String {
    let command = printable(&run.command);
    let lines = command.lines().count();
    if lines > STEP_LINES {
        let first = command.lines().next().unwrap_or_default();
        return paint.with(DIM, format!("# ran {lines} lines that start: {first}"));
    }
    match run.failed {
        Some(true) => format!("{}\n{command}", paint.with(REMOVED, format!("# {}", status(run)))),
        _ => command,
    }
}

/// `# exit 1 · 3h ago · claude · 1a2b3c4d · ~/shop`
fn comment(screen: &Screen, run: &CommandRun) -> String {
    let status = format!("# {}", status(run));
    let style = match run.failed {
        Some(true) => REMOVED,
        Some(false) => ADDED,
        None => DIM,
    };
    let about = format!(
        " · {} · {} · {} · ",
        human::age(run.created_at),
        short_agent_name(&run.source),
        run.short_id
    );
    let room = screen.width().saturating_sub(status.len() + about.chars().count()).max(MIN_FOLDER_COLUMNS);
    let about = about + &end_of(&human::folder(&run.folder), room);
    screen.out.with(style, status) + &screen.out.with(DIM, printable_line(about))
}

fn status(run: &CommandRun) -> String {
    match (run.exit_status, run.failed) {
        (Some(status), _) => format!("exit {status}"),
        (None, Some(true)) => "failed".to_owned(),
        (None, _) => "status unknown".to_owned(),
    }
}
