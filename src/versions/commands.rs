//! Telling whether a shell command may have changed a source file. Any command may, unless it is known not to.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;

use crate::model::{edit, shell};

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
/// The syntax with which any command can write.
const WRITING_SYNTAX: [&str; 3] = [">", "$(", "`"];
/// The options with which a command writes. Those of grep and rg do not: their `-i` ignores case.
const WRITING_OPTIONS: [&str; 9] =
    [" -exec", " -delete", " -fprint", " -fls", " --fix", " -i", " --in-place", " -o ", " --output"];

/// Whether a call to a shell may have changed a file in a way that its arguments do not show.
pub(super) fn may_write(tool: &str, arguments: &[u8]) -> bool {
    if !edit::edits(tool, arguments).is_empty() {
        return shell::commands_beside_patches(arguments).iter().any(|command| !is_harmless(command));
    }
    // A call with no command asks about one that is running. A program may do anything.
    serde_json::from_slice::<IgnoredAny>(arguments).is_err()
        || shell::scripts(arguments).iter().any(|script| !is_harmless(&script.text))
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
        let has_any = |signs: &[&str]| signs.iter().any(|sign| step.contains(sign));
        HARMLESS.is_match(step) && !has_any(&WRITING_SYNTAX) && (is_search || !has_any(&WRITING_OPTIONS))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_call_is_seen_to_write() {
        let patch = "apply_patch <<'E'\n*** Begin Patch\n*** Add File: a\n+b\n*** End Patch\nE\n";
        for (tool, arguments, writes) in [
            ("run_commands", serde_json::json!({ "commands": ["ls", "black ."] }), true),
            ("run_commands", serde_json::json!({ "commands": ["ls"] }), false),
            ("shell", serde_json::json!({ "command": format!("cd src && {patch}") }), false),
            ("shell", serde_json::json!({ "command": format!("{patch}cargo fmt") }), true),
            ("shell", serde_json::json!({ "session_id": 1 }), false),
        ] {
            assert_eq!(may_write(tool, arguments.to_string().as_bytes()), writes, "{arguments}");
        }
    }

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
