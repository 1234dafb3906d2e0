//! Recognising secrets in text: by rules, and by the fingerprints of those that were redacted.

#[cfg(feature = "secrets")]
mod escapes;
pub(super) mod fingerprint;
pub(super) mod mask;
mod masking;
#[cfg(feature = "secrets")]
pub(super) mod rules;
pub(super) mod scrubber;
mod spellings;
