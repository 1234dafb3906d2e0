//! The short ways to write a draft, which most formats need no more than.

use serde_json::Value;

use super::{Draft, parts};
use crate::import::error::SourceResult;
use crate::model::identity::Uid;
use crate::model::message::{Message, Role};
use crate::model::usage::Usage;

impl Draft<'_> {
    /// Adds a message, unless it is blank. A prompt starts a turn.
    pub(crate) fn say(&mut self, message: Message) -> SourceResult {
        if message.role == Role::User && !parts::is_blank(&message) {
            self.begin_turn()?;
        }
        self.push(message)
    }

    pub(crate) fn say_all(&mut self, messages: impl IntoIterator<Item = Message>) -> SourceResult {
        messages.into_iter().try_for_each(|message| self.say(message))
    }

    pub(crate) fn answer(&mut self, text: &str) -> SourceResult {
        self.push(Message::assistant(text))
    }

    pub(crate) fn notice(&mut self, text: &str) -> SourceResult {
        self.push(parts::notice(text))
    }

    /// Adds a compaction that leaves its summary, and then the messages that it `kept`.
    pub(crate) fn summarise(
        &mut self,
        summary: &str,
        kept: impl IntoIterator<Item = Message>,
    ) -> SourceResult {
        let mut context = vec![Message::new(Role::Compaction, summary)];
        context.extend(kept.into_iter().filter(|message| !parts::is_blank(message)));
        context.retain(|message| !parts::is_blank(message));
        self.compact(summary, context)
    }

    /// Takes a title, unless it is empty or one of the program's `placeholders`.
    pub(crate) fn entitle(&mut self, title: &Value, placeholders: &[&str]) {
        let title = title.as_str().filter(|title| !title.is_empty() && !placeholders.contains(title));
        self.ending.title = title.map(String::from).or(self.ending.title.take());
    }

    /// Enters a request to the current model. Its `names` must tell it from all others of this source, on any machine.
    pub(crate) fn count(&mut self, names: &[&str], usage: Usage) {
        let source = self.provenance.agent.clone();
        let model = self.provenance.model.clone();
        let request = Uid::of_names(&[&[source.as_deref().unwrap_or_default()], names].concat());
        self.record_usage(request, &model.unwrap_or_default(), usage);
    }

    /// The JSON in a column. A row that has none is counted as unreadable.
    pub(crate) fn parse(&mut self, column: &Value) -> Value {
        let value = parts::parsed(column);
        self.unreadable += u64::from(value.is_null() && !column.is_null() && column != "null");
        value
    }
}
