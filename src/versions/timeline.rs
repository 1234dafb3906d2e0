//! Following a file through the calls that name it.
//!
//! An edit gives a whole version only if the text before it is certain: its agent noted that text, or it was known
//! earlier, nothing seen since contradicts it, and nothing that could have changed it has happened since.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};

use super::reads::{self, Seen};
use super::reports::{Report, Reports};
use super::{Doubt, Event, FileVersion, apply, commands};
use crate::model::edit::{self, Action, FileEdit};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::{shell, touched};
use crate::store::{FileCall, Store};

/// One session's knowledge of a file is taken to hold for another for this long. People, and Git, change files between
/// sessions.
const HANDOVER: SignedDuration = SignedDuration::from_hours(1);

/// When a call was made. Within one millisecond, the calls of one session or run are in the order of their numbers.
type Moment = (Timestamp, SessionId, u32);

pub(super) struct Timeline<'a> {
    store: &'a Store,
    period: (Timestamp, Timestamp),
    versions: Vec<FileVersion>,
    /// What is last known of the file in each worktree.
    states: HashMap<PathBuf, State<'a>>,
    /// For each session, its commands that may have changed files.
    commands: HashMap<SessionId, Vec<Moment>>,
}

#[derive(Clone)]
struct State<'a> {
    /// `None` if the file is unknown. A deleted file is empty.
    text: Option<Arc<str>>,
    doubt: Option<Doubt>,
    /// The last call that this is known from, and the index of the version that it is.
    since: &'a FileCall,
    version: usize,
}

impl<'a> Timeline<'a> {
    pub(super) fn of(store: &'a Store, calls: &'a [FileCall], reports: &Reports) -> Result<Vec<FileVersion>> {
        let mut timeline = Self::new(store, calls);
        calls.iter().try_for_each(|call| timeline.take(call, reports.get(call)))?;
        let marks = store.redaction_marks()?;
        for version in timeline.versions.iter_mut().filter(|version| version.whole) {
            let text = version.text.clone().unwrap_or_default();
            if marks.iter().any(|mark| text.contains(mark)) {
                version.set_text(Some(text), Some(Doubt::Redacted));
            } else if version.event != Event::Written && text.contains(char::REPLACEMENT_CHARACTER) {
                version.set_text(Some(text), Some(Doubt::Encoding));
            }
        }
        Ok(timeline.versions)
    }

    /// The text that the file had just before the last of `calls`, if that is certain.
    pub(super) fn before_last(store: &'a Store, calls: &'a [FileCall]) -> Result<Option<String>> {
        let Some((last, earlier)) = calls.split_last() else { return Ok(None) };
        let mut timeline = Self::new(store, calls);
        earlier.iter().try_for_each(|call| timeline.take(call, None))?;
        let (text, doubt) = timeline.known_before(last)?;
        Ok(text.filter(|_| doubt.is_none()).map(|text| text.to_string()))
    }

    fn new(store: &'a Store, calls: &[FileCall]) -> Self {
        let time = |call: Option<&FileCall>| call.map(|it| it.call.created_at).unwrap_or_default();
        let period = (time(calls.first()), time(calls.last()));
        Self { store, period, versions: Vec::new(), states: HashMap::new(), commands: HashMap::new() }
    }

    fn take(&mut self, call: &'a FileCall, report: Option<&Report>) -> Result<()> {
        let message = &call.call.message;
        let arguments = match self.store.bytes(&message.content) {
            Err(error) if error.is_gap() => Vec::new(),
            arguments => arguments?,
        };
        if message.tool().is_some_and(touched::is_reader) {
            return self.take_read(call, &arguments, report);
        }
        let edits = edit::in_message(message, &arguments);
        // A command may do more to a file than it spells out, so it gives no version. It casts doubt on the next.
        if edits.is_empty() && message.tool().is_some_and(shell::is_shell) {
            return Ok(());
        }
        if let Some(before) =
            report.and_then(|report| report.before.as_deref()).filter(|text| !text.is_empty())
        {
            self.observe(call, Event::Replaced, before, None)?;
        }
        let is_this_file = |path: &str| touched::is_saved_as(path, &call.saved_path, &call.workspace);
        let mut is_understood = false;
        for edit in &edits {
            match (is_this_file(&edit.path), is_this_file(edit.final_path())) {
                (false, false) => continue,
                (true, true) => self.take_edit(call, edit, report)?,
                (true, false) => self.add(call, Event::Deleted, None, None),
                (false, true) => self.add(call, Event::Edited, None, None),
            }
            is_understood = true;
        }
        if !is_understood {
            self.add(call, Event::Edited, None, None);
        }
        Ok(())
    }

    fn take_read(&mut self, call: &'a FileCall, arguments: &[u8], report: Option<&Report>) -> Result<()> {
        let in_result = || {
            let result =
                call.result.as_ref().filter(|result| !result.damaged && result.message.images.is_empty())?;
            let text = String::from_utf8(self.store.bytes(&result.message.content).ok()?).ok()?;
            let seen = reads::seen(agent_of(call), &serde_json::from_slice(arguments).ok()?, &text);
            // raw's own tool notes where it has cut a file.
            seen.filter(|_| result.message.note.is_none())
        };
        match report.and_then(|report| report.seen.clone()).or_else(in_result) {
            Some(Seen::Whole(text)) => self.observe(call, Event::Read, &text, None)?,
            Some(Seen::Lines(text)) => {
                let (known, _) = self.known_before(call)?;
                if known.is_none_or(|known| !known.lines().eq(text.lines())) {
                    self.observe(call, Event::Read, &text, Some(Doubt::LineEnds))?;
                }
            }
            Some(Seen::Part { first, text, total_lines }) => {
                if let Some(state) = self.states.get_mut(&call.path()) {
                    let lines = Vec::from_iter(text.split('\n').map(String::from));
                    state.text.take_if(|known| {
                        total_lines.is_some_and(|total| total != known.split('\n').count())
                            || !text.is_empty() && !has_lines(known, &[(first, lines)])
                    });
                }
            }
            None => {}
        }
        Ok(())
    }

    fn take_edit(&mut self, call: &'a FileCall, edit: &FileEdit, report: Option<&Report>) -> Result<()> {
        let has_run = call.result.is_some() || call.call.message.tool().is_none();
        let unless_run = (!has_run).then_some(Doubt::NoResult);
        let reported = report.and_then(|report| report.after.as_deref()).map(Arc::from);
        match edit.action {
            Action::Delete => self.add(call, Event::Deleted, None, None),
            Action::Write => {
                let written = || String::from_iter(edit.hunks.iter().map(|hunk| hunk.new.as_str())).into();
                self.add(call, Event::Written, Some(reported.unwrap_or_else(written)), unless_run);
            }
            _ if reported.is_some() => self.add(call, Event::Edited, reported, None),
            _ => {
                let (before, doubt) = match report.and_then(|report| report.before.as_deref()) {
                    Some(before) => (Some(before.into()), None),
                    None => self.known_before(call)?,
                };
                let hunks = report.and_then(|report| report.hunks.as_ref()).unwrap_or(&edit.hunks);
                let after = before
                    .filter(|before| report.is_none_or(|report| has_lines(before, &report.lines_before)))
                    .and_then(|before| apply::hunks(&before, hunks, agent_of(call) == "claude-code"))
                    .filter(|after| report.is_none_or(|report| has_lines(after, &report.lines_after)));
                self.add(call, Event::Edited, after.map(Arc::from), doubt.or(unless_run));
            }
        }
        Ok(())
    }

    /// Takes the whole text that the file was seen to have at `call`.
    fn observe(&mut self, call: &'a FileCall, event: Event, text: &str, doubt: Option<Doubt>) -> Result<()> {
        let Some(state) = self.states.get(&call.path()).cloned() else {
            self.add(call, event, Some(text.into()), doubt);
            return Ok(());
        };
        // Some agents turn CRLF into LF in what they read.
        if state
            .text
            .as_ref()
            .is_some_and(|known| known.contains('\r') && known.replace("\r\n", "\n") == text)
        {
            return Ok(());
        }
        let version = &self.versions[state.version];
        // It settles an edit whose result was in doubt, if it is what was expected or nothing has come between.
        let is_that_version = version.text.as_deref() == Some(text)
            || version.doubt == Some(Doubt::OnlyTheEdit)
                && state.since.session.id == call.session.id
                && state.since.result.is_some()
                && event == Event::Replaced
                && self.doubt_between(state.since, call)?.is_none();
        if !is_that_version {
            self.add(call, event, Some(text.into()), doubt);
            return Ok(());
        }
        let text = Arc::<str>::from(text);
        if doubt.is_none() {
            self.versions[state.version].set_text(Some(text.clone()), None);
        }
        self.states.insert(call.path(), State { text: Some(text), doubt, since: call, ..state });
        Ok(())
    }

    fn add(&mut self, call: &'a FileCall, event: Event, text: Option<Arc<str>>, doubt: Option<Doubt>) {
        let mut version = FileVersion {
            version: self.versions.len() + 1,
            created_at: call.call.created_at,
            session: call.session.id,
            short_id: call.session.short_id.clone(),
            delegated_run: (call.holder != call.session.id).then_some(call.holder),
            anchor: call.call.anchor,
            source: agent_of(call).to_owned(),
            event,
            whole: false,
            doubt: None,
            bytes: None,
            sha256: None,
            text: None,
        };
        if event != Event::Deleted {
            version.set_text(text.clone(), doubt);
        }
        let text = if event == Event::Deleted { Some("".into()) } else { text };
        self.states.insert(call.path(), State { text, doubt, since: call, version: self.versions.len() });
        self.versions.push(version);
    }

    /// The text that the file most likely had just before `call`, and any doubt of it.
    fn known_before(&mut self, call: &FileCall) -> Result<(Option<Arc<str>>, Option<Doubt>)> {
        match self.states.get(&call.path()).cloned() {
            Some(State { text: Some(text), doubt: None, since, .. }) => {
                Ok((Some(text), self.doubt_between(since, call)?))
            }
            Some(State { text, doubt, .. }) => Ok((text, doubt)),
            None => Ok((None, None)),
        }
    }

    /// Why the file may have changed unseen between two calls.
    fn doubt_between(&mut self, earlier: &FileCall, later: &FileCall) -> Result<Option<Doubt>> {
        let [from, to] = [earlier, later].map(|it| (it.call.created_at, it.holder, it.call.anchor.item));
        if earlier.session.id != later.session.id {
            let branches = earlier.call.provenance.branch.as_ref().zip(later.call.provenance.branch.as_ref());
            if to.0.duration_since(from.0) > HANDOVER || branches.is_some_and(|(one, other)| one != other) {
                return Ok(Some(Doubt::OtherSession));
            }
        }
        let is_before = |one: Moment, other: Moment| {
            one.0 < other.0 || one.0 == other.0 && (one.1 != other.1 || one.2 < other.2)
        };
        for session in [earlier.session.id, later.session.id] {
            // One call may apply a patch and then run a command.
            let is_between =
                |&command: &Moment| (command == from || is_before(from, command)) && is_before(command, to);
            if self.commands_of(session)?.iter().any(is_between) {
                return Ok(Some(Doubt::Command));
            }
        }
        Ok(None)
    }

    fn commands_of(&mut self, session: SessionId) -> Result<&[Moment]> {
        let unknown = match self.commands.entry(session) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(unknown) => unknown,
        };
        let mut moments = Vec::new();
        for (holder, calls) in self.store.calls_between(session, self.period, shell::is_shell)? {
            for call in calls {
                let call = call?;
                let arguments = self.store.bytes(&call.message.content).unwrap_or_default();
                let may_write = match call.message.tool() {
                    Some(tool) => commands::may_write(tool, &arguments),
                    None => commands::tells_of_write(&String::from_utf8_lossy(&arguments)),
                };
                if may_write {
                    moments.push((call.created_at, holder, call.anchor.item));
                }
            }
        }
        Ok(unknown.insert(moments))
    }
}

impl FileVersion {
    fn set_text(&mut self, text: Option<Arc<str>>, doubt: Option<Doubt>) {
        self.doubt = match &text {
            None => Some(Doubt::OnlyTheEdit),
            Some(_) => doubt,
        };
        self.whole = self.doubt.is_none();
        self.bytes = text.as_deref().map(str::len);
        self.sha256 = text.as_deref().filter(|_| self.whole).map(|text| hex::encode(Sha256::digest(text)));
        self.text = text;
    }
}

fn agent_of(call: &FileCall) -> &str {
    call.call.provenance.agent.as_deref().unwrap_or(call.session.agent())
}

/// Whether `text` has each run of lines at its place. White space is ignored, as agents change tabs for display.
fn has_lines(text: &str, runs: &[(usize, Vec<String>)]) -> bool {
    let lines = Vec::from_iter(text.split('\n'));
    runs.iter().all(|(first, run)| {
        let there = lines.get(first.saturating_sub(1)..).and_then(|rest| rest.get(..run.len()));
        there.is_some_and(|there| {
            there.iter().zip(run).all(|(one, other)| one.split_whitespace().eq(other.split_whitespace()))
        })
    })
}
