//! Compaction: a summary of the old exchanges, and the recent ones as they were.

use tokio_util::sync::CancellationToken;

use super::provider::{self, Framing, ProviderError, Request, StopReason};
use super::turn::TurnRunner;
use super::{Agent, Event, Failure, Host, Processes, Report};
use crate::model::message::{Message, Role};
use crate::store::{SessionWriter, Store, Turn};
use crate::sys::{human, text};
use crate::transcript::Entry;

const INSTRUCTIONS: &str = "You summarise a conversation so that it can go on without the original. \
    Keep goals, decisions, names, paths, errors and what is left to do. Be brief.";
const SUMMARY_HEADING: &str = "Summary of the conversation so far:";
/// A kept tool result over this size becomes a stub. It is also the most of a result that the summariser is
/// shown.
const STUB_OVER_BYTES: u64 = 2000;
const STUB_BYTES: usize = 300;
/// A piece of history to summarise takes half the window, at a cautious three bytes a token.
const PIECE_BYTES_PER_TWO_TOKENS: u64 = 3;
const UNKNOWN_WINDOW_TOKENS: u64 = 200_000;
const SMALLEST_PIECE_BYTES: usize = 256;

/// Why a compaction runs, which decides how much of the context is summarised.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reason {
    /// The user asked for it, so something is summarised even if the whole context is recent.
    Asked,
    /// The context has reached the agent's trigger. The turn in progress is kept, as far as it fits.
    Trigger,
    /// The context was too long for the model. Recent turns are kept only if they are a small part of it.
    Overflow,
    /// The context was still too long. Only a prompt that is waiting for its answer is kept.
    RepeatedOverflow,
}

struct Compaction {
    summary: String,
    context: Vec<Message>,
}

impl Agent {
    /// Compacts the session between turns. If this fails, the session is as it was.
    pub(crate) async fn compact(
        &self,
        session: &mut SessionWriter,
        host: &dyn Host,
        cancel: &CancellationToken,
    ) -> Report {
        let processes = Processes::default();
        let mut run = TurnRunner::new(self, &processes, host, cancel);
        let compacted =
            run.compaction(session, Reason::Asked).await.and_then(|Compaction { summary, context }| {
                super::remember(&self.profile.choice, Some(&self.profile.model), session)?;
                session.compact(summary, context)?;
                Ok(())
            });
        run.report.note(compacted);
        run.report
    }
}

impl TurnRunner<'_> {
    /// Compacts because the trigger was reached. The request may still fit, so most failures are only a
    /// notice.
    pub(super) async fn compact_early(&mut self, turn: &mut Turn<'_>) -> Result<(), Failure> {
        match self.compaction(turn.session(), Reason::Trigger).await {
            Ok(Compaction { summary, context }) => {
                turn.compact(summary, context)?;
            }
            Err(Failure::NothingToCompact) => {}
            Err(failure @ (Failure::Store(_) | Failure::Cancelled)) => return Err(failure),
            Err(failure) => self.host.show(Event::Notice(&format!("not compacted: {failure}"))),
        }
        Ok(())
    }

    pub(super) async fn compact_after_overflow(
        &mut self,
        turn: &mut Turn<'_>,
        again: bool,
    ) -> Result<(), Failure> {
        let reason = if again { Reason::RepeatedOverflow } else { Reason::Overflow };
        let Compaction { summary, context } = self.compaction(turn.session(), reason).await?;
        turn.compact(summary, context)?;
        Ok(())
    }

    async fn compaction(&mut self, session: &SessionWriter, reason: Reason) -> Result<Compaction, Failure> {
        let original = session.context()?;
        let stubbed = kept_form(session.store(), &original)?;
        let cut = self.count_to_summarise(session, &stubbed, reason)?;
        let only_summary = original[..cut].iter().all(|message| message.role == Role::Compaction);
        if only_summary && (cut == 0 || reason != Reason::RepeatedOverflow) {
            return Err(Failure::NothingToCompact);
        }

        self.host.show(Event::Activity(&format!("compacting {}", human::count(cut, "message"))));
        let summary = self.summarise(session, &original[..cut], reason).await?;
        let mut context = vec![Message::new(Role::Compaction, format!("{SUMMARY_HEADING}\n{summary}"))];
        context.extend(stubbed.into_iter().skip(cut));
        self.report.context_tokens = Some(self.request(session, &context)?.tokens);
        Ok(Compaction { summary, context })
    }

    /// How many of the oldest messages to summarise. The kept part starts with a prompt or a whole response.
    fn count_to_summarise(
        &self,
        session: &SessionWriter,
        context: &[Message],
        reason: Reason,
    ) -> Result<usize, Failure> {
        let profile = &self.agent.profile;
        let fixed = self.request(session, &[])?.tokens;
        let tokens_from =
            |start: usize| Ok::<_, Failure>(self.request(session, &context[start..])?.tokens - fixed);
        let under_trigger =
            profile.trigger_tokens.map_or(u64::MAX, |trigger| trigger.saturating_sub(fixed) / 2);
        let room = match reason {
            Reason::Asked | Reason::Trigger => under_trigger,
            Reason::Overflow => under_trigger.min(tokens_from(0)? / 3),
            Reason::RepeatedOverflow => 0,
        };

        let first = context.iter().take_while(|message| message.role == Role::Compaction).count();
        let turns: Vec<usize> = (first..context.len()).filter(|&at| context[at].is_prompt()).collect();
        // Unless the user asked, a turn is in progress, which is kept in addition to the recent ones.
        let is_mid_turn = reason != Reason::Asked;
        let wanted = profile.keep_recent_turns.saturating_add(usize::from(is_mid_turn));
        let recent = &turns[turns.len().saturating_sub(wanted)..];
        // If the turn in progress must be cut too, the least that is worth keeping is its last response with
        // the results.
        let last_step = (first + 1..context.len())
            .rfind(|&at| {
                context[at - 1].role.is_result()
                    && !context[at].role.is_result()
                    && has_all_results(&context[..at])
            })
            .filter(|&at| is_mid_turn && turns.last().is_none_or(|&turn| at > turn));
        for start in recent.iter().copied().chain(last_step).filter(|&start| start > first) {
            if tokens_from(start)? <= room {
                return Ok(start);
            }
        }
        let is_waiting = is_mid_turn && context.last().is_some_and(|last| last.role == Role::User);
        Ok(context.len() - usize::from(is_waiting))
    }

    /// Summarises a piece at a time, each request carrying the summary so far.
    async fn summarise(
        &mut self,
        session: &SessionWriter,
        messages: &[Message],
        reason: Reason,
    ) -> Result<String, Failure> {
        let window = self.agent.profile.model.context_window_tokens.unwrap_or(UNKNOWN_WINDOW_TOKENS);
        let mut piece_bytes = (window.min(UNKNOWN_WINDOW_TOKENS) * PIECE_BYTES_PER_TWO_TOKENS / 2) as usize;
        let messages = provider::without_refused(messages, &self.agent.profile.model);
        let transcript = transcript(session.store(), &messages, piece_bytes)?;

        let mut summary = String::new();
        let mut rest = transcript.as_str();
        while !rest.is_empty() {
            let (piece, after) = rest.split_at(piece_end(rest, piece_bytes.max(SMALLEST_PIECE_BYTES)));
            let so_far = &summary[..text::cut_before(summary.as_bytes(), piece_bytes)];
            let earlier =
                if so_far.is_empty() { String::new() } else { format!("{SUMMARY_HEADING}\n{so_far}\n\n") };
            let prompt = format!(
                "{earlier}<conversation>\n{piece}\n</conversation>\nWrite one summary of all of this."
            );
            let framing = Framing { system: INSTRUCTIONS, tools: &[], ..self.framing() };
            let request = Request::build(session.store(), &framing, &[Message::user(prompt)])?;
            let (reply, result) = self.ask(&request, false).await;
            let result = self.record_usage(session, &reply).and(result);
            match (reply, result) {
                (_, Err(Failure::Provider(ProviderError::Overflow { .. })))
                    if piece_bytes > SMALLEST_PIECE_BYTES =>
                {
                    piece_bytes = piece.len().max(so_far.len()).min(piece_bytes) / 2;
                }
                (_, Err(failure)) => return Err(failure),
                (reply, Ok(())) if reply.stop == Some(StopReason::Refused) => {
                    return Err(Failure::Refused(reply.explanation));
                }
                (reply, Ok(())) if reply.text().trim().is_empty() => return Err(Failure::EmptySummary),
                // After an overflow, even part of a summary is better than a session that cannot go on.
                (reply, Ok(()))
                    if reply.stop == Some(StopReason::Length)
                        && matches!(reason, Reason::Asked | Reason::Trigger) =>
                {
                    return Err(Failure::CutOffSummary);
                }
                (reply, Ok(())) => {
                    summary = reply.text().trim().to_owned();
                    rest = after;
                }
            }
        }
        Ok(summary)
    }
}

/// Whether the last response in `messages` has as many results as calls.
fn has_all_results(messages: &[Message]) -> bool {
    let results = messages.iter().rev().take_while(|message| message.role.is_result()).count();
    let response = messages
        .iter()
        .rev()
        .skip(results)
        .take_while(|message| matches!(message.role, Role::Assistant | Role::ToolCall));
    response.filter(|message| message.role == Role::ToolCall).count() <= results
}

/// The messages as a compaction keeps them: with stubs for large results, and no reasoning.
fn kept_form(store: &Store, messages: &[Message]) -> Result<Vec<Message>, Failure> {
    let keep = |message: &Message| {
        let mut kept =
            Message { reasoning: Vec::new(), provider: provider::kept_fields(message), ..message.clone() };
        if message.role.is_result() && message.content.len() > STUB_OVER_BYTES && message.recall_id.is_some()
        {
            kept.content = provider::abridged(store, message, STUB_BYTES)?.into();
        }
        Ok(kept)
    };
    messages.iter().map(keep).collect()
}

fn transcript(store: &Store, messages: &[&Message], longest: usize) -> Result<String, Failure> {
    let line = |message: &Message| {
        let is_tool = message.role == Role::ToolCall || message.role.is_result();
        let text =
            provider::abridged(store, message, if is_tool { STUB_OVER_BYTES as usize } else { longest })?;
        let speaker =
            if message.role == Role::User { "user".to_owned() } else { Entry::of(message).speaker() };
        Ok(format!("{speaker}: {text}\n\n"))
    };
    messages.iter().copied().map(line).collect()
}

/// Where a piece of at most `bytes` ends: at a paragraph, if one ends in its second half.
fn piece_end(text: &str, bytes: usize) -> usize {
    let end = text::cut_before(text.as_bytes(), bytes);
    match text[..end].rfind("\n\n").map(|at| at + 2) {
        Some(paragraph_end) if end < text.len() && paragraph_end > end / 2 => paragraph_end,
        _ => end,
    }
}
