//! Which call a result answers.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::message::{Message, Role};

/// The calls that have no result yet, each with whatever its reader wants to know of it then.
///
/// Providers repeat ids. A result answers the latest response that has a call with its id
/// waiting, and within that response the first such call.
pub(crate) struct Pairing<T> {
    /// By id: each response's calls, oldest response first.
    waiting: FxHashMap<String, Vec<(u64, VecDeque<T>)>>,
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
        self.response += u64::from(!message.role.is_models() || message.opens_exchange());
        let id = &message.call.as_ref().filter(|_| message.role.is_result())?.id;
        let responses = self.waiting.get_mut(id)?;
        let call = responses.last_mut()?.1.pop_front();
        responses.pop_if(|(_, calls)| calls.is_empty());
        if responses.is_empty() {
            self.waiting.remove(id);
        }
        call
    }

    /// Takes the next message, which is known as `own` if it is a call. Returns the call that it answers.
    pub(crate) fn follow(&mut self, message: &Message, own: T) -> Option<T> {
        let answered = self.answered_by(message);
        if let (Role::ToolCall, Some(call)) = (message.role, &message.call) {
            self.call(&call.id, own);
        }
        answered
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub(crate) fn is_waiting(&self, id: &str) -> bool {
        self.waiting.contains_key(id)
    }
}
