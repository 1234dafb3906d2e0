//! Which model a turn from the page goes to.

use serde::{Deserialize, Serialize};

use super::App;
use super::reply::Explanation;
use crate::agent::config::{Choice, ConfigError, Profile};
use crate::front::problem::Problem;
use crate::model::id::SessionId;
use crate::store::{Filter, ListQuery};

/// What a person chose on the page. It outranks the dashboard's flags and what the session remembers.
#[derive(Default, Deserialize)]
pub(super) struct Picked {
    agent: Option<String>,
    model: Option<String>,
    base_url: Option<String>,
}

/// What the next turn would use, and what else it could.
#[derive(Default, Serialize)]
pub(super) struct Prospect {
    pub(super) model: Option<String>,
    host: Option<String>,
    agent: Option<String>,
    pub(super) problem: Option<Explanation>,
    models: Vec<String>,
    agents: Vec<String>,
}

impl App {
    /// The flags for a turn in `session`, or in a new one. With no model named anywhere, the last one used stands in.
    pub(super) fn flags_for(&self, picked: Picked, session: Option<SessionId>) -> Choice {
        let (Picked { agent, model, base_url }, launch) = (picked, self.flags.clone());
        let flags = match agent.is_some() || model.is_some() {
            true => Choice { agent: agent.or(launch.agent), model, base_url, config: launch.config },
            false => Choice { base_url: base_url.or(launch.base_url), ..launch },
        };
        match self.profile(&flags, session) {
            Err(ConfigError::NoModel) => self.last_used().unwrap_or(flags),
            _ => flags,
        }
    }

    pub(super) fn prospect(&self, picked: Picked, session: Option<SessionId>) -> Prospect {
        let flags = self.flags_for(picked, session);
        let names = flags
            .over(self.remembered(session))
            .map(|(_, config)| (config.model_names(), config.agent_names()));
        let (models, agents) = names.unwrap_or_default();
        let prospect = Prospect { models, agents, ..Prospect::default() };
        match self.profile(&flags, session) {
            Ok(Profile { model, choice, .. }) => Prospect {
                host: Some(model.host().to_owned()),
                model: Some(model.id),
                agent: choice.agent,
                ..prospect
            },
            Err(error) => Prospect { problem: Some(Problem::from(error).into()), ..prospect },
        }
    }

    fn profile(&self, flags: &Choice, session: Option<SessionId>) -> Result<Profile, ConfigError> {
        flags.over(self.remembered(session)).and_then(|(choice, config)| Profile::new(choice, config))
    }

    fn remembered(&self, session: Option<SessionId>) -> Choice {
        Choice::remembered(session.and_then(|id| self.store.host_state(id).ok()?).as_ref())
    }

    fn last_used(&self) -> Option<Choice> {
        let only = Filter { source: Some("raw".to_owned()), ..Filter::default() };
        let sessions = self.store.list(&ListQuery { only, ..ListQuery::default() }).ok()?.sessions;
        let mut choices = sessions.iter().map(|session| self.remembered(Some(session.id)));
        choices.find(|choice| self.profile(choice, None).is_ok())
    }
}
