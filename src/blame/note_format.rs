//! The authorship note of one commit, in version 3.0.0 of git-ai's format.
//!
//! A note has each path on a line, with indented lines below it that give an author's key and line numbers. After a line
//! `---` comes JSON, which says who each key is.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::sys::git::Commit;
use crate::sys::ranges;

pub(super) const REFERENCE: &str = "refs/notes/ai";
const SCHEMA_VERSION: &str = "authorship/3.0.0";
const KEY_DIGITS: usize = 14;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Author {
    Person,
    /// An agent, with its own id for the conversation. That is empty if the note does not give it.
    Agent(String),
}

/// Who wrote which lines of each file. Lines count from 1.
#[derive(Default)]
pub(super) struct Note(BTreeMap<PathBuf, Vec<(Author, RangeInclusive<usize>)>>);

/// A conversation as a note names it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Conversation {
    pub(super) agent: String,
    pub(super) id: String,
    pub(super) model: String,
}

impl Note {
    /// `None` if `text` is no such note, or is about another commit, as when Git has copied it in an amend.
    /// An entry that cannot be understood is left out.
    pub(super) fn parse(text: &str, commit: &Commit) -> Option<Self> {
        let lines = Vec::from_iter(text.lines());
        let (entries, metadata) = lines.split_at(lines.iter().position(|line| *line == "---")?);
        let metadata: Value = serde_json::from_str(&metadata[1..].concat()).ok()?;
        metadata["schema_version"].as_str().filter(|version| version.starts_with("authorship/3."))?;
        // Some versions of git-ai name the parent, or no commit.
        let base = metadata["base_commit_sha"].as_str().filter(|base| base.len() == commit.hash.len());
        if base.is_some_and(|base| base != commit.hash && !commit.parents.iter().any(|parent| parent == base))
        {
            return None;
        }
        let author = |key: &str| {
            if key.starts_with("h_") || key == "human" {
                return Author::Person;
            }
            let key = key.split("::").next().unwrap_or(key);
            let record = metadata["sessions"].get(key).unwrap_or(&metadata["prompts"][key]);
            Author::Agent(record["agent_id"]["id"].as_str().unwrap_or_default().to_owned())
        };
        let mut note = Self::default();
        let mut path = "";
        for line in entries {
            let Some((key, numbers)) = line.strip_prefix("  ").and_then(|entry| entry.split_once(' ')) else {
                path = line.trim_matches('"');
                continue;
            };
            let author = author(key);
            let entry = |range: &str| {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                Some((author.clone(), first.parse().ok()?..=last.parse().ok()?))
            };
            note.0.entry(path.into()).or_default().extend(numbers.trim().split(',').filter_map(entry));
        }
        Some(note)
    }

    pub(super) fn authors_in(&self, path: &Path) -> &[(Author, RangeInclusive<usize>)] {
        self.0.get(path).map_or(&[], Vec::as_slice)
    }
}

/// The text of a note, from the numbers of the lines that each conversation wrote in each file.
pub(super) fn text(commit: &str, files: &BTreeMap<String, BTreeMap<Conversation, Vec<usize>>>) -> String {
    let key = |text: String| hex::encode(Sha256::digest(text))[..KEY_DIGITS].to_owned();
    let mut note = String::new();
    let mut sessions = serde_json::Map::new();
    for (path, conversations) in files {
        note += &if path.contains([' ', '\t']) || path == "---" {
            format!("\"{path}\"\n")
        } else {
            format!("{path}\n")
        };
        for (Conversation { agent, id, model }, lines) in conversations {
            let tool = match agent.as_str() {
                "claude-code" => "claude",
                "copilot-cli" => "github-copilot-cli",
                "vscode-copilot" => "github-copilot",
                same => same,
            };
            let session = format!("s_{}", key(format!("{tool}:{id}")));
            // The format wants an id for each batch of edits. This one is the same whenever the note is written.
            let trace = key(format!("{commit}:{path}:{session}:{model}"));
            let numbers = ranges::spelled(lines.iter().map(|&line| line as i64), ",");
            note += &format!("  {session}::t_{trace} {numbers}\n");
            sessions.insert(session, json!({ "agent_id": { "tool": tool, "id": id, "model": model } }));
        }
    }
    let metadata = json!({ "schema_version": SCHEMA_VERSION, "base_commit_sha": commit, "prompts": {}, "sessions": sessions });
    format!("{note}---\n{metadata:#}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Option<Note> {
        let (authored_at, committed_at, subject) = Default::default();
        Note::parse(
            text,
            &Commit { hash: "c2".into(), parents: vec!["c1".into()], authored_at, committed_at, subject },
        )
    }

    #[test]
    fn all_three_kinds_of_key_are_read() {
        let metadata = json!({
            "schema_version": SCHEMA_VERSION,
            "prompts": { "0f": { "agent_id": { "id": "old" } } },
            "sessions": { "s_1": { "agent_id": { "id": "new" } } },
        });
        let note = parse(&format!(
            "\"a b\"\r\n  s_1::t_2 1-2,x,5\n  h_3 3\n  0f 4\n  s_9::t_9 6\n---\n{metadata:#}"
        ));
        let agent = |id: &str| Author::Agent(id.into());
        assert_eq!(
            note.unwrap().authors_in("a b".as_ref()),
            [
                (agent("new"), 1..=2),
                (agent("new"), 5..=5),
                (Author::Person, 3..=3),
                (agent("old"), 4..=4),
                (agent(""), 6..=6)
            ]
        );
    }

    #[test]
    fn a_note_of_another_kind_or_another_commit_is_ignored() {
        assert!(parse("Reviewed.\n---\n{}").is_none());
        assert_eq!(
            ["c2", "c1", "c9"].map(|base| parse(&text(base, &BTreeMap::new())).is_some()),
            [true, true, false]
        );
    }
}
