//! What scripts rely on: flags and JSON fields. These snapshots may gain lines, but never lose any.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::*;

/// The help of a command, and then of each command under it.
fn help(sandbox: &Sandbox, command: &[&str]) -> String {
    let text = sandbox.raw(&[command, &["--help"]].concat()).ok().out;
    let ends_commands = |line: &&str| matches!(*line, "Arguments:" | "Options:");
    let listed =
        text.lines().skip_while(|line| !line.starts_with("Usage:")).take_while(|line| !ends_commands(line));
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let under: String = names
        .filter(|name| !matches!(*name, "" | "help"))
        .map(|name| help(sandbox, &[command, &[name]].concat()))
        .collect();
    format!("$ {} --help\n{text}\n{under}", [&["raw"], command].concat().join(" "))
}

#[test]
fn help_texts() {
    insta::assert_snapshot!(help(&Sandbox::new(), &[]));
}

/// The commands, arguments and options that `help` lists without a description.
fn undescribed(help: &str) -> Vec<String> {
    // In clap's long layout, a description starts on the line below its name, indented this far.
    const NEXT_LINE_INDENT: &str = "          ";
    let lines = Vec::from_iter(help.lines());
    let mut missing = Vec::new();
    let mut command = "";
    let mut heading = "";
    for (index, &line) in lines.iter().enumerate() {
        let text = line.trim_start();
        let indent = line.len() - text.len();
        if line.starts_with("$ ") {
            command = line;
        } else if indent == 0 && !line.is_empty() {
            heading = line;
        }
        let is_entry = indent == 2 || indent == 6 && text.starts_with("--");
        if !is_entry || heading == "Examples:" {
            continue;
        }
        let description = match text.trim_end().split_once("  ") {
            Some((_, description)) => Some(description.trim_start()),
            None => lines.get(index + 1).and_then(|next| next.strip_prefix(NEXT_LINE_INDENT)),
        };
        // `[default: …]` or `[possible values: …]` alone describes nothing.
        if description.is_none_or(|description| description.is_empty() || description.starts_with('[')) {
            missing.push(format!("{command}: {}", text.trim_end()));
        }
    }
    missing
}

#[test]
fn every_command_argument_and_option_has_help() {
    let sample = "$ raw x --help\nArguments:\n  <ID>  \n  <NODE>  The node\n\nOptions:\n      --by <BY>  [default: day]";
    assert_eq!(undescribed(sample), ["$ raw x --help: <ID>", "$ raw x --help: --by <BY>  [default: day]"]);

    assert_eq!(undescribed(&help(&Sandbox::new(), &[])), Vec::<String>::new());
}

#[test]
fn every_command_has_a_man_page() {
    let sandbox = Sandbox::new();
    sandbox.raw(&["completions", "--man-pages", "man/man1"]).ok();
    for line in
        help(&sandbox, &[]).lines().filter_map(|line| line.strip_prefix("$ ")?.strip_suffix(" --help"))
    {
        let page =
            std::fs::read_to_string(sandbox.work.join(format!("man/man1/{}.1", line.replace(' ', "-"))));
        assert!(page.is_ok_and(|page| page.contains("\\-\\-help")), "{line}");
    }
}

pub(crate) fn fields(path: &str, value: &Value) -> BTreeSet<String> {
    let kind = match value {
        Value::Object(map) => {
            return map.iter().flat_map(|(key, value)| fields(&format!("{path}.{key}"), value)).collect();
        }
        Value::Array(list) if !list.is_empty() => {
            return list.iter().flat_map(|value| fields(&format!("{path}[]"), value)).collect();
        }
        Value::Array(_) => "list",
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    BTreeSet::from([format!("  {path}: {kind}\n")])
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn json_shapes() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    sandbox.expire_after_a_week();
    let commands = [
        "--json hello",
        "--json --continue --shell pwd",
        "sessions list --json",
        "sessions show last --json",
        "sessions search hello --json",
        "sessions tree last --json",
        "sessions checkout last n3 --json",
        "sessions export last --tree --output -",
        "sessions fork last --json",
        "sessions rename last Named --json",
        "sessions pin last --json",
        "sessions unpin last --json",
        "sessions usage --by model --json",
        "sessions stats --json",
        "sessions verify --json",
        "sessions backup saved --json",
        "sessions delete last --yes --json",
        "sessions import saved --json",
        "sessions cleanup --yes --json",
        "sessions prune --json",
        "sessions vacuum --json",
        "sessions secrets --json",
        "doctor --json",
    ];
    let shapes = commands.map(|command| {
        let document = sandbox.raw(&command.split(' ').collect::<Vec<_>>()).ok().json();
        format!("$ raw {command}\n{}", String::from_iter(fields("", &document)))
    });
    insta::assert_snapshot!(shapes.concat());
}
