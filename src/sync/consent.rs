//! Asking before anything of a repository or folder first goes to a remote.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rustc_hash::FxHashSet;

use super::syncer::Syncer;
use super::{Question, SyncError};
use crate::model::id::SessionId;
use crate::store::replica::{PlannedStep, Project, Step};

/// What is waiting to leave from one project.
#[derive(Default)]
struct Waiting {
    /// The sessions to send. There are none if the project has only runs or usage to send.
    sessions: Vec<SessionId>,
    held_back: u64,
    requests: u64,
}

impl Syncer<'_> {
    /// Asks about each project that has something to send and no answer yet. Returns whether any did not get a yes.
    pub(super) fn ask_about_new_projects(&mut self) -> Result<bool, SyncError> {
        let mut is_any_refused = false;
        for (project, waiting) in self.unanswered_projects()? {
            let question = Question::FirstPush {
                remote: &self.report.remote,
                folder: project.folder(),
                sessions: &self.sessions(waiting.sessions),
                held_back: waiting.held_back,
                requests: waiting.requests,
            };
            let answer = self.attendant.agrees(&question);
            if let Some(is_given) = answer {
                self.replica.save_consent(&project, is_given)?;
            }
            is_any_refused |= answer != Some(true);
        }
        Ok(is_any_refused)
    }

    /// The folders of the projects that a sync would ask about.
    pub(super) fn unanswered_folders(&mut self) -> Result<Vec<PathBuf>, SyncError> {
        Ok(self.unanswered_projects()?.keys().map(|project| project.folder().to_owned()).collect())
    }

    /// Whether the user may still be asked about `project`. After a refusal, they are asked again only when
    /// they sync from within that project, without `all`.
    pub(super) fn is_open_to_asking(&self, project: &Project) -> bool {
        match self.replica.consent(project) {
            None => true,
            Some(true) => false,
            Some(false) => !self.options.all && *project == Project::of(&self.options.workspace),
        }
    }

    fn unanswered_projects(&mut self) -> Result<BTreeMap<Project, Waiting>, SyncError> {
        let project_of = |planned: &PlannedStep| planned.workspace().map(Project::of);
        let mut planned_steps = Vec::new();
        for planned in self.due()? {
            if matches!(planned.step, Step::Push | Step::PushAfterPull | Step::Keep)
                && project_of(&planned).is_some_and(|project| self.is_open_to_asking(&project))
                && !self.replica.is_shared_already(&planned)?
            {
                planned_steps.push(planned);
            }
        }

        let mut projects = BTreeMap::<Project, Waiting>::new();
        for planned in self.without_secrets(planned_steps.iter().collect())? {
            let Some(project) = project_of(planned) else { continue };
            let waiting = projects.entry(project).or_default();
            if planned.parent.is_none() {
                waiting.sessions.push(planned.id);
            }
        }
        for ledger in self.replica.unsent_requests(self.options.all)? {
            let project = Project::of(&ledger.workspace);
            if self.is_open_to_asking(&project) {
                projects.entry(project).or_default().requests += ledger.requests();
            }
        }
        // The push itself reports which are held back.
        let held = std::mem::take(&mut self.tally.held);
        for planned in planned_steps.iter().filter(|planned| held.contains(&planned.id)) {
            if let Some(waiting) = project_of(planned).and_then(|project| projects.get_mut(&project)) {
                waiting.held_back += 1;
            }
        }
        Ok(projects)
    }

    /// Leaves out what is from a project that may not be sent, and the runs of such sessions.
    pub(super) fn with_consent<'c>(
        &mut self,
        planned_steps: Vec<&'c PlannedStep>,
    ) -> Result<Vec<&'c PlannedStep>, SyncError> {
        let mut agreed = Vec::new();
        let mut left_out = FxHashSet::default();
        // Each session comes before its runs.
        for planned in planned_steps {
            let Some(workspace) = planned.workspace() else { continue };
            if planned.parent.is_some_and(|parent| left_out.contains(&parent)) {
                left_out.insert(planned.id);
            } else if self.replica.may_send(workspace) || self.replica.is_shared_already(planned)? {
                agreed.push(planned);
            } else {
                left_out.insert(planned.id);
                self.tally.not_agreed.insert(Project::of(workspace));
            }
        }
        Ok(agreed)
    }
}
