//! The warning that a session which is exported or handed off seems to hold a secret.

use std::collections::BTreeSet;

use crate::store::{Parts, Session, Store};
use crate::sys::human;

/// The warning for `session`, if it needs one. A failed search must not stop the export, so it becomes a
/// warning too.
pub(crate) fn warning(store: &Store, session: &Session, parts: Parts) -> Option<String> {
    let findings = match store.findings_among(Some(session.id), parts, |_, _| {}) {
        Ok(findings) if findings.is_empty() => return None,
        Ok(findings) => findings,
        Err(error) => {
            return Some(format!("it was not searched for secrets: {}", human::causes(&error)));
        }
    };
    let secrets = BTreeSet::from_iter(findings.iter().map(|finding| &finding.id));
    let kinds = Vec::from_iter(BTreeSet::from_iter(findings.iter().map(|finding| finding.kind.as_str())));
    let fate = if store.masks_secrets() { "masked" } else { "not masked" };
    Some(format!(
        "this session seems to hold {} ({}), {fate} in what leaves; see: raw sessions secrets --session {}",
        human::count(secrets.len(), "secret"),
        kinds.join(", "),
        session.short_id
    ))
}
