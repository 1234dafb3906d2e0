//! The usage ledger: a row per model request, kept after its session is gone.

pub(super) mod entries;
pub(super) mod moves;
mod prices;
pub(super) mod report;
pub(super) mod requests;
pub(super) mod totals;
