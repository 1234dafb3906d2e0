//! What was done between an error and the next success of the command that printed it.

use std::ops::ControlFlow;

use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::commands::{CallFacts, CommandQuery, CommandReader, CommandRun};
use crate::model::error::Result;
use crate::model::id::{Anchor, SessionId};
use crate::model::identity::Uid;
use crate::model::message::Role;
use crate::model::shell::{only_shows_text, without_filters};
use crate::model::time::Millis;
use crate::store::db::queries::Queries;
use crate::store::view::View;
use crate::store::{Filter, GrepLine, GrepQuery, Store};

/// What [`Store::fixes`] found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fixes {
    /// The latest session comes first, and within it the latest fix.
    pub fixes: Vec<Fix>,
    /// The runs in the sessions that were read that printed the error, and had no later success in their session.
    pub unresolved: Vec<CommandRun>,
}

/// How an error went away.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fix {
    /// The first line of the output that has the error.
    pub error: String,
    /// The first run that printed it. Its status may be 0, as after `| tail`.
    pub failure: CommandRun,
    /// What the session and its delegated runs ran and edited in between, in order.
    pub steps: Vec<FixStep>,
    /// The next run of the same command that neither failed nor printed the error.
    pub success: CommandRun,
}

/// One thing that was done about an error.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum FixStep {
    /// A shell command was run.
    Command(CommandRun),
    /// A tool changed files.
    Edit {
        /// Their paths, relative to the workspace if they are within it.
        files: Vec<String>,
        /// The anchor of the call.
        anchor: Anchor,
        /// When the call was made.
        created_at: Timestamp,
    },
}

/// The items of one session and its runs that have the error, each by its holder and number, with the line that has it.
struct Sightings {
    session: SessionId,
    lines: FxHashMap<(SessionId, u32), String>,
}

/// A call's identity and time, and one of its commands. A fork has the same for the runs that it copied.
type RunId = (Uid, Millis, String);

/// A run that printed the error, while its command has yet to succeed.
struct Open {
    /// The command without its filters, and its folder.
    identity: (String, String),
    id: RunId,
    error: String,
    failure: CommandRun,
    /// How many steps had been taken by then.
    steps_before: usize,
}

impl Open {
    /// A later run may do the mending itself first, as in `rm x.lock && make`.
    fn is_repeated_by(&self, (command, folder): &(String, String)) -> bool {
        let (own_command, own_folder) = &self.identity;
        let before = command.strip_suffix(own_command.as_str());
        folder == own_folder && before.is_some_and(|before| before.is_empty() || before.ends_with("&& "))
    }
}

impl Store {
    /// For each time that a command printed `error`, what was run and edited until that command next succeeded in the
    /// same session. Case is ignored. The query's `words` are those of that command.
    pub fn fixes(&self, query: &CommandQuery, error: &str) -> Result<Fixes> {
        let mut found = Fixes::default();
        let mut seen = FxHashSet::default();
        for sightings in self.sightings(query, error)? {
            if found.fixes.len() >= query.limit {
                break;
            }
            let of_session = self.view(|view| view.fixes_in(&sightings, query, &mut seen))?;
            found.fixes.extend(of_session.fixes.into_iter().rev());
            found.unresolved.extend(of_session.unresolved.into_iter().rev());
        }
        found.fixes.truncate(query.limit);
        Ok(found)
    }

    fn sightings(&self, query: &CommandQuery, error: &str) -> Result<Vec<Sightings>> {
        let grep = GrepQuery {
            scope: query.scope,
            only: Filter { roles: vec![Role::ToolResult, Role::ToolError], ..query.only.clone() },
            fixed: true,
            ignore_case: true,
            ..GrepQuery::new(error, query.workspace.clone())
        };
        let mut all = Vec::<Sightings>::new();
        self.grep(&grep, |GrepLine { session, delegated_run, anchor, text, .. }| {
            let item = (delegated_run.unwrap_or(session), anchor.item);
            match all.last_mut().filter(|last| last.session == session) {
                Some(last) => drop(last.lines.entry(item).or_insert(text)),
                None => all.push(Sightings { session, lines: FxHashMap::from_iter([(item, text)]) }),
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(all)
    }
}

impl View<'_> {
    /// The fixes in one session, oldest first. `seen` has the runs that have been reported, which a fork may repeat.
    fn fixes_in(
        &self,
        sightings: &Sightings,
        query: &CommandQuery,
        seen: &mut FxHashSet<RunId>,
    ) -> Result<Fixes> {
        let Some(root) = self.find(sightings.session)? else { return Ok(Fixes::default()) };
        let mut errors = FxHashMap::default();
        for (&(holder, number), line) in &sightings.lines {
            errors.extend(self.find(holder)?.map(|key| (key.row(number), line)));
        }

        let mut reader = CommandReader::new(self);
        let mut open = Vec::<Open>::new();
        let mut steps = Vec::new();
        let mut fixes = Vec::new();
        for call in self.calls_of_family(root)? {
            let error = call.result.and_then(|result| errors.get(&result));
            if open.is_empty() && error.is_none() {
                continue;
            }
            let runs = if call.is_shell { reader.runs(&call, |_| true)? } else { Vec::new() };
            if runs.is_empty() {
                steps.extend(self.edit_by(&call)?);
            }
            for run in runs {
                let identity = (without_filters(&run.command), run.folder.clone());
                let id = (call.uid, call.created_at, run.command.clone());
                let is_quotation = run.failed != Some(true) && only_shows_text(&run.command);
                match (open.iter().position(|it| it.is_repeated_by(&identity)), error) {
                    (None, Some(&error)) if !is_quotation && query.has_words_in(&run.command) => {
                        open.push(Open {
                            identity,
                            id,
                            error: error.clone(),
                            failure: run.clone(),
                            steps_before: steps.len() + 1,
                        });
                    }
                    (Some(index), None) if run.exit_status == Some(0) => {
                        let Open { id: failure_id, error, failure, steps_before, .. } = open.remove(index);
                        seen.insert(failure_id);
                        if seen.insert(id) {
                            let steps = steps[steps_before..].to_vec();
                            fixes.push(Fix { error, failure, steps, success: run.clone() });
                        }
                    }
                    _ => {}
                }
                steps.push(FixStep::Command(run));
            }
        }
        open.retain(|open| seen.insert(open.id.clone()));
        Ok(Fixes { fixes, unresolved: open.into_iter().map(|open| open.failure).collect() })
    }

    fn edit_by(&self, call: &CallFacts) -> Result<Option<FixStep>> {
        let sql = "SELECT path FROM touched_files WHERE call = ? AND is_changed ORDER BY path";
        let files: Vec<String> = self.column(sql, [call.row])?;
        if files.is_empty() || call.failed == Some(true) {
            return Ok(None);
        }
        let (anchor, _) = self.anchor_and_agent(call.row)?;
        Ok(Some(FixStep::Edit { files, anchor, created_at: call.created_at.into() }))
    }
}
