//! The sessions behind some commits.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::attribution::{Change, Period};
use super::pull_request;
use super::tracer::{Authors, CLOCK_SLACK, Credit, MAX_FILE_BYTES, Tracer, Version, Writer};
use crate::model::error::{Error, Result};
use crate::model::evidence::Evidence;
use crate::model::id::{Anchor, SessionId};
use crate::model::prices::Prices;
use crate::model::workspace::Workspace;
use crate::store::{FileChange, ItemPlace, Recorded, Scope, SessionCommit, Store, UsageTotal, setters};
use crate::sys::git::{Commit, FileDiff, Objects, Repository};
use crate::sys::parallel;

/// How many commits are compared at a time. It bounds the memory that a long range takes.
pub(super) const COMMITS_PER_BATCH: usize = 500;
/// A shorter subject, such as "fix lint", is no reason even to guess.
const TELLING_SUBJECT_BYTES: usize = 20;
/// A session whose edits are all guesses is named only if they have this weight in the commit.
const GUESS_WEIGHT: usize = 100;

/// Which commits to ask about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Commits {
    /// One commit or a range, as Git names it: `HEAD`, `1a2b3c4` or `main..topic`. A merge stands for the commits that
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
    /// How many lines the commits add. A line that one adds and the next changes counts twice.
    pub added_lines: u64,
    /// How many of those agents wrote. It includes lines that a note gives to a session which is not in the store.
    pub agent_lines: u64,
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

/// All that is known of one commit's authors.
pub(super) struct Traced {
    pub(super) commit: Commit,
    pub(super) added_lines: u64,
    /// Each added line that an agent wrote, by its file and its index there.
    pub(super) files: Vec<(PathBuf, Vec<(usize, Writer)>)>,
    /// What ties sessions to the commit apart from its added lines.
    others: Vec<Credit>,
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
        let mut blame =
            CommitBlame { sessions: Vec::new(), added_lines: 0, agent_lines: 0, commits: Vec::new() };
        let mut tallies = FxHashMap::<SessionId, Tally>::default();
        let mut add =
            |credit: &Credit, lines| tallies.entry(credit.place.session).or_default().add(credit, lines);
        links.iter().for_each(|link| add(link, 0));
        for batch in commits.chunks(COMMITS_PER_BATCH) {
            for Traced { commit, added_lines, files, others } in
                self.trace_commits(&repository, batch, query)?
            {
                let writers =
                    Vec::from_iter(files.into_iter().flat_map(|(_, lines)| lines).map(|(_, writer)| writer));
                writers.iter().filter_map(|writer| writer.credit()).for_each(|credit| add(&credit, 1));
                others.iter().for_each(|credit| add(credit, 0));
                blame.added_lines += added_lines;
                blame.agent_lines += writers.len() as u64;
                blame.commits.push(BlamedCommit {
                    hash: commit.hash,
                    subject: self.masked_from_outside(commit.subject),
                });
            }
        }
        let mut tallies = Vec::from_iter(tallies);
        tallies.sort_by_key(|(id, tally)| (Reverse(tally.total()), tally.evidence, *id));
        blame.sessions = tallies
            .iter()
            .filter_map(|(_, tally)| self.share(tally, &query.prices).transpose())
            .collect::<Result<_>>()?;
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
        Ok((repository, commits, links))
    }

    pub(super) fn trace_commits(
        &self,
        repository: &Repository,
        commits: &[Commit],
        query: &CommitQuery,
    ) -> Result<Vec<Traced>> {
        let within = (query.scope, query.workspace.clone());
        let last = commits
            .iter()
            .map(|commit| commit.committed_at.max(commit.authored_at))
            .max()
            .unwrap_or_default();
        let tracer = Tracer::new(
            self,
            repository.worktree(),
            Some(&within),
            last.saturating_add(CLOCK_SLACK).unwrap_or(last),
        );
        let indexes = FxHashMap::from_iter(
            commits.iter().enumerate().map(|(index, commit)| (commit.hash.as_str(), index)),
        );
        let new = |commit: &Commit| Traced {
            commit: commit.clone(),
            added_lines: 0,
            files: Vec::new(),
            others: Vec::new(),
        };
        let mut all = Vec::from_iter(commits.iter().map(new));

        // A file's edits are read once for all the commits that change it.
        let diffs = repository.diffs(&Vec::from_iter(commits.iter().map(|commit| commit.hash.as_str())))?;
        let mut by_path = BTreeMap::<&Path, Vec<(usize, &FileDiff)>>::new();
        for diff in &diffs {
            let path = diff.new_path.as_deref().or(diff.old_path.as_deref());
            let Some((&index, path)) = indexes.get(diff.commit.as_str()).zip(path) else { continue };
            all[index].added_lines += diff.added.iter().map(|lines| lines.len() as u64).sum::<u64>();
            by_path.entry(path).or_default().push((index, diff));
        }
        let tasks = Vec::from_iter(by_path);
        let trace_file = |objects: &mut Option<Objects>, (path, diffs): &(&Path, Vec<(usize, &FileDiff)>)| {
            let objects = match objects {
                Some(objects) => objects,
                None => objects.insert(repository.objects()?),
            };
            let of_diff = |&(index, diff): &(usize, &FileDiff)| {
                let Authors { lines, removals } = authors_of(&tracer, &commits[index], path, diff, objects)?;
                let added = diff.added.iter().cloned().flatten();
                Ok((
                    index,
                    Vec::from_iter(added.filter_map(|line| Some((line, (*lines.get(line)?)?)))),
                    removals,
                ))
            };
            let found = diffs.iter().map(of_diff).collect::<Result<Vec<_>>>();
            tracer.forget(path);
            found
        };
        for ((path, _), found) in tasks.iter().zip(parallel::map(&tasks, || None, trace_file)) {
            for (index, lines, removals) in found? {
                all[index].files.push((path.to_path_buf(), lines));
                all[index].others.extend(removals);
            }
        }

        let may_be = |made: &SessionCommit| {
            commits.iter().any(|commit| has_hash(made, commit) || has_subject(made, commit))
        };
        let recorded = self.recorded_commits(Some(&within), may_be)?;
        for traced in &mut all {
            let credit = |made: &Recorded<SessionCommit>| {
                Some(Credit {
                    place: made.place,
                    evidence: evidence_of(made, &traced.commit, &query.workspace)?,
                    weight: 0,
                })
            };
            traced.others.extend(Vec::from_iter(recorded.iter().filter_map(credit)));
            traced.drop_unfounded_sessions();
        }
        Ok(all)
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

impl Traced {
    /// Takes back the lines of each session that has no other part in the commit than lines which were moved, or a few
    /// that it may share with someone else's work.
    fn drop_unfounded_sessions(&mut self) {
        let writers =
            self.files.iter().flat_map(|(_, lines)| lines).filter_map(|(_, writer)| writer.credit());
        let mut founded = FxHashSet::from_iter(self.others.iter().map(|credit| credit.place.session));
        let mut guessed = FxHashMap::<SessionId, usize>::default();
        for Credit { place, evidence, weight } in writers {
            let guessed = guessed.entry(place.session).or_default();
            *guessed += weight;
            if evidence == Evidence::Note
                || evidence == Evidence::Edits && weight > 0
                || *guessed >= GUESS_WEIGHT
            {
                founded.insert(place.session);
            }
        }
        for (_, lines) in &mut self.files {
            lines.retain(|(_, writer)| writer.session().is_none_or(|session| founded.contains(&session)));
        }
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
            merge if merge.parents.len() > 1 => format!("{}..{}", merge.parents[0], merge.hash),
            only => return Ok(vec![only]),
        },
    };
    repository.commits_in(&[&range])?.iter().map(|hash| commit(hash)).collect()
}

fn authors_of(
    tracer: &Tracer,
    commit: &Commit,
    path: &Path,
    diff: &FileDiff,
    objects: &mut Objects,
) -> Result<Authors> {
    let version = Version { commit: Some(commit), path, old_path: diff.old_path.as_deref() };
    if !tracer.may_know(&version, objects)? {
        return Ok(Authors { lines: Vec::new(), removals: Vec::new() });
    }
    let old = match commit.parents.first().zip(version.old_path) {
        Some((parent, old_path)) => objects.text(parent, old_path, MAX_FILE_BYTES)?,
        None => None,
    };
    let new = objects.text(&commit.hash, path, MAX_FILE_BYTES)?.unwrap_or_default();
    let change = Change::new(old.as_deref(), &new, &diff.removed, &diff.added, Period::of(commit, objects)?);
    tracer.authors(&version, &change, Some(objects))
}

/// What shows that a commit which a session `made` is `commit`, or an earlier form of it.
fn evidence_of(made: &Recorded<SessionCommit>, commit: &Commit, here: &Workspace) -> Option<Evidence> {
    let is_here = Scope::Repo.includes(here, &made.workspace);
    let has_subject = has_subject(&made.what, commit);
    let had_begun = |time: Timestamp| made.what.created_at.duration_since(time) <= CLOCK_SLACK;
    if has_hash(&made.what, commit) && (is_here || has_subject) {
        Some(Evidence::Hash)
    } else if !is_here || !has_subject {
        None
    } else if had_begun(commit.authored_at)
        && commit.authored_at.duration_since(made.finished_at) <= CLOCK_SLACK
    {
        Some(Evidence::Message)
    } else {
        (had_begun(commit.committed_at) && commit.subject.len() >= TELLING_SUBJECT_BYTES)
            .then_some(Evidence::Guess)
    }
}

fn has_hash(made: &SessionCommit, commit: &Commit) -> bool {
    made.hash.as_ref().is_some_and(|hash| commit.hash.starts_with(hash))
}

/// Git prints all of a message's first paragraph as its subject, so that may be longer than its first line.
fn has_subject(made: &SessionCommit, commit: &Commit) -> bool {
    let rest = made.subject.strip_prefix(&commit.subject).filter(|_| !commit.subject.is_empty());
    rest.is_some_and(|rest| {
        rest.is_empty() || rest.starts_with(' ') && commit.subject.len() >= TELLING_SUBJECT_BYTES
    })
}
