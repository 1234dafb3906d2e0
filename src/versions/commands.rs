//! Telling whether a shell command may have changed a source file. Any command may, unless it is known not to.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::edit;
use crate::model::shell::command_in;

/// The starts of commands that only look, or that build and test.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) ^ (?: \w+=\S*\s+ )* (?:
          cat | cd | cut | date | diff | du | echo | file | grep | head | jq | ls | mkdir | nl | printf | pwd | rg | sleep
        | stat | tail | test | tr | tree | true | wc | which | find | (?: sort | uniq ) (?: \s+ -[a-np-z]+ )* $
        | git \s+ (?: add | blame | branch | diff | fetch | grep | log | ls-files | ls-tree | push | rev-parse | show | status )
        | gh \s+ (?: api | issue | run | pr \s+ (?: checks | create | diff | list | view ) )
        | cargo \s+ (?: build | check | clippy | doc | test ) | go \s+ (?: build | doc | list | test | vet )
        | (?: npm | pnpm | yarn | bun ) \s+ test | pytest | mypy | tsc
    ) (?: \s | $ )";
    Regex::new(pattern).expect("the pattern is valid")
});
/// Text that the shell does not run, and redirections that write no file.
static INERT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\\.|[ \t]\#.*|'[^']*'|"(?:[^"\\$`]|\\.|\$[^(])*"|\d?>&\d|[\d&]?>\s*/dev/null"#)
        .expect("the pattern is valid")
});
/// The use of sed that prints some lines. Other scripts can write files.
static SED_PRINT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\bsed -n ['"]?[\d,$]+p['"]?"#).expect("the pattern is valid"));
/// What makes any command able to write. A search has only the first three.
const WRITERS: [&str; 12] = [
    ">",
    "$(",
    "`",
    " -exec",
    " -delete",
    " -fprint",
    " -fls",
    " --fix",
    " -i",
    " --in-place",
    " -o ",
    " --output",
];

/// Whether a call to a shell may have changed a file in a way that its arguments do not show.
pub(super) fn may_write(tool: &str, arguments: &[u8]) -> bool {
    if !edit::edits(tool, arguments).is_empty() {
        return false;
    }
    match serde_json::from_slice(arguments) {
        // A call with no command asks about one that is running.
        Ok(fields) => command_in(&fields).is_some_and(|command| !is_harmless(&command)),
        Err(_) => true,
    }
}

/// Whether a notice tells of a command that the person ran, and that may have changed a file.
pub(super) fn tells_of_write(notice: &str) -> bool {
    notice.starts_with("<user_shell_command>")
        || notice.strip_prefix("$ ").is_some_and(|command| !is_harmless(command))
}

fn is_harmless(command: &str) -> bool {
    let command = SED_PRINT.replace_all(command, "cat");
    let command = INERT.replace_all(&command, "_");
    let mut steps = command.split(['&', '|', ';', '\n']).map(str::trim).filter(|step| !step.is_empty());
    steps.all(|step| {
        let is_search = step.starts_with("grep ") || step.starts_with("rg ");
        let writers = if is_search { &WRITERS[..3] } else { &WRITERS };
        HARMLESS.is_match(step) && !writers.iter().any(|writer| step.contains(writer))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_harmless_only_if_every_step_is_known_to_be() {
        for command in [
            "git status && git diff",
            "sed -n '1,20p' a | sort -rn | uniq -c",
            "CI=1 go test ./... 2>&1 | tail -5",
            r#"grep -i "a|b; rm" x 2>/dev/null"#,
        ] {
            assert!(is_harmless(command), "{command}");
        }
        for command in [
            "cargo fmt",
            "ls; git stash",
            "echo a > b",
            "cargo clippy --fix",
            "sed -n -i 1p a",
            r#"echo "$(make)""#,
            "catalog",
            "ls # let's see\nsed -i s/a/b/ a\necho 'done'",
            r"echo \'; cp a b; echo \'",
            "sed -n 's/a/b/;w c' a",
            "uniq a b",
            "sort -oa b",
            "git diff --output=a",
        ] {
            assert!(!is_harmless(command), "{command}");
        }
    }
}
