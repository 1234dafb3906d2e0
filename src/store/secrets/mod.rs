//! Finding secrets, taking them out of the store, and keeping them out.

mod catalog;
#[cfg(feature = "secrets")]
pub(super) mod findings;
pub(super) mod fingerprint;
pub(super) mod mask;
mod masking;
pub(super) mod redact;
pub(super) mod rewriter;
#[cfg(feature = "secrets")]
mod rules;
#[cfg(feature = "secrets")]
mod scanner;
#[cfg(feature = "secrets")]
mod scans;
pub(super) mod scrubber;
mod spellings;
