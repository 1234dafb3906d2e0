//! Convenience methods of [`Draft`]. Most importers need only these.

use serde_json::Value;

use super::{Draft, parts};
use crate::import::error::SourceResult;
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::model::usage::{Usage, UsageDetails};

impl Draft<'_> {
    /// Adds a message, unless it is blank. A prompt starts a turn.
    pub(crate) fn add_message(&mut self, message: Message) -> SourceResult {
        if message.role == Role::User && !parts::is_blank(&message) {
            self.begin_turn()?;
        }
        self.push(message)
    }

    pub(crate) fn add_messages(&mut self, messages: impl IntoIterator<Item = Message>) -> SourceResult {
        messages.into_iter().try_for_each(|message| self.add_message(message))
    }

    pub(crate) fn add_answer(&mut self, text: &str) -> SourceResult {
        self.push(Message::assistant(text))
    }

    pub(crate) fn notice(&mut self, text: &str) -> SourceResult {
        self.push(parts::notice(text))
    }

    /// Adds a compaction whose context is the summary, followed by the `kept` messages.
    pub(crate) fn summarise(
        &mut self,
        summary: &str,
        kept: impl IntoIterator<Item = Message>,
    ) -> SourceResult {
        let mut context = vec![Message::new(Role::Compaction, summary)];
        context.extend(kept);
        context.retain(|message| !parts::is_blank(message));
        self.compact(summary, context)
    }

    /// Adds a compaction of an agent that keeps only its latest summary. The item must be the same in every read, so
    /// the `summary` is only in its context.
    pub(crate) fn compact_with_changing_summary(&mut self, summary: Option<&str>) -> SourceResult {
        self.compact("", Vec::from_iter(summary.map(|summary| Message::new(Role::Compaction, summary))))
    }

    /// Sets the session's title, unless `title` is empty or one of the agent's `placeholders`.
    pub(crate) fn set_title(&mut self, title: &Value, placeholders: &[&str]) {
        if let Some(title) = title.as_str()
            && !title.is_empty()
            && !placeholders.contains(&title)
        {
            self.ending.title = Some(title.to_owned());
        }
    }

    /// Enters a request to the current model in the ledger.
    ///
    /// Together, `names` must identify the request among all requests of this source, on any machine.
    pub(crate) fn record_request(&mut self, names: &[&str], usage: Usage) {
        self.record_request_with(names, usage, UsageDetails::default());
    }

    /// Like [`Self::record_request`], for counts that are not simply those of one ordinary request.
    pub(crate) fn record_request_with(&mut self, names: &[&str], usage: Usage, details: UsageDetails) {
        let model = self.provenance.model.clone();
        self.record_usage(self.request_uid(names), &model.unwrap_or_default(), usage, details);
    }

    /// The uid that [`Self::record_request`] gives the request with these `names`.
    pub(crate) fn request_uid(&self, names: &[&str]) -> Uid {
        Uid::of_names(&[&[self.source.as_str()], names].concat())
    }

    /// Parses the JSON in a database column. Malformed JSON gives null, and counts as an unreadable record.
    pub(crate) fn parse(&mut self, column: &Value) -> Value {
        let value = parts::parsed(column);
        if value.is_null() && !column.is_null() && column != "null" {
            self.unreadable += 1;
        }
        value
    }
}
