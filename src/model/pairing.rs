//! Which call a result answers.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::message::{Message, Role};

/// The calls that have no result yet. Each has a value `T`, which is returned when its result comes.
///
/// Providers repeat ids. A result answers the latest response that has a call with its id waiting, and within
/// that response the first such call.
pub(crate) struct Pairing<T> {
    waiting: FxHashMap<String, Responses<T>>,
    /// The number of the current response. It rises with each message that the model did not write.
    response: u64,
}

/// The waiting calls that share one id, grouped by the number of their response, oldest first.
type Responses<T> = Vec<(u64, VecDeque<T>)>;

/// Part of an earlier state of a [`Pairing`].
pub(crate) struct Checkpoint<T> {
    waiting: FxHashMap<String, Option<Responses<T>>>,
    response: u64,
}

impl<T> Default for Pairing<T> {
    fn default() -> Self {
        Self { waiting: FxHashMap::default(), response: 0 }
    }
}

impl<T> Pairing<T> {
    pub(crate) fn call(&mut self, id: &str, call: T) {
        let responses = self.waiting.entry(id.to_owned()).or_default();
        match responses.last_mut() {
            Some((response, calls)) if *response == self.response => calls.push_back(call),
            _ => responses.push((self.response, [call].into())),
        }
    }

    /// The call that `message` answers, if any. Every message must pass through here, in order.
    pub(crate) fn answered_by(&mut self, message: &Message) -> Option<T> {
        if !message.role.is_models() || message.is_prompt() {
            self.response += 1;
        }
        if !message.role.is_result() {
            return None;
        }
        let id = &message.call.as_ref()?.id;
        let responses = self.waiting.get_mut(id)?;
        let call = responses.last_mut()?.1.pop_front();
        responses.pop_if(|(_, calls)| calls.is_empty());
        if responses.is_empty() {
            self.waiting.remove(id);
        }
        call
    }

    /// Takes the next message. A call is remembered with the value `own`. For a result, returns the value of
    /// the call that it answers.
    pub(crate) fn follow(&mut self, message: &Message, own: T) -> Option<T> {
        let answered = self.answered_by(message);
        if let (Role::ToolCall, Some(call)) = (message.role, &message.call) {
            self.call(&call.id, own);
        }
        answered
    }

    /// Notes what following `messages` would change, so that [`Self::restore`] can take that back.
    pub(crate) fn checkpoint(&self, messages: &[Message]) -> Checkpoint<T>
    where
        T: Clone,
    {
        let mut waiting = FxHashMap::default();
        for call in messages.iter().filter_map(|message| message.call.as_ref()) {
            waiting.entry(call.id.clone()).or_insert_with(|| self.waiting.get(&call.id).cloned());
        }
        Checkpoint { waiting, response: self.response }
    }

    pub(crate) fn restore(&mut self, checkpoint: Checkpoint<T>) {
        self.response = checkpoint.response;
        for (id, responses) in checkpoint.waiting {
            match responses {
                Some(responses) => self.waiting.insert(id, responses),
                None => self.waiting.remove(&id),
            };
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub(crate) fn is_waiting(&self, id: &str) -> bool {
        self.waiting.contains_key(id)
    }
}
