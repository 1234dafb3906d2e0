//! Which config, agent, model and address a turn from the page uses.
//!
//! A saved session owns its choice: a switch is written to it at once, and its turns carry none. A session that has
//! not begun has nowhere to keep one, so the page's draft holds it until the first prompt.

use serde::{Deserialize, Serialize};

use super::App;
use super::reply::Explanation;
use crate::config::{Choice, ConfigError, Model, Profile};
use crate::front::problem::Problem;
use crate::model::id::SessionId;
use crate::store::{Filter, ListQuery};

/// What a person asks to change: `/agent`, then `/model`, then the address, each only if it is given.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Switch {
    agent: Option<String>,
    model: Option<String>,
    base_url: Option<String>,
}

/// The outcome of the switches in a session that has not begun. The page keeps it, and sends it back unchanged.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct DraftChoice {
    agent: Option<String>,
    model: Option<String>,
    base_url: Option<String>,
}

/// The agent and model that the next turn would use, and those that could be chosen instead.
#[derive(Default, Serialize)]
pub(super) struct NextTurnChoice {
    model: Option<String>,
    host: Option<String>,
    address: Option<String>,
    /// The session's config file is gone, so that a switch, even an empty one, goes on with the global config.
    is_config_gone: bool,
    agent: Option<String>,
    problem: Option<Explanation>,
    models: Vec<String>,
    agents: Vec<String>,
    /// The choice that `/new` starts with. `None` if this session uses another config, whose names would not
    /// carry over.
    for_new_session: Option<DraftChoice>,
}

/// What decides a turn's settings: the flags, and the choice that the session has saved.
pub(super) struct Selection {
    pub(super) flags: Choice,
    remembered: Choice,
}

impl DraftChoice {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl From<Choice> for DraftChoice {
    fn from(choice: Choice) -> Self {
        Self { agent: choice.agent, model: choice.model, base_url: choice.base_url }
    }
}

impl Selection {
    fn profile(&self) -> Result<Profile, ConfigError> {
        let (choice, config) = self.flags.over(self.remembered.clone())?;
        Profile::new(choice, config)
    }

    fn switched(mut self, switch: &Switch) -> Result<Self, ConfigError> {
        if let Some(agent) = &switch.agent {
            self.flags = self.flags.with_agent(agent);
        }
        if let Some(model) = &switch.model {
            self.flags = self.flags.with_model(model, self.remembered.clone())?;
        }
        if let Some(address) = &switch.base_url {
            self.flags.base_url = Some(address.clone());
        }
        Ok(self)
    }
}

impl App {
    pub(super) fn selection_for_draft(&self, picked: &DraftChoice) -> Result<Selection, Problem> {
        let mut flags = self.flags.clone();
        if !picked.is_empty() {
            flags.agent = picked.agent.clone().or(flags.agent);
            flags.model = picked.model.clone();
            flags.base_url = picked.base_url.clone();
        }
        self.with_fallback_model(Selection { flags, remembered: Choice::default() })
    }

    pub(super) fn selection_for_session(&self, id: SessionId) -> Result<Selection, Problem> {
        let remembered = Choice::remembered(self.store.host_state(id)?.as_ref());
        self.with_fallback_model(Selection { flags: self.flags.as_defaults_for(&remembered), remembered })
    }

    /// Applies a switch to a draft, and returns the choice for the page to keep. A switch that cannot be used
    /// is refused.
    pub(super) fn switch_draft(&self, picked: DraftChoice, switch: Switch) -> Result<DraftChoice, Problem> {
        let selection = self.selection_for_draft(&picked)?.switched(&switch)?;
        selection.profile()?;
        // A draft can outlast this dashboard, and must not carry its `--agent` to one started with another.
        Ok(DraftChoice { agent: switch.agent.or(picked.agent), ..selection.flags.into() })
    }

    /// Saves a switch in the session. A switch that cannot be used is refused, and changes nothing.
    pub(super) fn switch_session(&self, id: SessionId, switch: Switch) -> Result<(), Problem> {
        self.turns.refuse_if_busy(self.store.root_of(id)?)?;
        self.turns.refuse_if_busy(id)?;
        // The claim comes first, so that no other process changes the choice between reading and writing it.
        let mut session = self.store.resume(id)?;
        let mut selection = self.selection_for_session(id)?;
        if let Err(ConfigError::RememberedGone { .. }) = selection.profile() {
            selection = self.selection_for_draft(&DraftChoice::default())?;
        }
        let profile = selection.switched(&switch)?.profile()?;
        Ok(session.set_host_state(serde_json::json!(profile.choice))?)
    }

    pub(super) fn next_turn_choice(&self, selection: &Selection) -> NextTurnChoice {
        let mut next = NextTurnChoice::default();
        if let Ok((choice, config)) = selection.flags.over(selection.remembered.clone()) {
            next.models = config.model_names();
            next.agents = config.agent_names();
            next.for_new_session = (choice.config == self.flags.config).then(|| choice.into());
        }
        match selection.profile() {
            Ok(profile) => {
                next.host = Some(host_and_port(&profile.model));
                // A user's name, a password or a query may hold a key.
                let url = &profile.model.base_url;
                next.address = Some(format!(
                    "{}://{}{}",
                    url.scheme(),
                    host_and_port(&profile.model),
                    url.path().trim_end_matches('/')
                ));
                next.model = Some(profile.model.id);
                next.agent = profile.choice.agent;
            }
            Err(error @ ConfigError::RememberedGone { .. }) => {
                next = self
                    .selection_for_draft(&DraftChoice::default())
                    .map(|usual| self.next_turn_choice(&usual))
                    .unwrap_or_default();
                next.is_config_gone = true;
                next.problem = Some(Problem::from(error).hint("the Model button goes on without it").into());
            }
            Err(error) => next.problem = Some(Problem::from(error).into()),
        }
        next
    }

    /// If no model is named anywhere, falls back to the model last used under the same config. Only its name
    /// is taken over, and its address unless one was given.
    fn with_fallback_model(&self, selection: Selection) -> Result<Selection, Problem> {
        if !matches!(selection.profile(), Err(ConfigError::NoModel)) {
            return Ok(selection);
        }
        let (current, _) = selection.flags.over(selection.remembered.clone())?;
        let only = Filter { source: Some("raw".to_owned()), ..Filter::default() };
        for session in self.store.list(&ListQuery { only, ..ListQuery::default() })?.sessions {
            // A session that was deleted a moment ago has no model to offer.
            let used = Choice::remembered(self.store.host_state(session.id).ok().flatten().as_ref());
            if used.config != current.config {
                continue;
            }
            let base_url = current.base_url.clone().or(used.base_url);
            let flags = Choice { model: used.model, base_url, ..selection.flags.clone() };
            let candidate = Selection { flags, remembered: selection.remembered.clone() };
            if candidate.profile().is_ok() {
                return Ok(candidate);
            }
        }
        Ok(selection)
    }
}

/// The model's host and any port, because local servers differ only in their port.
fn host_and_port(model: &Model) -> String {
    match model.base_url.port() {
        Some(port) => format!("{}:{port}", model.host()),
        None => model.host().to_owned(),
    }
}
