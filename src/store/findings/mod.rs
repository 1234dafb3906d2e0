//! Findings: listing what looks like a secret, and dismissing or redacting it.

mod originals;
mod scanner;
mod scans;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use self::scanner::{ORIGINAL, SecretMatch};
use self::scans::Scan;
use super::Store;
use super::db::columns::Key;
use super::db::queries::Queries;
use super::redact::Redacted;
use super::secrets::mask::KnownSecret;
use super::secrets::scrubber::Scrubber;
use crate::model::content::Sha256Sum;
use crate::model::error::Result;
use crate::model::id::{Anchor, SessionId, stable_hash};

/// A piece of stored text that looks like a key, a token or a password. A finding never holds the secret itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// An id for the secret within this store. Every finding of the same secret has the same id.
    pub id: String,
    /// The session or delegated run that holds the secret.
    pub session: SessionId,
    /// The item that holds the secret, or `None` if it is in the title, an attachment or an original.
    pub anchor: Option<Anchor>,
    /// Whether the session has the secret only in an original.
    pub in_original: bool,
    /// The rule that the secret matches, such as `github-pat`.
    pub kind: String,
    /// The secret's first few characters, and its length.
    pub preview: String,
    /// It would let a guess at the secret be checked, so a finding that has been through serde has none.
    #[serde(skip)]
    digest: Option<Sha256Sum>,
}

/// How much of a session is searched for secrets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Parts {
    All,
    WithoutOriginals,
}

/// For each secret's digest, the label under which a scrubber counts that secret.
type Labels = FxHashMap<Sha256Sum, usize>;

fn labels_of(digests: &[Option<Sha256Sum>]) -> Labels {
    digests.iter().flatten().copied().zip(0..).collect()
}

impl Store {
    /// What looks like a secret in one session and its delegated runs, or in the whole store. That
    /// includes their originals.
    ///
    /// Only what no earlier call has searched is read. Progress is in sessions.
    pub fn findings(
        &self,
        session: Option<SessionId>,
        progress: impl FnMut(u64, u64),
    ) -> Result<Vec<Finding>> {
        self.findings_among(session, Parts::All, progress)
    }

    /// Like [`Self::findings`], for some parts of the sessions.
    pub(crate) fn findings_among(
        &self,
        session: Option<SessionId>,
        parts: Parts,
        progress: impl FnMut(u64, u64),
    ) -> Result<Vec<Finding>> {
        let sessions = match session {
            Some(id) => {
                self.view(|view| Ok(view.family(id)?.iter().map(|rows| (rows.key, rows.id)).collect()))?
            }
            None => self.present(self.all_sessions()?.into_iter().map(|(_, id)| id))?,
        };
        self.findings_in(&sessions, parts, progress)
    }

    /// Marks findings as false positives. Their text is no longer reported or masked, wherever it is or turns up
    /// later.
    pub fn dismiss(&self, findings: &[Finding]) -> Result<()> {
        self.save_false_alarms(&Vec::from_iter(self.digests_of(findings)?.into_iter().flatten()))
    }

    /// For each of these findings, how many occurrences in the whole store [`Store::redact_findings`] would replace.
    ///
    /// That can be many more than were found, as a secret is replaced even where it does not look like one.
    pub fn count_occurrences(
        &self,
        findings: &[Finding],
        progress: impl FnMut(u64, u64),
    ) -> Result<Vec<u64>> {
        let digests = self.digests_of(findings)?;
        let labels = labels_of(&digests);
        let mut scrubber = self.scrubber_for(&labels)?;
        scrubber.counts = Some(FxHashMap::default());
        self.scrub(false, &mut scrubber, progress)?;
        let counts = scrubber.counts.unwrap_or_default();
        let count_of = |digest: Option<Sha256Sum>| counts.get(&labels[&digest?]).copied();
        Ok(digests.into_iter().map(|digest| count_of(digest).unwrap_or(0)).collect())
    }

    /// Does what [`Store::redact`] does, for the secrets of all these findings at once.
    pub fn redact_findings(&self, findings: &[Finding], progress: impl FnMut(u64, u64)) -> Result<Redacted> {
        let labels = labels_of(&self.digests_of(findings)?);
        let scrubber = self.scrubber_for(&labels)?;
        if scrubber.is_empty() {
            return Ok(Redacted::default());
        }
        let mut redacted = self.redact_all(scrubber, progress)?;
        if redacted.obstacles.is_empty() {
            let holders = self.holders_of(&labels)?;
            redacted
                .obstacles
                .extend(holders.iter().map(|(_, id)| format!("it is still found in session {id}")));
        }
        Ok(redacted)
    }

    /// The digest of each finding's secret, unless the store no longer finds that.
    fn digests_of(&self, findings: &[Finding]) -> Result<Vec<Option<Sha256Sum>>> {
        let mut by_id = FxHashMap::default();
        if findings.iter().any(|finding| finding.digest.is_none()) {
            by_id.extend(self.findings(None, |_, _| {})?.into_iter().map(|found| (found.id, found.digest)));
        }
        Ok(findings.iter().map(|finding| finding.digest.or_else(|| *by_id.get(&finding.id)?)).collect())
    }

    /// A scrubber for the labelled secrets. A finding does not hold its secret, so the sessions that have them are
    /// searched again.
    fn scrubber_for(&self, labels: &Labels) -> Result<Scrubber> {
        let mut scrubber = Scrubber::default();
        let holders = self.holders_of(labels)?;
        let in_items = self.scan(&holders, true, |_, _| {})?.into_iter().map(|scan| scan.found);
        for found in in_items.chain(self.scan_originals(&holders, true, |_, _| {})?).flatten() {
            let Some(&label) = labels.get(&found.secret.digest) else { continue };
            for spelling in &found.spellings {
                scrubber.learn_labelled(spelling, label);
            }
        }
        Ok(scrubber)
    }

    fn holders_of(&self, labels: &Labels) -> Result<Vec<(Key, SessionId)>> {
        let findings = self.findings(None, |_, _| {})?;
        let wanted = findings
            .iter()
            .filter(|finding| finding.digest.is_some_and(|digest| labels.contains_key(&digest)));
        self.present(BTreeSet::from_iter(wanted.map(|finding| finding.session)))
    }

    pub(in crate::store) fn findings_in(
        &self,
        sessions: &[(Key, SessionId)],
        parts: Parts,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<Vec<Finding>> {
        let dismissed = FxHashSet::from_iter(self.false_alarms()?);
        let salt = self.id()?;
        let mut findings = Vec::new();
        let scans = self.scan(sessions, false, &mut progress)?;
        let mut in_originals = FxHashMap::default();
        if parts == Parts::All {
            in_originals.extend(
                sessions.iter().map(|&(_, id)| id).zip(self.scan_originals(sessions, false, progress)?),
            );
        }
        for Scan { id: session, mut found, .. } in scans {
            let known = FxHashSet::from_iter(found.iter().map(|found| found.secret.digest));
            let in_originals = in_originals.remove(&session).unwrap_or_default();
            found.extend(in_originals.into_iter().filter(|found| !known.contains(&found.secret.digest)));
            found.sort_by_key(|found| (found.anchor.item, found.secret.digest));
            found.dedup_by_key(|found| (found.anchor.item, found.secret.digest));
            let standing = found.into_iter().filter(|found| !dismissed.contains(&found.secret.digest));
            findings.extend(standing.map(
                |SecretMatch { anchor, secret: KnownSecret { digest, .. }, kind, preview, .. }| Finding {
                    // The id is salted because it is printed, and must not let a guess at the secret be checked.
                    id: format!("{:08x}", stable_hash(&[salt.0.as_bytes(), &digest]) as u32),
                    session,
                    anchor: Some(anchor).filter(|anchor| anchor.item > 0),
                    in_original: anchor == ORIGINAL,
                    kind,
                    preview,
                    digest: Some(digest),
                },
            ));
        }
        Ok(findings)
    }

    pub(in crate::store) fn false_alarms(&self) -> Result<Vec<Sha256Sum>> {
        self.shared.database.read(|connection| connection.column("SELECT digest FROM false_alarms", []))
    }

    pub(in crate::store) fn save_false_alarms(&self, digests: &[Sha256Sum]) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO false_alarms VALUES (?)";
        self.write(|transaction| {
            digests.iter().try_for_each(|digest| transaction.run(sql, [digest]).map(drop))
        })
    }

    /// The sessions among `ids` that can be opened, with their keys.
    pub(in crate::store) fn present(
        &self,
        ids: impl IntoIterator<Item = SessionId>,
    ) -> Result<Vec<(Key, SessionId)>> {
        self.view(|view| {
            let mut present = Vec::new();
            for id in ids {
                if let Some(key) = view.find(id)? {
                    present.push((key, id));
                }
            }
            Ok(present)
        })
    }
}
