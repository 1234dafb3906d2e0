//! Claude Code. Records are taken in file order, as following their parent links loses messages.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde_json::Value;

use crate::import::draft::Draft;
use crate::import::lines::Lines;
use crate::import::parts::{self, text};
use crate::import::sink::{SessionStart, Sink};
use crate::import::walk::{self, SourceFile};
use crate::import::{Importer, SourceResult, folder_in};
use crate::model::id::SessionId;
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::store::Slot;

const NAME: &str = "claude-code";
const INJECTED: [&str; 8] = [
    "<local-command-",
    "<bash-stdout>",
    "<bash-stderr>",
    "<ide_opened_file>",
    "<ide_selection>",
    "[Request interrupted",
    "<system-reminder>",
    "<task-notification>",
];

#[derive(Default)]
pub(in crate::import) struct ClaudeCode {
    /// Titles by the uid of the record that each names, which is usually in another file.
    summaries: FxHashMap<Uid, String>,
}

impl Importer for ClaudeCode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        vec![folder_in("CLAUDE_CONFIG_DIR").unwrap_or(home.join(".claude")).join("projects")]
    }

    fn owns_record(&self, record: &Value) -> bool {
        record["type"].is_string() && (record["sessionId"].is_string() || record["leafUuid"].is_string())
            || record["type"] == "file-history-snapshot"
    }

    fn survey(&mut self, changed: &[&SourceFile]) -> Vec<Uid> {
        let named_by_id = changed.iter().filter(|file| file.is_json_lines() && own_id(&file.path).is_some());
        for mut lines in named_by_id.filter_map(|file| Lines::open(&file.path).ok()) {
            while let Ok(Some(record)) = lines.next()
                && record["uuid"].is_null()
            {
                note_summary(&mut self.summaries, &record);
            }
        }
        self.summaries.keys().copied().collect()
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let (mut lines, mut opening) = (Lines::open(path)?, Vec::new());
        while let Some(record) = lines.next()? {
            if opening.push_mut(record)["message"].is_object() {
                break;
            }
        }
        let field = |name: &str| {
            opening.iter().rev().find_map(|record| record[name].as_str()).unwrap_or_default().to_owned()
        };
        let (workspace, agent) = (field("cwd"), field("agentId"));
        let session = own_id(path).unwrap_or_else(|| parts::session_id(NAME, &field("sessionId")));
        let run_name = walk::name_of(path).strip_prefix("agent-").and_then(|name| name.split('.').next());
        let run_name = run_name.or(Some(&*agent).filter(|agent| !agent.is_empty() && own_id(path).is_none()));
        let is_probe =
            |first: &Value| run_name.is_some() && parts::text_of(&content(Role::User, first)) == "Warmup";
        if opening.last().is_none_or(|first| !first["message"].is_object() || is_probe(first)) {
            sink.note_skipped(lines);
            return Ok(());
        }

        let child = |name: &str| {
            SessionStart::new(NAME, parts::session_id(NAME, &format!("{session}/{name}")), &workspace)
                .under(Some(session))
        };
        let folder = match run_name {
            Some(_) if path.parent().is_some_and(|folder| folder.ends_with("subagents")) => {
                path.ancestors().nth(2).unwrap_or(path).to_owned()
            }
            _ => path.with_file_name(session.to_string()),
        };
        let (outputs, mut runs, mut mark) = (folder.join("tool-results"), InlineRuns::default(), None);
        sink.session(
            run_name.map_or_else(|| SessionStart::new(NAME, session, &workspace), child),
            |draft| {
                let (mut reader, mut opening) =
                    (Reader::new(&mut self.summaries, &outputs), opening.drain(..));
                while let Some(record) =
                    opening.next().map_or_else(|| lines.next(), |record| Ok(Some(record)))?
                {
                    if record["isSidechain"] == true && run_name.is_none() {
                        runs.add(record)
                    } else {
                        reader.take(&record, draft)?
                    }
                }
                mark = reader.last_record;
                draft.attach_folder(&outputs, "tool-results", |name| {
                    run_name.is_none() && !reader.used_outputs.contains(name)
                })?;
                reader.finish(draft);
                Ok(())
            },
        )?;
        sink.seen.mark = mark;
        sink.note_skipped(lines);

        for records in runs.runs {
            sink.session(child(text(&records[0]["uuid"])), |draft| {
                let mut reader = Reader::new(&mut self.summaries, &outputs);
                records.iter().try_for_each(|record| reader.take(record, draft))?;
                reader.finish(draft);
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// A resumed file starts with copies of records that carry another session's id, so its name outranks them.
fn own_id(path: &Path) -> Option<SessionId> {
    walk::name_of(path).split('.').next()?.parse().ok()
}

fn note_summary(summaries: &mut FxHashMap<Uid, String>, record: &Value) {
    if let (Some(leaf), Some(title)) = (record["leafUuid"].as_str(), record["summary"].as_str()) {
        summaries.insert(Uid::of_names(&[leaf]), title.to_owned());
    }
}

fn content(role: Role, record: &Value) -> Message {
    parts::message(role, parts::blocks(&record["message"]["content"]))
}

/// The subagent runs that version 1 wrote into the main file, told apart by their parent links.
#[derive(Default)]
struct InlineRuns {
    runs: Vec<Vec<Value>>,
    run_of: HashMap<String, usize>,
}

impl InlineRuns {
    fn add(&mut self, record: Value) {
        // A parent that was lost with a bad line is taken to be in the latest run.
        let known = |parent| self.run_of.get(parent).copied().or(self.runs.len().checked_sub(1));
        let run = record["parentUuid"].as_str().and_then(known).unwrap_or(self.runs.len());
        self.run_of.extend(record["uuid"].as_str().map(|uuid| (uuid.to_owned(), run)));
        self.runs.resize_with(self.runs.len().max(run + 1), Vec::new);
        self.runs[run].push(record);
    }
}

#[derive(Default)]
struct Titles {
    typed: Option<String>,
    generated: Option<String>,
    summary: Option<String>,
    first_command: Option<String>,
}

struct Reader<'a> {
    summaries: &'a mut FxHashMap<Uid, String>,
    outputs: &'a Path,
    used_outputs: HashSet<String>,
    titles: Titles,

    /// For each record that a prompt followed, the item that the prompt's turn followed.
    turn_bases: FxHashMap<Uid, Option<Slot>>,
    seen: FxHashSet<Uid>,
    /// What was said, and when, with how many compactions had come before.
    said: FxHashMap<u64, u32>,
    compactions: u32,
    last_record: Option<Uid>,
}

impl<'a> Reader<'a> {
    fn new(summaries: &'a mut FxHashMap<Uid, String>, outputs: &'a Path) -> Self {
        let (used_outputs, titles, turn_bases, seen, said) = Default::default();
        Self {
            summaries,
            outputs,
            used_outputs,
            titles,

            turn_bases,
            seen,
            said,
            compactions: 0,
            last_record: None,
        }
    }

    fn take(&mut self, record: &Value, draft: &mut Draft) -> SourceResult {
        let uid = record["uuid"].as_str().map_or(Uid(self.seen.len() as i64), |uuid| Uid::of_names(&[uuid]));
        if record["uuid"].is_string() || record["message"].is_object() {
            if !self.seen.insert(uid) || self.is_replay(record) {
                return Ok(());
            }
            self.last_record = Some(uid);
            self.titles.summary = self.summaries.get(&uid).cloned().or(self.titles.summary.take());
            draft.at(record["uuid"].as_str(), parts::time(&record["timestamp"]));
            record["gitBranch"]
                .as_str()
                .into_iter()
                .for_each(|branch| draft.provenance.branch = parts::name(branch));
        }
        draft.ending.revisions += u32::from(matches!(text(&record["type"]), "custom-title" | "ai-title"));
        match text(&record["type"]) {
            "user" if record["isCompactSummary"] == true => {
                self.compactions += 1;
                draft.compact(parts::text_of(&content(Role::Compaction, record)), Vec::new())?;
            }
            "user" => self.take_user(record, draft)?,
            "assistant" => take_assistant(record, draft)?,
            "custom-title" => self.titles.typed = record["customTitle"].as_str().map(String::from),
            "ai-title" => self.titles.generated = record["aiTitle"].as_str().map(String::from),
            "summary" if self.seen.contains(&Uid::of_names(&[text(&record["leafUuid"])])) => {
                self.titles.summary = record["summary"].as_str().map(String::from);
            }
            "summary" => note_summary(self.summaries, record),
            _ => {}
        }
        Ok(())
    }

    /// After a compaction, old messages may come again with new uuids and their original times.
    fn is_replay(&mut self, record: &Value) -> bool {
        let (Some(time), Some(block)) =
            (record["timestamp"].as_str(), parts::blocks(&record["message"]["content"]).first())
        else {
            return false;
        };
        let Some(gist) = block
            .as_str()
            .or(["id", "tool_use_id", "text", "thinking"].iter().find_map(|key| block[key].as_str()))
        else {
            return false;
        };
        let key = FxBuildHasher.hash_one((time, text(&record["type"]), gist));
        *self.said.entry(key).or_insert(self.compactions) < self.compactions
    }

    fn take_user(&mut self, record: &Value, draft: &mut Draft) -> SourceResult {
        let (mut typed, mut injected) = (Vec::new(), Vec::new());
        for block in parts::blocks(&record["message"]["content"]) {
            let words = block.as_str().unwrap_or(text(&block["text"])).trim_start();
            if block["type"] == "tool_result" {
                let (result, is_abridged) = self.result(block, record);
                draft.push_result(result, is_abridged)?;
            } else if let Some(command) = command_in(words) {
                draft.begin_turn()?;
                draft.push(Message::new(Role::Notice, command.as_str()))?;
                self.titles.first_command.get_or_insert(command);
            } else if record["isMeta"] == true || INJECTED.iter().any(|start| words.starts_with(start)) {
                injected.push(block);
            } else {
                typed.push(block);
            }
        }

        let prompt = parts::message(Role::User, typed);
        if !prompt.content.is_empty() || !prompt.images.is_empty() {
            // Only a second prompt under one parent is a rewind. Other forks in the links are artefacts.
            let parent = Uid::of_names(&[text(&record["parentUuid"])]);
            match self.turn_bases.get(&parent).filter(|_| record.get("parentUuid").is_some()) {
                Some(&base) => draft.branch(base)?,
                None => _ = self.turn_bases.insert(parent, draft.begin_turn()?),
            }
        }
        draft.push(parts::message(Role::Notice, injected))?;
        draft.push(prompt)?;
        Ok(())
    }

    /// With whether it is only the start of an output whose file is gone.
    fn result(&mut self, block: &Value, record: &Value) -> (Message, bool) {
        let mut output = parts::message(Role::ToolResult, parts::blocks(&block["content"]));
        let spilled = &record["toolUseResult"]["persistedOutputPath"];
        let whole = parts::spilled_output(self.outputs, spilled);
        let is_abridged = spilled.is_string() && whole.is_none();
        if let Some(whole) = whole {
            self.used_outputs.insert(walk::name_of(text(spilled).as_ref()).to_owned());
            output.content = whole.into();
        }
        (parts::into_result(output, &block["tool_use_id"], block["is_error"] == true), is_abridged)
    }

    fn finish(self, draft: &mut Draft) {
        let Titles { typed, generated, summary, first_command } = self.titles;
        (draft.ending.title, draft.ending.stand_in) = (typed.or(generated).or(summary), first_command);
    }
}

/// A slash command or a shell escape, as it was typed.
fn command_in(words: &str) -> Option<String> {
    if words.starts_with("<bash-input>") {
        return Some(format!("$ {}", parts::tagged(words, "bash-input")?));
    }
    let name = parts::tagged(words.starts_with("<command-").then_some(words)?, "command-name")?;
    Some(format!("{name} {}", parts::tagged(words, "command-args").unwrap_or_default()).trim().to_owned())
}

fn take_assistant(record: &Value, draft: &mut Draft) -> SourceResult {
    let message = &record["message"];
    // An API error, or another message that no model wrote.
    let is_synthetic = message["model"] == "<synthetic>";
    // The format names no provider. The same models are served by several.
    draft.set_model("", if is_synthetic { "" } else { text(&message["model"]) });
    for block in parts::blocks(&message["content"]) {
        match text(&block["type"]) {
            "thinking" | "redacted_thinking" => {
                draft.think(parts::reasoning(text(&block["thinking"]), &block["signature"], &block["data"]))
            }
            "tool_use" => draft.push(parts::call(&block["id"], &block["name"], &block["input"]))?,
            _ => draft
                .push(parts::message(if is_synthetic { Role::Notice } else { Role::Assistant }, [block]))?,
        }
    }
    if message["usage"].is_object() && !is_synthetic {
        let names =
            ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];
        // Every line of one response repeats its id and its usage.
        let request = Uid::of_names(&[NAME, message["id"].as_str().unwrap_or(text(&record["uuid"]))]);
        draft.record_usage(
            request,
            text(&message["model"]),
            parts::usage(names.map(|name| &message["usage"][name])).costing(record["costUSD"].as_f64()),
        );
    }
    Ok(())
}
