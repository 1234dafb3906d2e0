//! The database as a whole: opening it, its transactions, its locks and its column types.

pub(super) mod claim;
pub(super) mod clock;
pub(super) mod columns;
pub(super) mod database;
pub(super) mod errors;
pub(super) mod foreign;
pub(super) mod foreign_rows;
pub(super) mod format;
pub(super) mod jobs;
pub(super) mod open;
mod pool;
pub(super) mod queries;
pub(super) mod wait;
