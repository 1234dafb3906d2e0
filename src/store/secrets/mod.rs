//! Recognising secrets in text: by rules, and by the fingerprints of those that were redacted.

mod escapes;
pub(super) mod fingerprint;
pub(super) mod mask;
mod masking;
#[cfg(feature = "secrets")]
pub(super) mod rules;
pub(super) mod scrubber;
mod spellings;
pub(super) mod transcript;

/// The version of the rules. Raising it makes every store search itself again.
pub(super) const RULES_VERSION: i64 = 2;
