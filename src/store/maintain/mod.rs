//! Looking after a whole store: upgrading it, checking it, copying it, and freeing its space.
//!
//! Each long operation reports `(done, total)` steps, and can be killed at any moment without harm.

mod backfill;
mod backup;
mod delete;
pub(super) mod exclude;
mod fill_facts;
pub(super) mod sweep;
mod vacuum;
mod verify;

pub use self::backup::BackedUp;
pub use self::verify::Verified;
