//! The usage ledger: a row per model request, kept after its session is gone.

pub(super) mod moves;
pub(super) mod report;
pub(super) mod requests;
pub(super) mod totals;
