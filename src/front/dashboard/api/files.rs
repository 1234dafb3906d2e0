//! From the code to its history: a file's changes, lines and versions, and the sessions behind a commit.

use axum::extract::{Query, State};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{App, Chosen, Shared, answer, history};
use crate::blame::{BlameQuery, CommitQuery, Commits};
use crate::config::Config;
use crate::front::dashboard::reply::Reply;
use crate::front::problem::{Problem, quoted};
use crate::front::typed;
use crate::model::error::Error;
use crate::model::id::SessionId;
use crate::model::workspace::Workspace;
use crate::store::{FileChange, Store};
use crate::sys::printable::printable;
use crate::sys::{human, text};
use crate::versions::{self, FileVersion};

const CHANGES_PER_PAGE: usize = 20;
const SHOWN_VERSION_CHARS: usize = 200_000;

#[derive(Deserialize)]
pub(super) struct File {
    /// `PATH[:LINE]`
    path: String,
    #[serde(default)]
    offset: usize,
    /// The version whose text is wanted.
    version: Option<usize>,
}

#[derive(Deserialize)]
pub(super) struct Commit {
    /// A commit, a range, or `#` and the number of a pull request.
    name: String,
}

impl File {
    fn query(&self, app: &App, chosen: &Chosen) -> Result<BlameQuery, Problem> {
        let query = typed::file_and_lines(self.path.trim().into())?;
        Ok(BlameQuery { path: app.file(&query.path.to_string_lossy(), chosen)?, ..query })
    }
}

/// The changes to a file, each with its call drawn.
pub(super) async fn changes(
    State(app): Shared,
    Query(file): Query<File>,
    Query(chosen): Query<Chosen>,
) -> Reply {
    answer(app, move |app @ App { store, .. }| {
        let query = file.query(app, &chosen)?.offset(file.offset).limit(CHANGES_PER_PAGE);
        if query.line.is_some() {
            check_exists(&query)?;
        }
        let blame = store.blame(&query)?;
        let with_call = |change: &FileChange| {
            let call = store.item(change.delegated_run.unwrap_or(change.session), change.anchor)?;
            let mut document = titled(store, change.session, json!(change))?;
            document["call"] = history::drawn(store, call, change.delegated_run.is_some())?;
            Ok::<_, Problem>(document)
        };
        let changes = blame.changes.iter().map(with_call).collect::<Result<Vec<_>, _>>()?;
        Ok(json!({ "path": query.path.to_string_lossy(), "line": blame.line, "changes": changes, "next_offset": blame.next_offset }))
    })
    .await
}

/// All the lines of a file, each with the change that wrote it.
pub(super) async fn annotation(
    State(app): Shared,
    Query(file): Query<File>,
    Query(chosen): Query<Chosen>,
) -> Reply {
    answer(app, move |app @ App { store, .. }| {
        let query = BlameQuery::new(file.query(app, &chosen)?.path);
        check_exists(&query)?;
        let mut annotation = store.annotate(&query)?;
        annotation.lines.iter_mut().for_each(|line| line.text = printable(&line.text));
        let changes = annotation.changes.iter().map(|change| titled(store, change.session, json!(change)));
        let changes = changes.collect::<Result<Vec<_>, _>>()?;
        Ok(json!({ "path": query.path.to_string_lossy(), "lines": annotation.lines, "changes": changes }))
    })
    .await
}

pub(super) async fn versions(
    State(app): Shared,
    Query(file): Query<File>,
    Query(chosen): Query<Chosen>,
) -> Reply {
    answer(app, move |app @ App { store, .. }| {
        let path = file.query(app, &chosen)?.path;
        let versions = versions::of_file(store, &path)?;
        let path = path.to_string_lossy();
        let describe = |version: &FileVersion| {
            let mut document = json!(version);
            document["doubt"] = json!(version.doubt.map(|doubt| doubt.to_string()));
            document["has_text"] = version.text.is_some().into();
            if let Some(exact) = version.text.as_ref().filter(|_| file.version == Some(version.version)) {
                let masked = store.masked_from_outside(exact.to_string());
                let (start, rest) = text::split_chars(&masked, SHOWN_VERSION_CHARS);
                let guess = if version.whole { "" } else { " --best-guess" };
                document["text"] = printable(start).into();
                document["more_chars"] = rest.chars().count().into();
                document["command"] =
                    format!("raw sessions recover {} --version {}{guess}", quoted(&path), version.version)
                        .into();
            }
            document
        };
        Ok(json!({ "path": path, "versions": Vec::from_iter(versions.iter().map(describe)) }))
    })
    .await
}

/// The sessions behind a commit, in the first project whose repository has it.
pub(super) async fn commit(
    State(app): Shared,
    Query(Commit { name }): Query<Commit>,
    Query(chosen): Query<Chosen>,
) -> Reply {
    answer(app, move |app @ App { store, .. }| {
        let name = name.trim();
        let commits = match name.strip_prefix('#').and_then(|number| number.parse().ok()) {
            Some(number) => Commits::PullRequest(number),
            None => Commits::Revisions(name.to_owned()),
        };
        let prices = Config::global()?.prices;
        let mut tried = Vec::new();
        let mut refusal = "no project here is in a Git repository".to_owned();
        for project in app.projects(&chosen)? {
            // A folder may have become a repository since its last session, so it is looked at afresh.
            let Ok(project) = Workspace::at(project.path()) else { continue };
            if project.repository().is_none() || tried.contains(&project.repository) {
                continue;
            }
            tried.push(project.repository.clone());
            match store.blame_commits(&CommitQuery::new(commits.clone(), project.clone()).prices(prices.clone())) {
                Ok(blame) => {
                    let mut document = json!(blame);
                    for (list, shares) in [("sessions", &blame.sessions), ("related", &blame.related)] {
                        let shares = shares.iter().map(|share| titled(store, share.session, json!(share)));
                        document[list] = shares.collect::<Result<_, _>>()?;
                    }
                    document["repository"] = project.project().to_string_lossy().into();
                    return Ok(document);
                }
                Err(error @ (Error::NoRepository { .. } | Error::UnknownRevision { .. } | Error::UnknownPullRequest { .. })) => {
                    refusal = human::causes(&error);
                }
                Err(error) => return Err(error.into()),
            }
        }
        Err(not_found(refusal).hint("an amend or a rebase gives a commit another hash; a search for the old one still finds its session"))
    })
    .await
}

fn titled(store: &Store, session: SessionId, mut document: Value) -> Result<Value, Problem> {
    document["title"] = store.session(session)?.title.into();
    Ok(document)
}

fn check_exists(BlameQuery { path, .. }: &BlameQuery) -> Result<(), Problem> {
    if path.exists() {
        return Ok(());
    }
    Err(not_found(format!("there is no file {}, so it has no lines", path.display()))
        .hint("its changes and versions can still be shown"))
}

fn not_found(message: String) -> Problem {
    Problem { is_not_found: true, ..Problem::runtime(message) }
}
