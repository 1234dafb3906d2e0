//! A call's arguments as a person reads them.

/// What a call does, in the fewest words: its command, path or address, or else its arguments.
pub(crate) fn call_subject(arguments: &str) -> String {
    let fields: serde_json::Value = serde_json::from_str(arguments).unwrap_or_default();
    let names = ["command", "cmd", "path", "file_path", "filePath", "url", "query", "task"];
    names.iter().find_map(|name| fields[name].as_str()).unwrap_or(arguments).to_owned()
}

/// A call's arguments as a person reads them: each on its own line, with strings as they are.
pub(crate) fn spelled_out(arguments: &str) -> String {
    let Ok(serde_json::Value::Object(fields)) = serde_json::from_str(arguments) else {
        return arguments.to_owned();
    };
    let line = |(name, value): (&String, &serde_json::Value)| match value.as_str() {
        Some(text) if fields.len() == 1 && matches!(name.as_str(), "command" | "cmd") => text.to_owned(),
        Some(text) => format!("{name}:{}{text}", if text.contains('\n') { "\n" } else { " " }),
        None => format!("{name}: {value}"),
    };
    fields.iter().map(line).collect::<Vec<_>>().join("\n")
}
