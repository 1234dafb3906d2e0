//! The chat. It keeps the terminal's own scrollback, and reads a prompt per line when there is no terminal.

mod choice;
mod commands;
mod input;

use std::cell::RefCell;
use std::collections::HashSet;
use std::io::Write;

use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use self::input::{Input, Typed};
use super::live::Live;
use super::screen::Screen;
use super::transcript::Transcript;
use super::{summary, terminal_mode};
use crate::agent::{self, Agent, Failure, Processes, Work, provider};
use crate::config::Choice;
use crate::front::problem::Problem;
use crate::model::message::Message;
use crate::model::turn::Outcome;
use crate::model::usage::Usage;
use crate::model::workspace::Workspace;
use crate::store::{SessionWriter, Store};
use crate::sys::{human, runtime};

pub(crate) struct Chat {
    /// The store on disk. Under `--no-save`, the session itself is in another store.
    store: Store,
    screen: Screen,
    /// The flags that the chat was started with. They do not override the saved choice of a session that is
    /// resumed later.
    launch_flags: Choice,
    /// The launch flags with any `/model` and `/agent` applied.
    flags: Choice,
    session: SessionWriter,
    processes: Processes,
    /// The tools that the person has allowed for the rest of this session.
    allowed: RefCell<HashSet<String>>,
    context_tokens: Option<u64>,
    usage: Usage,
    runtime: Runtime,
}

/// What the loop does after a line.
#[derive(PartialEq)]
enum Next {
    Prompt,
    /// Rebuild the prompt history, because sessions may have been deleted.
    ReloadHistory,
    Exit,
}

impl Chat {
    pub(crate) fn new(
        store: Store,
        screen: Screen,
        flags: Choice,
        session: SessionWriter,
    ) -> Result<Self, Problem> {
        Ok(Self {
            store,
            screen,
            launch_flags: flags.clone(),
            flags,
            session,
            processes: Processes::default(),
            allowed: RefCell::default(),
            context_tokens: None,
            usage: Usage::default(),
            runtime: runtime::new().map_err(Problem::starting)?,
        })
    }

    /// Chats until the person leaves. With no terminal, it ends with the status of the last line that failed.
    pub(crate) fn run(mut self, first: Option<String>) -> Result<(), Problem> {
        terminal_mode::install();
        let mut input = Input::new(&self.store, self.screen);
        let mut first = first;
        let mut status = 0;
        if terminal_mode::is_interactive() {
            self.greet()?;
        }
        loop {
            let typed = match first.take() {
                Some(text) => Typed::Prompt(text),
                None => input.read(&self.status_line())?,
            };
            let result = match typed {
                Typed::Line(line) => self.take_line(line.trim_end()),
                Typed::Prompt(text) if text.trim().is_empty() => Ok(Next::Prompt),
                Typed::Prompt(text) => {
                    self.work(Work::Prompt(Message::user(text.trim_end()))).map(|()| Next::Prompt)
                }
                Typed::NewSession => self.command("new", ""),
                Typed::Expand => self.expand().map(|()| Next::Prompt),
                Typed::End => Ok(Next::Exit),
            };
            match result {
                Ok(Next::Exit) => break,
                Ok(Next::ReloadHistory) => input = Input::new(&self.store, self.screen),
                Ok(Next::Prompt) => {}
                // Standard output has closed.
                Err(problem) if problem.status == 0 => return Ok(()),
                Err(problem) => {
                    self.screen.problem(&problem);
                    status = problem.status;
                }
            }
        }
        summary::footer(self.screen, &self.session, self.usage)?;
        if status == 0 || terminal_mode::is_interactive() { Ok(()) } else { Err(Problem::silent(status)) }
    }

    fn take_line(&mut self, line: &str) -> Result<Next, Problem> {
        let (first_word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        match (first_word.strip_prefix('/'), line.strip_prefix('!')) {
            _ if line.trim().is_empty() => {}
            // A word with a second slash is a path, so the line is a prompt and not a command.
            (Some(name), _) if !name.contains('/') => return self.command(name, rest.trim()),
            (_, Some(command)) => self.work(Work::Shell(command.trim().to_owned()))?,
            _ => self.work(Work::Prompt(Message::user(line)))?,
        }
        Ok(Next::Prompt)
    }

    fn work(&mut self, work: Work) -> Result<(), Problem> {
        let cancel = &CancellationToken::new();
        let is_shell = matches!(work, Work::Shell(_));
        let live = Live::new(self.screen, true, cancel).in_chat(&self.allowed);
        let turn = work.run(&self.flags, &self.store, &mut self.session, &mut self.processes, &live, cancel);
        let saving = terminal_mode::hold_exit();
        let mut report = self.runtime.block_on(runtime::cancel_on_signal(cancel, turn))??;
        drop(saving);
        self.session.set_wait_policy(self.store.wait_policy());
        live.finish()?;

        self.usage += report.usage;
        self.context_tokens = report.context_tokens.or(self.context_tokens);
        match (report.outcome, report.exit_status) {
            (Outcome::Cancelled, _) if !is_shell => self.screen.status("cancelled"),
            (Outcome::Error | Outcome::MaxSteps, _) => report.problem()?,
            _ => {}
        }
        Ok(())
    }

    fn greet(&mut self) -> Result<(), Problem> {
        self.show_recent()?;
        self.screen.status("/help for commands · !CMD for the shell · Ctrl+C stops a turn · Ctrl+D leaves");
        if let Err(problem) =
            agent::choose(&self.flags, &self.session).map_err(Failure::from).and_then(Agent::profile)
        {
            let Problem { message, hint, .. } = problem.into();
            self.screen.warn(format!("{message}, so only commands work for now"));
            self.screen.status(hint.unwrap_or_default());
        }
        Ok(())
    }

    /// The store handle to display the session's history with. It masks secrets.
    fn reader(&self) -> Store {
        if self.saves() { self.store.clone() } else { self.session.store().with_secrets_masked() }
    }

    /// Prints the last 20 items, and takes the size of the context from them.
    fn show_recent(&mut self) -> Result<(), Problem> {
        self.context_tokens = None;
        if !self.session.is_saved() {
            return Ok(());
        }
        let store = &self.reader();
        let mut out = self.screen.writer();
        store.update_masks();
        let mut items = self.session.recent()?.items;
        for item in &mut items {
            store.mask_details(&mut item.message);
        }
        let transcript = Transcript {
            screen: self.screen,
            store,
            session: self.session.id(),
            full: false,
            is_delegated: false,
        };
        items.iter().try_for_each(|item| transcript.print(&mut out, item))?;
        self.context_tokens = items.last().and_then(|item| provider::counted_tokens(&item.message));
        Ok(out.flush()?)
    }

    /// `code · qwen3 · context 4,100 of 32,768 · not saved`
    fn status_line(&self) -> String {
        let profile =
            agent::choose(&self.flags, &self.session).ok().and_then(|chosen| Agent::profile(chosen).ok());
        let window = profile.as_ref().and_then(|profile| profile.model.context_window_tokens);
        let context = self.context_tokens.map(|used| match window {
            Some(window) => {
                format!("context {}% of {}", used.saturating_mul(100) / window, human::grouped(window))
            }
            None => format!("context {}", human::count(used, "token")),
        });
        let mut parts = Vec::new();
        match profile {
            Some(profile) => {
                parts.extend(profile.choice.agent);
                parts.push(profile.model.id);
            }
            None => parts.push("no model".to_owned()),
        }
        parts.extend(context);
        let jobs = self.processes.jobs.running();
        if jobs > 0 {
            parts.push(human::count(jobs, "job"));
        }
        if !self.saves() {
            parts.push("not saved".to_owned());
        }
        parts.join(" · ")
    }

    fn saves(&self) -> bool {
        self.session.store().folder().is_some()
    }

    fn workspace(&self) -> Workspace {
        self.session.workspace().clone()
    }

    /// Leaves this session, ending its background jobs, for another.
    fn switch_to(&mut self, session: SessionWriter) -> Result<(), Problem> {
        self.runtime.block_on(self.processes.close());
        // A session that has its own agent must keep that agent's rules.
        if session.host_state().is_some() {
            self.flags = self.launch_flags.as_defaults_for(&Choice::remembered(session.host_state()));
        }
        self.session = session;
        self.processes = Processes::default();
        self.allowed = RefCell::default();
        self.show_recent()
    }
}

impl Drop for Chat {
    fn drop(&mut self) {
        self.runtime.block_on(self.processes.close());
    }
}
