//! Guessing at the lines that no edit wrote: someone may have taken them from an agent's answer or plan.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::attribution::MAX_EDIT_AGE;
use super::change::Change;
use super::placement::Source;
use super::tokens::Text;
use super::tracer::{Credit, Writer};
use super::weights::WORTH_A_GUESS;
use crate::model::error::Result;
use crate::model::evidence::Evidence;
use crate::store::{Proposal, Store, Within};

/// How many places in one file are looked up, and how many lines of each.
const MAX_LOOKUPS: usize = 3;
const LINES_PER_LOOKUP: usize = 3;

/// The item in which an agent came up with `lines` shortly before a time.
pub(super) fn recent(
    store: &Store,
    lines: &[&str],
    within: Within,
    time: Timestamp,
) -> Result<Option<Proposal>> {
    Ok(store
        .proposal_of(lines, within, time)?
        .filter(|proposal| time.duration_since(proposal.created_at) <= MAX_EDIT_AGE))
}

/// Gives lines of `change` that have no writer to the sessions that proposed them.
pub(super) fn add(
    store: &Store,
    within: Within,
    change: &Change,
    writers: &mut [Option<Writer>],
) -> Result<()> {
    let texts = Vec::from_iter(change.text.lines().map(str::trim));
    let is_open = |writers: &[Option<Writer>], line: usize| change.is_new(line) && writers[line].is_none();
    let weight =
        |lines: &[usize]| lines.iter().map(|&line| change.new.text.weight_of_line(line)).sum::<usize>();
    let open = Vec::from_iter((0..writers.len()).filter(|&line| is_open(writers, line)));
    let stretches =
        open.chunk_by(|line, next| line + 1 == *next).filter(|stretch| weight(stretch) >= WORTH_A_GUESS);
    let mut lookups = Vec::from_iter(stretches.flat_map(|stretch| stretch.chunks(LINES_PER_LOOKUP)));
    lookups.sort_by_key(|lines| Reverse(weight(lines)));

    let mut tried = 0;
    for lines in lookups {
        if tried == MAX_LOOKUPS {
            break;
        } else if !lines.iter().all(|&line| is_open(writers, line)) {
            continue;
        }
        tried += 1;
        let lines = Vec::from_iter(lines.iter().map(|&line| texts[line]));
        let Some(proposal) =
            recent(store, &lines, within, change.period.authored_at.min(store.now().into()))?
        else {
            continue;
        };
        let text = Text::of(&proposal.text);
        for placed in change.new.place(&Source::whole(&text), |line| u8::from(is_open(writers, line))) {
            if placed.run_weight >= WORTH_A_GUESS && is_open(writers, placed.line) {
                let credit = Credit { weight: placed.weight, ..Credit::new(proposal.place, Evidence::Guess) };
                writers[placed.line] = Some(Writer::Session(credit));
            }
        }
    }
    Ok(())
}
