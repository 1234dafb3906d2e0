//! The slash commands.

use std::io::Write;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Chat, Next, Work};
use crate::catch_up::{CatchUp, Purpose};
use crate::config::Config;
use crate::export::{Format, Part, brief};
use crate::front::problem::Problem;
use crate::front::terminal::browse::{PickerMode, Resumed, Resumption};
use crate::front::terminal::cards::Card;
use crate::front::terminal::sharing::{announce, warn_of_secrets};
use crate::front::terminal::transcript::Transcript;
use crate::front::terminal::tree::ONLY_THE_CONVERSATION;
use crate::front::terminal::{browse, exports, folder, labels, terminal_mode};
use crate::front::typed;
use crate::front::{handoff, resume};
use crate::model::id::SessionId;
use crate::model::message::Role;
use crate::store::{HistoryQuery, Item, Store};
use crate::sys::printable::printable;

pub(super) const COMMANDS: [(&str, &str); 17] = [
    ("/new", "Start a new session (also Ctrl+R)"),
    ("/clear", "The same as /new"),
    ("/resume [ID]", "Continue another session of this directory"),
    ("/sessions", "Browse, read and delete the sessions of every directory"),
    ("/search [WORDS]", "Search every session's content as you type"),
    ("/tree", "Go back to an earlier turn, and branch there"),
    ("/model [NAME]", "Use another model from the next turn, or list them"),
    ("/agent [NAME]", "Use another agent from the next turn, or list them"),
    ("/title TEXT", "Name this session"),
    ("/pin", "Keep this session from expiring, or let it again"),
    ("/export [PATH]", "Write this session as .html, .md or .json"),
    ("/handoff AGENT", "Hand this session to another agent, or print a brief"),
    ("/compact", "Replace the older turns with a summary"),
    ("/info", "Show this session's id, tree and usage"),
    ("/copy", "Copy the last answer"),
    ("/help", "Show this list"),
    ("/exit", "Leave (also Ctrl+D)"),
];
const KEYS: [(&str, &str); 4] = [
    ("!CMD", "Run a command, and let the model see its output"),
    ("Alt+Enter", "Start a new line in the prompt"),
    ("Ctrl+O", "Expand what the last tools returned"),
    ("Ctrl+C", "Stop the turn, or clear the line"),
];
/// How far back the last answer or the last tool results are looked for.
const RECENT_ITEMS: usize = 200;
const MAX_COPIED_CHARS: usize = 70_000;

impl Chat {
    pub(super) fn command(&mut self, name: &str, argument: &str) -> Result<Next, Problem> {
        if !self.saves() && matches!(name, "resume" | "title" | "pin" | "export" | "handoff") {
            return Err(Problem::runtime(format!(
                "/{name} is off: it needs a saved session, and this chat runs with --no-save"
            )));
        }
        match name {
            "exit" | "quit" => return Ok(Next::Exit),
            "new" | "clear" => self.start_afresh()?,
            "resume" => self.resume(argument)?,
            "sessions" | "search" => {
                let here = self.workspace();
                let in_use = self.session.id();
                let chosen = match name {
                    "search" => browse::search(&self.store, self.screen, &here, in_use, argument)?,
                    _ => browse::manage(&self.store, self.screen, &here, Some(in_use))?
                        .and_then(Resumption::here),
                };
                match chosen {
                    Some(_) if !self.saves() => {
                        self.screen.warn("resuming is off, as this chat runs with --no-save")
                    }
                    chosen => self.resume_chosen(chosen),
                }
            }
            "tree" => self.go_back()?,
            "model" => self.choose_model(argument)?,
            "agent" => self.choose_agent(argument)?,
            "title" if argument.is_empty() => return Err(Problem::usage("/title needs the new title")),
            "title" => {
                self.session.set_title(argument)?;
                self.screen.status(format!("Named {argument:?}."));
            }
            "pin" => self.toggle_pin()?,
            "export" => self.export(argument)?,
            "handoff" => self.hand_over(argument)?,
            "compact" => {
                self.work(Work::Compact)?;
            }
            "info" => self.info()?,
            "copy" => self.copy()?,
            "help" => COMMANDS
                .iter()
                .chain(&KEYS)
                .try_for_each(|(name, effect)| self.screen.print(format!("  {name:<17}{effect}")))?,
            _ => {
                return Err(Problem::usage(format!("there is no command /{name}"))
                    .hint("/help lists them; start with a space to send it as a prompt"));
            }
        }
        Ok(if matches!(name, "resume" | "sessions" | "search") { Next::ReloadHistory } else { Next::Prompt })
    }

    /// Prints in full what the latest tool calls retrieved. Nothing is run again.
    pub(super) fn expand(&self) -> Result<(), Problem> {
        let items = self.recent()?;
        let store = &self.reader();
        let turn = items
            .split(|item| item.message.is_prompt())
            .rfind(|turn| turn.iter().any(|item| item.message.role.is_result()));
        self.screen.print("")?;
        let Some(turn) = turn else {
            self.screen.status("No tool has returned anything lately.");
            return Ok(());
        };
        let mut out = self.screen.writer();
        let mut verbose = self.screen;
        verbose.ui.density = crate::config::Density::Verbose;
        for item in turn.iter().filter(|item| item.message.role.is_result()) {
            match Card::of(store, &item.message) {
                Some(card) => writeln!(out, "{}\n", printable(&card.details()))?,
                None => Transcript {
                    screen: verbose,
                    store,
                    session: self.session.id(),
                    full: false,
                    is_delegated: false,
                }
                .print(&mut out, item)?,
            }
        }
        Ok(out.flush()?)
    }

    fn start_afresh(&mut self) -> Result<(), Problem> {
        let store = if self.saves() { self.store.clone() } else { Store::in_memory()? };
        // The new session goes on with this one's agent and model.
        let mut session = store.create(self.workspace())?;
        if let Some(choice) = self.session.host_state() {
            session.set_host_state(choice.clone())?;
        }
        let flags = self.flags.clone();
        self.switch_to(session)?;
        self.flags = flags;
        self.screen.status("New session.");
        Ok(())
    }

    fn resume(&mut self, typed: &str) -> Result<(), Problem> {
        if typed.is_empty() {
            let chosen = browse::pick(
                &self.store,
                self.screen,
                &self.workspace(),
                PickerMode::Chat(self.session.id()),
            )?;
            self.resume_chosen(chosen.and_then(Resumption::here));
            return Ok(());
        }
        let mut current = CatchUp::new(&self.store);
        let session = self.store.session(current.resolve(typed, &self.workspace())?)?;
        let session = folder::ensure_workspace(session, &self.workspace(), &self.store, self.screen)?;
        if session.workspace.path() != self.workspace().path() {
            let refusal =
                Problem::runtime(format!("that session belongs to {}", session.workspace.path().display()));
            return Err(refusal.hint(format!("leave this chat, and run: raw --resume {}", session.short_id)));
        }
        if session.id == self.session.id() {
            self.show_recent()
        } else {
            self.screen.print_warnings(current.session(session.id, Purpose::Continue));
            self.switch_to(self.store.resume(session.id)?)
        }
    }

    fn resume_chosen(&mut self, chosen: Option<Resumed>) {
        let Some(resumed) = chosen else { return };
        let session = resumed.warn_and_take(self.screen);
        if let Err(problem) = self.switch_to(session) {
            self.screen.problem(&problem);
        }
    }

    fn go_back(&mut self) -> Result<(), Problem> {
        let tree = self.session.store().tree(self.saved_id()?)?;
        if let Some(node) = browse::choose_node(self.screen, &tree)? {
            self.session.checkout(node)?;
            self.show_recent()?;
            self.screen.status(format!("The next turn follows {node}. {ONLY_THE_CONVERSATION}"));
        }
        Ok(())
    }

    fn toggle_pin(&self) -> Result<(), Problem> {
        let session = self.store.session(self.saved_id()?)?;
        let is_safe = !session.pinned || !self.store.is_past_retention(&session)?;
        if self.screen.confirm("Unpin it? It would expire when you leave, and be deleted.", is_safe)? {
            self.store.set_pinned(session.id, !session.pinned)?;
        }
        self.screen
            .status(format!("This session: {}.", labels::expiry_phrase(&self.store.session(session.id)?)));
        Ok(())
    }

    fn export(&self, path: &str) -> Result<(), Problem> {
        let session = self.store.session(self.saved_id()?)?;
        let format = exports::format_named_by(Path::new(path))?.unwrap_or(Format::Html);
        let path = if path.is_empty() {
            exports::default_path(&self.store, session.id, format, &Part::default())?
        } else {
            typed::path(&session.workspace, path)
        };
        exports::write_file(&self.store, session.id, format, &Part::default(), &path, false)
            .map_err(|problem| problem.hint("choose another path"))?;
        self.screen.status(format!("Wrote {}.", path.display()));
        warn_of_secrets(&self.screen, &self.store, &session);
        Ok(())
    }

    fn hand_over(&mut self, name: &str) -> Result<(), Problem> {
        let target = handoff::target_named(name)?;
        let session = self.store.session(self.saved_id()?)?;
        crate::handoff::check_not_excluded(&self.store, &session)?;
        warn_of_secrets(&self.screen, &self.store, &session);
        let Some(target) = target else {
            return self.screen.print(brief::brief(&self.store, &session, None, brief::DEFAULT_TOKENS)?);
        };
        let handed = crate::handoff::hand_over(&self.store, &session, None, &target, None)?;
        announce(&self.screen, &handed);
        let here = std::env::current_dir().ok();
        self.screen.print(printable(&resume::command_line(&handed.resumable, &session, here.as_deref())))?;
        // The other agent's turns cannot be merged while this chat holds the session's claim, so the chat
        // leaves it.
        self.screen.status(format!("To come back with its turns: /resume {}", session.short_id));
        self.start_afresh()
    }

    fn info(&self) -> Result<(), Problem> {
        let store = self.reader();
        let id = self.saved_id()?;
        let session = store.session(id)?;
        let tree = store.tree(id)?;
        let total =
            if self.saves() { Some(store.family_usage(id, &Config::global()?.prices)?) } else { None };
        let cost = total
            .as_ref()
            .filter(|total| total.cost_usd().is_some())
            .map(|total| format!(", {}", total.cost_label()));
        let at_least =
            if total.as_ref().is_some_and(|total| total.unknown_requests > 0) { "at least " } else { "" };
        let usage = total.map_or(self.usage, |total| total.usage);
        let tokens =
            labels::tokens(usage).map_or("none counted".to_owned(), |tokens| format!("{at_least}{tokens}"));
        self.screen.facts(&[
            (
                "Session",
                if self.saves() {
                    format!("{id}, {}", labels::expiry_phrase(&session))
                } else {
                    "not saved".to_owned()
                },
            ),
            ("Title", session.title),
            ("Directory", session.workspace.path().display().to_string()),
            (
                "Tree",
                format!("active leaf {}, {}", tree.active_leaf, crate::front::terminal::tree::counts(&tree)),
            ),
            ("Usage", tokens + &cost.unwrap_or_default()),
        ])
    }

    /// Copies the last answer through the terminal (OSC 52), which also works over SSH.
    fn copy(&self) -> Result<(), Problem> {
        let items = self.recent()?;
        let answer =
            items.iter().rfind(|item| matches!(item.message.role, Role::Assistant | Role::AssistantAborted));
        let answer =
            &answer.ok_or_else(|| Problem::runtime("there is no answer to copy yet"))?.message.content;
        if !terminal_mode::is_interactive() || answer.chars() > MAX_COPIED_CHARS as u64 {
            return Err(Problem::runtime(
                "copying needs a terminal, and an answer of 70,000 characters at most",
            )
            .hint("use /export"));
        }
        let text = printable(&self.session.store().text(answer)?);
        write!(std::io::stdout(), "\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text))
            .and_then(|()| std::io::stdout().flush())?;
        self.screen.status("Sent the last answer to the terminal's clipboard.");
        Ok(())
    }

    fn recent(&self) -> Result<Vec<Item>, Problem> {
        let query = HistoryQuery { limit: RECENT_ITEMS, ..HistoryQuery::default() };
        Ok(if self.session.is_saved() {
            self.reader().history(self.session.id(), &query)?.items
        } else {
            Vec::new()
        })
    }

    fn saved_id(&self) -> Result<SessionId, Problem> {
        if !self.session.is_saved() {
            return Err(Problem::runtime("this session has no message yet"));
        }
        Ok(self.session.id())
    }
}
