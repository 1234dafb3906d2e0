//! What an agent noted of a file beside a call's result, for its own display. Only the kept originals have that.

use std::collections::{BTreeMap, HashMap};

use aho_corasick::AhoCorasick;
use serde_json::Value;

use super::reads::Seen;
use crate::model::edit::Hunk;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::original::OriginalKind;
use crate::model::touched;
use crate::store::{FileCall, Item, Store};
use crate::sys::{json, parallel};

/// The agents that write such notes.
const AGENTS: [&str; 3] = ["claude-code", "gemini", "qwen"];

/// What is known of a file at one call.
#[derive(Default)]
pub(super) struct Report {
    /// The file, if the report names it.
    path: Option<String>,
    /// The whole file before the call, and after it.
    pub(super) before: Option<String>,
    pub(super) after: Option<String>,
    pub(super) seen: Option<Seen>,
    /// The edit that was made, if a person changed the one that the call asked for.
    pub(super) hunks: Option<Vec<Hunk>>,
    /// Some lines of the file before the call and after it, each with the number of the first.
    pub(super) lines_before: Vec<(usize, Vec<String>)>,
    pub(super) lines_after: Vec<(usize, Vec<String>)>,
}

/// Reports, by their session and the id of their call.
#[derive(Default)]
pub(super) struct Reports(HashMap<(SessionId, String), Report>);

impl Reports {
    /// Looks for the reports of these calls, each of which comes with the session that it counts for.
    pub(super) fn of<'a>(
        store: &Store,
        calls: impl IntoIterator<Item = (SessionId, &'a Item)>,
    ) -> Result<Self> {
        let mut by_session = BTreeMap::<SessionId, Vec<&str>>::new();
        for (session, call) in calls {
            let has_reports = call.provenance.agent.as_deref().is_some_and(|agent| AGENTS.contains(&agent));
            if let Some(id) = id_of(call).filter(|_| has_reports) {
                by_session.entry(session).or_default().push(id);
            }
        }
        // Some servers give many calls the same id, and then nothing says which report is whose.
        for ids in by_session.values_mut() {
            ids.sort_unstable();
            *ids = ids.chunk_by(PartialEq::eq).filter(|same| same.len() == 1).map(|same| same[0]).collect();
        }
        let sessions = Vec::from_iter(by_session);
        let found = parallel::map(&sessions, || (), |(), (session, ids)| in_session(store, *session, ids));
        let mut reports = HashMap::new();
        for (&(session, _), found) in sessions.iter().zip(found) {
            reports.extend(found?.into_iter().map(|(id, report)| ((session, id), report)));
        }
        Ok(Self(reports))
    }

    /// The report of `call`. One that names another file is of another call with the same id.
    pub(super) fn get(&self, call: &FileCall) -> Option<&Report> {
        let report = self.0.get(&(call.session.id, id_of(&call.call)?.to_owned()))?;
        let is_its_file = |path: &String| touched::is_saved_as(path, &call.saved_path, &call.workspace);
        report.path.as_ref().is_none_or(is_its_file).then_some(report)
    }

    pub(super) fn take(&mut self, session: SessionId, call: &Item) -> Option<Report> {
        self.0.remove(&(session, id_of(call)?.to_owned()))
    }
}

fn id_of(call: &Item) -> Option<&str> {
    call.message.call.as_ref().map(|call| call.id.as_str()).filter(|id| !id.is_empty())
}

fn in_session(store: &Store, session: SessionId, ids: &[&str]) -> Result<HashMap<String, Report>> {
    let mut reports = HashMap::new();
    let Ok(finder) = AhoCorasick::new(ids) else { return Ok(reports) };
    let mut originals = store.originals(session)?;
    originals.retain(|original| {
        original.kind == OriginalKind::Transcript && AGENTS.contains(&original.source.as_str())
    });
    originals.sort_by_key(|original| !original.is_latest);
    for original in &originals {
        // The latest calls are the likeliest to be asked about.
        for chunk in store.original_chunks(original)?.rev() {
            let bytes = match chunk {
                Err(error) if error.is_gap() => continue,
                chunk => chunk?,
            };
            let mut searched = 0;
            while let Some(found) = finder.find(&bytes[searched..]) {
                let line = line_around(&bytes, searched + found.start());
                searched = line.end;
                collect(&json::parse(&bytes[line]).unwrap_or_default(), ids, &mut reports);
            }
            if reports.len() == ids.len() {
                return Ok(reports);
            }
        }
    }
    Ok(reports)
}

fn line_around(bytes: &[u8], at: usize) -> std::ops::Range<usize> {
    let start = memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |end| end + 1);
    start..memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |end| at + end)
}

/// Adds the reports of the calls `ids`, which are sorted, from anywhere within a record.
fn collect(record: &Value, ids: &[&str], reports: &mut HashMap<String, Report>) {
    let claude = (
        &record["message"]["content"][0]["tool_use_id"],
        of_claude as fn(&Value) -> Option<Report>,
        "toolUseResult",
    );
    let gemini = (record.get("callId").unwrap_or(&record["id"]), of_gemini as _, "resultDisplay");
    for (id, read, field) in [claude, gemini] {
        if let Some(id) = id.as_str().filter(|id| ids.binary_search(id).is_ok() && record[field].is_object())
        {
            reports.extend(read(&record[field]).map(|report| (id.to_owned(), report)));
        }
    }
    match record {
        Value::Object(fields) => fields.values().for_each(|value| collect(value, ids, reports)),
        Value::Array(values) => values.iter().for_each(|value| collect(value, ids, reports)),
        _ => {}
    }
}

fn of_claude(result: &Value) -> Option<Report> {
    let number = |value: &Value| value.as_u64().map(|number| number as usize);
    let file = &result["file"];
    if let Some(text) = file["content"].as_str().map(String::from) {
        let (first, total_lines) = (number(&file["startLine"])?, number(&file["totalLines"]));
        let is_all = first <= 1 && total_lines == Some(text.split('\n').count());
        let seen = if is_all { Seen::Whole(text) } else { Seen::Part { first, text, total_lines } };
        return Some(Report {
            path: file["filePath"].as_str().map(String::from),
            seen: Some(seen),
            ..Report::default()
        });
    }
    let lines = |start: &str, left_out: char| {
        let of_hunk = |hunk: &Value| {
            let lines = hunk["lines"].as_array()?.iter().filter_map(Value::as_str);
            let kept = lines.filter(|line| !line.starts_with([left_out, '\\']));
            Some((number(&hunk[start])?, kept.map(|line| line.chars().skip(1).collect()).collect()))
        };
        result["structuredPatch"].as_array().into_iter().flatten().filter_map(of_hunk).collect()
    };
    Some(Report {
        path: result["filePath"].as_str().map(String::from),
        before: result["originalFile"].as_str().map(String::from),
        // A person may have changed what the call asked to write.
        after: result["content"].as_str().filter(|_| result["filePath"].is_string()).map(String::from),
        seen: None,
        hunks: changed_edit(result).map(|hunk| vec![hunk]),
        lines_before: lines("oldStart", '+'),
        lines_after: lines("newStart", '-'),
    })
}

fn changed_edit(result: &Value) -> Option<Hunk> {
    let [old, new] = ["oldString", "newString"].map(|field| result[field].as_str().map(String::from));
    let is_everywhere = result["replaceAll"] == true;
    Some(Hunk { place: String::new(), old: old?, new: new?, is_fragment: true, is_everywhere })
        .filter(|_| result["userModified"] == true)
}

fn of_gemini(display: &Value) -> Option<Report> {
    // A long file is cut for the display.
    if display["truncatedForSession"] == true {
        return None;
    }
    let [before, after] =
        ["originalContent", "newContent"].map(|field| display[field].as_str().map(String::from));
    Some(Report { path: display["filePath"].as_str().map(String::from), before, after, ..Report::default() })
}
