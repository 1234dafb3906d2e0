//! Looking after a whole store: checking it, repairing it, copying it, and freeing its space.
//!
//! Each long operation reports `(done, total)` steps, and can be killed at any moment without harm.

mod backup;
mod delete;
pub(super) mod exclude;
mod repair;
pub(super) mod sweep;
mod vacuum;
mod verify;

pub use self::backup::BackedUp;
pub use self::verify::Verified;
