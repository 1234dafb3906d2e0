//! `/model` and `/agent`

use super::Chat;
use crate::agent::config::Choice;
use crate::agent::{self, Agent};
use crate::front::problem::Problem;

impl Chat {
    pub(super) fn choose_model(&mut self, name: &str) -> Result<(), Problem> {
        let (now, config) = agent::choose(&self.flags, &self.session)?;
        if name.is_empty() {
            let names = config
                .model_names()
                .into_iter()
                .chain(["openai/, anthropic/, openrouter/ or ollama/ and a name".into()]);
            self.list_choices("model", names);
            return Ok(());
        }
        // A server that was named for one of a service's models must not be swapped for the service itself.
        let service = |model: &str| model.split_once('/').map(|(service, _)| service.to_owned());
        let is_same = service(name).is_some() && service(name) == config.model_name(&now).and_then(service);
        let base_url = now.base_url.filter(|_| is_same);
        self.choose(Choice { model: Some(name.to_owned()), base_url, ..self.flags.clone() })
    }

    pub(super) fn choose_agent(&mut self, name: &str) -> Result<(), Problem> {
        if name.is_empty() {
            self.list_choices("agent", agent::choose(&self.flags, &self.session)?.1.agent_names());
            return Ok(());
        }
        self.choose(Choice {
            agent: Some(name.to_owned()),
            model: None,
            base_url: None,
            ..self.flags.clone()
        })
    }

    /// One that cannot be used is refused now, and changes nothing.
    fn choose(&mut self, flags: Choice) -> Result<(), Problem> {
        let profile = Agent::profile(agent::choose(&flags, &self.session)?)?;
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
