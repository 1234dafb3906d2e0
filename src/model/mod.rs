//! Plain values, which every other layer shares.

pub(crate) mod calendar;
pub(crate) mod clue;
pub(crate) mod content;
pub(crate) mod dialogue;
pub(crate) mod edit;
pub(crate) mod error;
pub(crate) mod evidence;
pub(crate) mod git_mentions;
pub(crate) mod go_ahead;
pub(crate) mod handoff;
pub(crate) mod id;
pub(crate) mod identity;
pub(crate) mod line_numbers;
pub(crate) mod message;
pub(crate) mod notice;
pub(crate) mod original;
pub(crate) mod pairing;
pub(crate) mod patch;
pub(crate) mod prices;
pub(crate) mod provenance;
pub(crate) mod shell;
pub(crate) mod time;
pub(crate) mod touched;
pub(crate) mod turn;
pub(crate) mod usage;
pub(crate) mod workspace;
