//! `/model` and `/agent`

use super::Chat;
use crate::agent::{self, Agent};
use crate::config::Choice;
use crate::front::problem::Problem;

impl Chat {
    pub(super) fn choose_model(&mut self, name: &str) -> Result<(), Problem> {
        if name.is_empty() {
            let (_, config) = agent::choose(&self.flags, &self.session)?;
            let names = config
                .model_names()
                .into_iter()
                .chain(["openai/, anthropic/, openrouter/ or ollama/ and a name".into()]);
            self.list_choices("model", names);
            return Ok(());
        }
        self.choose(self.flags.with_model(name, Choice::remembered(self.session.host_state()))?)
    }

    pub(super) fn choose_agent(&mut self, name: &str) -> Result<(), Problem> {
        if name.is_empty() {
            let (_, config) = agent::choose(&self.flags, &self.session)?;
            self.list_choices("agent", config.agent_names());
            return Ok(());
        }
        self.choose(self.flags.with_agent(name))
    }

    /// Saves a new agent or model in the session. A choice that cannot be used is refused now, and changes
    /// nothing.
    fn choose(&mut self, flags: Choice) -> Result<(), Problem> {
        let profile = Agent::profile(agent::choose(&flags, &self.session)?)?;
        self.session.set_host_state(serde_json::json!(profile.choice))?;
        let agent = profile.choice.agent.map(|agent| format!(", as {agent}")).unwrap_or_default();
        self.screen.status(format!(
            "The next turn goes to {} at {}{agent}.",
            profile.model.id,
            profile.model.host()
        ));
        self.flags = flags;
        Ok(())
    }

    fn list_choices(&self, kind: &str, names: impl IntoIterator<Item = String>) {
        let lines: String = names.into_iter().map(|name| format!("\n  {name}")).collect();
        self.screen.status(match lines.as_str() {
            "" => format!("The config has no {kind}s; `raw config init` writes one."),
            lines => format!("/{kind} takes one of:{lines}"),
        });
    }
}
