//! Taking a secret out of the store, and keeping it out.

mod catalog;
mod fingerprint;
pub(super) mod redact;
pub(super) mod rewriter;
pub(super) mod scrubber;
