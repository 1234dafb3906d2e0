//! Where a message came from.

use serde::{Deserialize, Serialize};

use super::message::Role;

/// The program, model and Git branch behind a message. `None` is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Provenance {
    /// The program that ran the conversation, such as `raw` or `claude-code`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// Who served the model, such as `anthropic`. Only a model's own messages have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// The model that wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The Git branch that was checked out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

impl Provenance {
    /// The provenance of an agent's messages, with nothing else known.
    pub fn of_agent(agent: impl Into<String>) -> Self {
        Self { agent: Some(agent.into()), ..Self::default() }
    }

    /// The part of this provenance that applies to `role`. Only a model's own messages have a provider and a
    /// model.
    pub(crate) fn for_role(&self, role: Role) -> Self {
        if role.is_from_model() {
            return self.clone();
        }
        Self { agent: self.agent.clone(), branch: self.branch.clone(), ..Self::default() }
    }

    pub(crate) fn is_unknown(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.agent, &mut self.provider, &mut self.model, &mut self.branch].into_iter().flatten()
    }
}
