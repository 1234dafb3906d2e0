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
        if !message.role.is_from_model() || message.is_prompt() {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::message::Call;

    fn call(id: &str) -> Message {
        Message::tool_call(Call::new(id, "bash"), "{}")
    }

    fn result(id: &str) -> Message {
        Message::tool_result(Call::new(id, "bash"), "")
    }

    /// The index of each result that answers a call, and the index of that call.
    fn pairs(messages: &[Message]) -> Vec<(usize, usize)> {
        let mut pairing = Pairing::default();
        messages
            .iter()
            .enumerate()
            .filter_map(|(at, message)| Some((at, pairing.follow(message, at)?)))
            .collect()
    }

    #[test]
    fn a_result_answers_the_call_with_its_id_once() {
        let error = Message::tool_error(Call::new("a", "bash"), "");
        assert_eq!(
            pairs(&[call("a"), call("b"), result("b"), error, result("a"), result("c")]),
            [(2, 1), (3, 0)]
        );
    }

    #[test]
    fn a_repeated_id_is_answered_in_order_within_one_response() {
        assert_eq!(
            pairs(&[call("a"), Message::assistant("and"), call("a"), result("a"), result("a")]),
            [(3, 0), (4, 2)]
        );
    }

    #[test]
    fn a_repeated_id_is_answered_in_the_latest_response_first() {
        assert_eq!(
            pairs(&[call("a"), Message::user("again"), call("a"), result("a"), result("a")]),
            [(3, 2), (4, 0)]
        );
    }

    #[test]
    fn restoring_a_checkpoint_takes_back_results_and_calls() {
        let mut pairing = Pairing::default();
        pairing.follow(&call("a"), 1);
        let batch = [result("a"), call("b")];
        let checkpoint = pairing.checkpoint(&batch);
        for message in &batch {
            pairing.follow(message, 2);
        }
        pairing.restore(checkpoint);
        assert!(!pairing.is_waiting("b"));
        assert_eq!(pairing.answered_by(&result("a")), Some(1));
        assert!(pairing.is_empty());
    }
}
