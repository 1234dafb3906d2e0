//! The `skill` tool, which an agent has if it has skills.

use serde::Deserialize;
use serde_json::json;

use super::{Output, ToolResult, failed};
use crate::agent::provider::ToolSpec;
use crate::config::Skill;

pub(crate) fn spec() -> ToolSpec {
    super::spec(
        "skill",
        "Load the instructions of a skill.",
        json!({ "name": { "type": "string" } }),
        &["name"],
    )
}

pub(crate) fn load(arguments: &str, skills: &[Skill], output: &mut Output) -> ToolResult {
    #[derive(Deserialize)]
    struct Arguments {
        name: String,
    }
    let Arguments { name } = super::parse(arguments)?;
    let skill = skills
        .iter()
        .find(|skill| skill.name == name)
        .ok_or_else(|| failed(format!("there is no skill named {name:?}")))?;
    output.write(format!("{}\n\nThis skill's files are in {}.", skill.body, skill.folder.display()))
}
