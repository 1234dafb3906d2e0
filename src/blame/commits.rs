//! The sessions behind some commits.

use std::cmp::Reverse;

use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::credits::{self, Traced};
use super::pull_request;
use super::tracer::Credit;
use crate::model::error::{Error, Result};
use crate::model::evidence::Evidence;
use crate::model::id::{Anchor, SessionId};
use crate::model::prices::Prices;
use crate::model::workspace::Workspace;
use crate::store::{FileChange, ItemPlace, Scope, Store, UsageTotal, setters};
use crate::sys::git::{Commit, Objects, Repository};
use crate::sys::parallel;

/// How many commits are compared at a time. It bounds the memory that a long range takes.
pub(super) const COMMITS_PER_BATCH: usize = 500;

/// Which commits to ask about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Commits {
    /// One commit or a range, as Git names it: `HEAD`, `1a2b3c4` or `main..topic`. A merge comes with the commits that
    /// it brought in.
    Revisions(String),
    /// The commits of a pull request, as far as history and the repository know them.
    PullRequest(u32),
}

/// A question about commits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CommitQuery {
    /// The commits.
    pub commits: Commits,
    /// A folder in their repository.
    pub workspace: Workspace,
    /// Only the sessions in this scope around `workspace` are named. The default is all.
    pub scope: Scope,
    /// What the models cost.
    pub prices: Prices,
}

/// The sessions behind some commits.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommitBlame {
    /// The sessions, with those that wrote the most lines first.
    pub sessions: Vec<SessionShare>,
    /// Other sessions, which had written lines in the hours before the commits rewrote or removed them. They are not
    /// known to have a part in the commits. Each one's `lines` are those lines, and its evidence is always a guess.
    pub related: Vec<SessionShare>,
    /// How many lines the commits add. A line that one adds and the next changes counts twice.
    pub added_lines: u64,
    /// How many of those agents wrote. It includes lines that a note gives to a session which is not in the store.
    pub agent_lines: u64,
    /// How many of `agent_lines` are a guess.
    pub guessed_lines: u64,
    /// The commits, newest first.
    pub commits: Vec<BlamedCommit>,
}

/// One of the commits that were asked about.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlamedCommit {
    /// Its full hash.
    pub hash: String,
    /// The first line of its message.
    pub subject: String,
}

/// One session's part in some commits.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionShare {
    /// The session.
    pub session: SessionId,
    /// See [`Session::short_id`](crate::Session::short_id).
    pub short_id: String,
    /// How many of the added lines it wrote.
    pub lines: u64,
    /// The strongest evidence that there is for it.
    pub evidence: Evidence,
    /// What the whole session has cost in US dollars, with its delegated runs, if that is known.
    pub cost_usd: Option<f64>,
    /// The agent that made the call at `anchor`.
    pub source: String,
    /// The call that wrote the most lines, or else another that ties the session to the commits.
    pub anchor: Anchor,
    /// When that call was made.
    pub created_at: Timestamp,
    /// See [`FileChange::prompt`].
    pub prompt: String,
    /// See [`FileChange::go_ahead`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub go_ahead: Option<String>,
    /// See [`FileChange::reason`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip)]
    pub(crate) usage: UsageTotal,
}

/// A session's credits, added up.
#[derive(Default)]
struct Tally {
    evidence: Option<Evidence>,
    /// The lines and the weight of each of its calls.
    calls: FxHashMap<ItemPlace, (u64, usize)>,
}

impl CommitQuery {
    /// A question about commits of the repository around `workspace`.
    pub fn new(commits: Commits, workspace: Workspace) -> Self {
        Self { commits, workspace, scope: Scope::All, prices: Prices::default() }
    }

    pub(super) fn within(&self) -> (Scope, Workspace) {
        (self.scope, self.workspace.clone())
    }
}

setters!(CommitQuery {
    scope: Scope => scope,
    prices: Prices => prices,
});

impl Store {
    /// The sessions that wrote or made some commits. It runs `git`, and never uses the network.
    pub fn blame_commits(&self, query: &CommitQuery) -> Result<CommitBlame> {
        let (repository, commits, links) = self.commits_of(query)?;
        self.update_masks();
        let mut blame = CommitBlame {
            sessions: Vec::new(),
            related: Vec::new(),
            added_lines: 0,
            agent_lines: 0,
            guessed_lines: 0,
            commits: Vec::new(),
        };
        let mut tallies = FxHashMap::<SessionId, Tally>::default();
        let mut related = FxHashMap::<SessionId, Tally>::default();
        let mut add =
            |credit: &Credit, lines| tallies.entry(credit.place.session).or_default().add(credit, lines);
        links.iter().for_each(|link| add(link, 0));
        for batch in commits.chunks(COMMITS_PER_BATCH) {
            for Traced { commit, added_lines, files, others, reworked } in
                credits::all(self, &repository, batch, &query.within())?
            {
                let writers =
                    Vec::from_iter(files.into_iter().flat_map(|(_, lines)| lines).map(|(_, writer)| writer));
                for credit in writers.iter().filter_map(|writer| writer.credit()) {
                    add(&credit, 1);
                    blame.guessed_lines += u64::from(credit.evidence == Evidence::Guess);
                }
                others.iter().for_each(|credit| add(credit, 0));
                for (place, lines) in reworked {
                    related
                        .entry(place.session)
                        .or_default()
                        .add(&Credit::new(place, Evidence::Guess), lines);
                }
                blame.added_lines += added_lines;
                blame.agent_lines += writers.len() as u64;
                blame.commits.push(BlamedCommit {
                    hash: commit.hash,
                    subject: self.masked_from_outside(commit.subject),
                });
            }
        }
        related.retain(|session, _| !tallies.contains_key(session));
        blame.sessions = self.shares(tallies, &query.prices)?;
        blame.related = self.shares(related, &query.prices)?;
        Ok(blame)
    }

    /// The repository and the commits that `query` names, and the sessions that are linked to its pull request.
    pub(super) fn commits_of(&self, query: &CommitQuery) -> Result<(Repository, Vec<Commit>, Vec<Credit>)> {
        let folder = query.workspace.path();
        let repository = Repository::at(
            query.workspace.worktree().ok_or_else(|| Error::NoRepository { folder: folder.into() })?,
        );
        let mut objects = repository.objects()?;
        let (commits, links) = match &query.commits {
            Commits::Revisions(revisions) => (named_by(revisions, &repository, &mut objects)?, Vec::new()),
            Commits::PullRequest(number) => {
                pull_request::find(self, query, *number, &repository, &mut objects)?
            }
        };
        // Git takes such a commit to have added every file.
        let shallow = repository.shallow_commits();
        if let Some(commit) =
            commits.iter().find(|commit| !commit.parents.is_empty() && shallow.contains(&commit.hash))
        {
            return Err(Error::ShallowCommit { hash: commit.hash.clone() });
        }
        Ok((repository, commits, links))
    }

    /// The sessions' shares, with the most lines first.
    fn shares(&self, tallies: FxHashMap<SessionId, Tally>, prices: &Prices) -> Result<Vec<SessionShare>> {
        let mut tallies = Vec::from_iter(tallies);
        tallies.sort_by_key(|(id, tally)| (Reverse(tally.total()), tally.evidence, *id));
        let shares = parallel::map(&tallies, || (), |(), (_, tally)| self.share(tally, prices).transpose());
        shares.into_iter().flatten().collect()
    }

    fn share(&self, tally: &Tally, prices: &Prices) -> Result<Option<SessionShare>> {
        let best = tally.calls.iter().max_by_key(|(place, size)| (**size, place.holder, place.number));
        let Some(((&place, _), evidence)) = best.zip(tally.evidence) else { return Ok(None) };
        let FileChange { session, short_id, anchor, created_at, source, prompt, go_ahead, reason, .. } =
            self.change_at(place)?;
        let usage = self.family_usage(session, prices)?;
        let (lines, cost_usd) = (tally.total().0, usage.cost_usd());
        Ok(Some(SessionShare {
            session,
            short_id,
            lines,
            evidence,
            cost_usd,
            source,
            anchor,
            created_at,
            prompt,
            go_ahead,
            reason,
            usage,
        }))
    }
}

impl Tally {
    fn add(&mut self, credit: &Credit, lines: u64) {
        self.evidence = Some(self.evidence.map_or(credit.evidence, |evidence| evidence.min(credit.evidence)));
        let call = self.calls.entry(credit.place).or_default();
        *call = (call.0 + lines, call.1 + credit.weight);
    }

    fn total(&self) -> (u64, usize) {
        self.calls.values().fold((0, 0), |sum, call| (sum.0 + call.0, sum.1 + call.1))
    }
}

/// The commits that a revision or a range names, newest first.
pub(super) fn named_by(
    revisions: &str,
    repository: &Repository,
    objects: &mut Objects,
) -> Result<Vec<Commit>> {
    let mut commit = |name: &str| {
        let name = if name.is_empty() && revisions.contains("..") { "HEAD" } else { name };
        objects.commit(name)?.ok_or_else(|| Error::UnknownRevision { revision: name.to_owned() })
    };
    let range = match ["...", ".."].into_iter().find_map(|dots| Some((dots, revisions.split_once(dots)?))) {
        Some((dots, (first, last))) => format!("{}{dots}{}", commit(first)?.hash, commit(last)?.hash),
        None => match commit(revisions)? {
            merge if merge.parents.len() > 1 && !repository.shallow_commits().contains(&merge.hash) => {
                format!("{}..{}", merge.parents[0], merge.hash)
            }
            only => return Ok(vec![only]),
        },
    };
    repository.commits_in(&[&range])?.iter().map(|hash| commit(hash)).collect()
}
