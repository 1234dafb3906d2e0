//! What looks like a secret, and what the user says of it.

mod scanner;
mod scans;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use self::scanner::SecretMatch;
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

/// A place that seems to hold a key, a token or a password. It never holds the secret itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// Names the secret within this store, so it is the same wherever that secret is.
    pub id: String,
    /// The session or delegated run that holds it.
    pub session: SessionId,
    /// The item, or `None` for the title or an attachment.
    pub anchor: Option<Anchor>,
    /// The rule that it matches, such as `github-pat`.
    pub kind: String,
    /// Its first few characters, and its length.
    pub preview: String,
    #[serde(skip)]
    digest: Sha256Sum,
}

/// A number for each of some secrets, by its digest.
type Labels = FxHashMap<Sha256Sum, usize>;

fn labels_of(findings: &[Finding]) -> Labels {
    findings.iter().map(|finding| finding.digest).zip(0..).collect()
}

impl Store {
    /// What looks like a secret in one session and its delegated runs, or in the whole store.
    ///
    /// Only what no earlier call has searched is read. Progress is in sessions.
    pub fn findings(
        &self,
        session: Option<SessionId>,
        progress: impl FnMut(u64, u64),
    ) -> Result<Vec<Finding>> {
        let sessions = match session {
            Some(id) => {
                self.view(|view| Ok(view.family(id)?.iter().map(|rows| (rows.key, rows.id)).collect()))?
            }
            None => self.present(self.all_sessions()?.into_iter().map(|(_, id)| id))?,
        };
        self.findings_in(&sessions, progress)
    }

    /// Says that these are no secrets, wherever they are or turn up later.
    pub fn dismiss(&self, findings: &[Finding]) -> Result<()> {
        self.save_false_alarms(&Vec::from_iter(findings.iter().map(|finding| finding.digest)))
    }

    /// How many occurrences [`Store::redact_findings`] would replace for each of these, in the whole store.
    ///
    /// That can be many more than were found, as a secret is replaced even where it does not look like one.
    pub fn count_occurrences(
        &self,
        findings: &[Finding],
        progress: impl FnMut(u64, u64),
    ) -> Result<Vec<u64>> {
        let labels = labels_of(findings);
        let mut scrubber = self.scrubber_for(&labels)?;
        scrubber.counts = Some(FxHashMap::default());
        self.scrub(false, &mut scrubber, progress)?;
        let counts = scrubber.counts.unwrap_or_default();
        Ok(findings
            .iter()
            .map(|finding| counts.get(&labels[&finding.digest]).copied().unwrap_or(0))
            .collect())
    }

    /// Does what [`Store::redact`] does, for the secrets of all these findings at once.
    pub fn redact_findings(&self, findings: &[Finding], progress: impl FnMut(u64, u64)) -> Result<Redacted> {
        let labels = labels_of(findings);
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

    /// A finding does not hold its secret, so the sessions that have them are searched again.
    fn scrubber_for(&self, labels: &Labels) -> Result<Scrubber> {
        let mut scrubber = Scrubber::default();
        for scan in self.scan(&self.holders_of(labels)?, true, |_, _| {})? {
            for found in scan.found {
                let Some(&label) = labels.get(&found.secret.digest) else { continue };
                found.spellings.iter().for_each(|spelling| scrubber.learn_labelled(spelling, label));
            }
        }
        Ok(scrubber)
    }

    fn holders_of(&self, labels: &Labels) -> Result<Vec<(Key, SessionId)>> {
        let findings = self.findings(None, |_, _| {})?;
        let wanted = findings.iter().filter(|finding| labels.contains_key(&finding.digest));
        self.present(BTreeSet::from_iter(wanted.map(|finding| finding.session)))
    }

    pub(in crate::store) fn findings_in(
        &self,
        sessions: &[(Key, SessionId)],
        progress: impl FnMut(u64, u64),
    ) -> Result<Vec<Finding>> {
        let dismissed = FxHashSet::from_iter(self.false_alarms()?);
        let salt = self.id()?;
        let mut findings = Vec::new();
        for Scan { id: session, mut found, .. } in self.scan(sessions, false, progress)? {
            found.sort_by_key(|found| (found.anchor.item, found.secret.digest));
            found.dedup_by_key(|found| (found.anchor.item, found.secret.digest));
            let standing = found.into_iter().filter(|found| !dismissed.contains(&found.secret.digest));
            findings.extend(standing.map(
                |SecretMatch { anchor, secret: KnownSecret { digest, .. }, kind, preview, .. }| Finding {
                    // Salted, as it is printed and must not let a guess be checked.
                    id: format!("{:08x}", stable_hash(&[salt.0.as_bytes(), &digest]) as u32),
                    session,
                    anchor: Some(anchor).filter(|anchor| anchor.item > 0),
                    kind,
                    preview,
                    digest,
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

    /// Those of `ids` that can be opened.
    pub(in crate::store) fn present(
        &self,
        ids: impl IntoIterator<Item = SessionId>,
    ) -> Result<Vec<(Key, SessionId)>> {
        self.view(|view| {
            ids.into_iter().filter_map(|id| Some(view.find(id).transpose()?.map(|key| (key, id)))).collect()
        })
    }
}
