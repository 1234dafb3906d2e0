//! `history.jsonl`: every prompt that was typed. It outlives the transcripts, which Claude Code deletes after a while.
//!
//! The prompts of a session that has no transcript, here or in the store, become a session with no answers.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::{NAME, own_id};
use crate::import::draft::parts::{self, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::checksum::Checksum;
use crate::import::source::lines::Lines;
use crate::import::source::{documents, file};
use crate::model::id::SessionId;
use crate::model::message::Message;
use crate::model::time::Millis;
use crate::store::ActivePeriod;

pub(super) const FILE: &str = "history.jsonl";
/// A prompt gets here a moment before it gets into its transcript. Within this time, the two are taken for the same.
const SLACK_MILLIS: i64 = 10 * 60 * 1000;

struct Entry {
    record: Value,
    session: SessionId,
    time: Option<Timestamp>,
}

/// Tells which entries have no transcript. Each answer that takes a while is looked up once, when it is needed.
struct Transcripts<'a> {
    list: &'a Path,
    on_disk: Option<HashSet<SessionId>>,
    periods: Option<Vec<ActivePeriod>>,
    is_lost: BTreeMap<SessionId, bool>,
}

pub(super) fn is_entry(record: &Value) -> bool {
    record["display"].is_string() && record["project"].is_string() && record["timestamp"].is_number()
}

pub(super) fn is_list(path: &Path) -> bool {
    own_id(path).is_none() && Lines::record_at(path, 0).is_ok_and(|first| is_entry(&first))
}

pub(super) fn import(path: &Path, sink: &mut Sink) -> SourceResult {
    let mut transcripts = Transcripts { list: path, on_disk: None, periods: None, is_lost: BTreeMap::new() };
    let lost = newly_lost(path, &mut transcripts, sink)?;
    if lost.is_empty() {
        return Ok(());
    }

    // A session may have begun before the part that is new.
    sink.charge_file(path)?;
    let mut sessions = BTreeMap::<SessionId, (Vec<Entry>, Vec<u8>)>::new();
    let mut lines = Lines::open(path)?;
    while let Some(record) = lines.next()? {
        if let Some(entry) = Entry::of(record).filter(|entry| lost.contains(&entry.session))
            && transcripts.lack(&entry, sink)?
        {
            let (entries, written) = sessions.entry(entry.session).or_default();
            entries.push(entry);
            written.extend(lines.written());
        }
    }
    for (id, (entries, written)) in sessions {
        sink.session(SessionStart::new(NAME, id, text(&entries[0].record["project"])), |draft| {
            for entry in &entries {
                draft.at(None, entry.time);
                draft.add_message(entry.message(path))?;
            }
            Ok(())
        })?;
        sink.keep_record(FILE, &written)?;
    }
    Ok(())
}

/// The sessions that have no transcript, and a prompt in the part of the list that no earlier import has settled.
fn newly_lost(
    path: &Path,
    transcripts: &mut Transcripts,
    sink: &mut Sink,
) -> SourceResult<HashSet<SessionId>> {
    let saved =
        sink.previous_record.as_ref().and_then(|known| serde_json::from_str(known.progress.as_ref()?).ok());
    let settled: Checksum = saved
        .filter(|saved: &Checksum| saved.matches_start_of(path, Checksum::default()))
        .unwrap_or_default();
    sink.charge(path.metadata()?.len().saturating_sub(settled.bytes))?;

    let mut lines = Lines::open_at(path, settled.bytes)?;
    let mut lost = HashSet::new();
    let mut end = settled.bytes;
    let mut is_settled = true;
    while let Some(record) = lines.next()? {
        // Commands such as `/exit` start no transcript, so a session that has only those has lost nothing.
        if let Some(entry) = Entry::of(record).filter(|entry| entry.message(path).is_prompt())
            && transcripts.lack(&entry, sink)?
        {
            let age = sink.now().0 - Millis::from(entry.time.unwrap_or_default()).0;
            if (0..SLACK_MILLIS).contains(&age) {
                is_settled = false;
            } else {
                lost.insert(entry.session);
            }
        }
        if is_settled && !lines.has_ended {
            end = lines.end;
        }
    }
    sink.new_record.progress = serde_json::to_string(&settled.extended(path, end)?).ok();
    if settled.bytes == 0 {
        sink.note_skipped(lines);
    }
    Ok(lost)
}

impl Entry {
    /// Early versions name no session. Their prompts make one session for each project and day.
    fn of(record: Value) -> Option<Self> {
        let time = parts::time(&record["timestamp"]);
        let by_day = || format!("{} {}", time.unwrap_or_default().strftime("%F"), text(&record["project"]));
        let name = record["sessionId"].as_str().map_or_else(by_day, String::from);
        is_entry(&record).then(|| Self { session: SessionId::of_source(NAME, &name), time, record })
    }

    /// What was typed, with each paste in the place of its label. A long paste is in a file beside the `list`.
    fn message(&self, list: &Path) -> Message {
        let mut typed = text(&self.record["display"]).to_owned();
        for (number, paste) in self.record["pastedContents"].as_object().into_iter().flatten() {
            let in_cache = || {
                let name = format!("{}.txt", paste["contentHash"].as_str()?);
                String::from_utf8(documents::spilled_output(&list.with_file_name("paste-cache"), &name)?).ok()
            };
            let label = format!("[Pasted text #{number}");
            let is_label = |&(at, _): &(usize, &str)| typed[at + label.len()..].starts_with([' ', ']']);
            if let Some(pasted) = paste["content"].as_str().map(String::from).or_else(in_cache)
                && let Some((start, _)) = typed.match_indices(&label).find(is_label)
                && let Some(length) = typed[start..].find(']')
            {
                typed.replace_range(start..=start + length, &pasted);
            }
        }
        match typed.strip_prefix('!') {
            Some(command) => parts::notice(&format!("$ {command}")),
            None => parts::typed(&typed),
        }
    }
}

impl Transcripts<'_> {
    fn lack(&mut self, entry: &Entry, sink: &mut Sink) -> SourceResult<bool> {
        if !self.is_lost.contains_key(&entry.session) {
            let is_lost =
                !sink.has_from_elsewhere(entry.session)? && !self.on_disk().contains(&entry.session);
            self.is_lost.insert(entry.session, is_lost);
        }
        if !self.is_lost[&entry.session] || entry.record["sessionId"].is_string() {
            return Ok(self.is_lost[&entry.session]);
        }

        // With no id, a prompt belongs to any session that was going on in its project at the time.
        let periods = match &self.periods {
            Some(periods) => periods,
            None => self.periods.insert(sink.active_periods()?),
        };
        let project = PathBuf::from(text(&entry.record["project"]));
        let time = Millis::from(entry.time.unwrap_or_default()).0;
        Ok(!periods.iter().any(|period| {
            period.workspace.as_ref().is_none_or(|workspace| *workspace == project)
                && (period.first.0 - SLACK_MILLIS..=period.last.0 + SLACK_MILLIS).contains(&time)
        }))
    }

    fn on_disk(&mut self) -> &HashSet<SessionId> {
        self.on_disk.get_or_insert_with(|| {
            let entries =
                walkdir::WalkDir::new(self.list.with_file_name("projects")).follow_links(true).max_depth(2);
            let transcripts = entries.into_iter().flatten().filter(|entry| file::is_json_lines(entry.path()));
            transcripts.filter_map(|entry| own_id(entry.path())).collect()
        })
    }
}
