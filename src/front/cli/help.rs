//! Help that lists commands in groups. Clap itself can print only one list.

use std::fmt::Write;

use clap::Command;
use clap::builder::StyledStr;

/// Each group's heading, and the names of its commands separated by spaces.
type Groups = &'static [(&'static str, &'static str)];

const GROUPS: Groups = &[
    ("Work with your history", "sessions dashboard"),
    ("Connect other programs", "mcp acp"),
    ("Set up", "setup doctor config completions"),
];
const SESSION_GROUPS: Groups = &[
    ("Import and sync", "import sources sync"),
    ("Find and read", "list log search grep commands embed browse show outline tree read cat"),
    ("Analyse", "blame notes files usage sql"),
    ("Continue or share", "handoff checkout fork export"),
    ("Get back what was lost", "restore originals versions recover"),
    ("Organise and remove", "rename move pin unpin delete exclude cleanup prune"),
    ("Maintain the store", "stats verify backup secrets redact vacuum"),
];

/// Returns `root` with grouped help. This marks the commands as hidden, so the result must not be used for
/// completions.
pub(super) fn grouped(root: Command) -> Command {
    let sessions =
        |sessions| with_groups(sessions, SESSION_GROUPS).override_usage("raw sessions [OPTIONS] [COMMAND]");
    with_groups(root.mut_subcommand("sessions", sessions), GROUPS)
        .override_usage("raw [OPTIONS] [TASK]...\n       raw <COMMAND>")
}

/// A command that is in no group stays in clap's own list.
fn with_groups(mut command: Command, groups: Groups) -> Command {
    let mut template = StyledStr::from("{about-with-newline}\n{usage-heading} {usage}\n");
    let heading = *command.get_styles().get_header();
    let literal = *command.get_styles().get_literal();
    let width = command.get_subcommands().map(|sub| sub.get_name().len()).max().unwrap_or(0);
    for (title, names) in groups {
        let _ = writeln!(template, "\n{heading}{title}:{heading:#}");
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
