//! Help that lists commands by job, where clap has only one list.

use std::fmt::Write;

use clap::Command;
use clap::builder::StyledStr;

/// Each heading with the names of its commands.
type Jobs = &'static [(&'static str, &'static str)];

const JOBS: Jobs = &[
    ("Work with your history", "sessions dashboard"),
    ("Connect other programs", "mcp acp"),
    ("Set up", "doctor config completions"),
];
const SESSION_JOBS: Jobs = &[
    ("Import and sync", "import sources sync"),
    ("Find and read", "list search browse show outline tree read cat"),
    ("Analyse", "blame files usage sql"),
    ("Continue or share", "handoff checkout fork export"),
    ("Organise and remove", "rename move pin unpin delete exclude cleanup prune"),
    ("Maintain the store", "stats verify backup secrets redact vacuum"),
];

/// It hides the commands from clap, so it is for printing help alone, and not for completions.
pub(super) fn grouped(root: Command) -> Command {
    let sessions =
        |sessions| by_job(sessions, SESSION_JOBS).override_usage("raw sessions [OPTIONS] [COMMAND]");
    by_job(root.mut_subcommand("sessions", sessions), JOBS)
        .override_usage("raw [OPTIONS] [TASK]...\n       raw <COMMAND>")
}

/// A command that no job names stays in clap's own list.
fn by_job(mut command: Command, jobs: Jobs) -> Command {
    let mut template = StyledStr::from("{about-with-newline}\n{usage-heading} {usage}\n");
    let heading = *command.get_styles().get_header();
    let literal = *command.get_styles().get_literal();
    let width = command.get_subcommands().map(|sub| sub.get_name().len()).max().unwrap_or(0);
    for (job, names) in jobs {
        let _ = writeln!(template, "\n{heading}{job}:{heading:#}");
        for name in names.split(' ') {
            command = command.mut_subcommand(name, |sub| {
                let about = sub.get_about().map(ToString::to_string).unwrap_or_default();
                let aliases =
                    String::from_iter(sub.get_visible_aliases().map(|alias| format!(" [alias: {alias}]")));
                let _ = writeln!(template, "  {literal}{name:width$}{literal:#}  {about}{aliases}");
                sub.hide(true)
            });
        }
    }
    template.push_str("\n{all-args}{after-help}");
    command.help_template(template)
}
