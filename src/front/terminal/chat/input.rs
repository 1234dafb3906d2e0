//! Where the chat's lines come from: a line editor, or standard input as it is.

use std::borrow::Cow;
use std::io::{self, BufRead};

use reedline::{
    ColumnarMenu, DefaultCompleter, EditCommand, Emacs, FileBackedHistory, History, HistoryItem, KeyCode,
    KeyModifiers, MenuBuilder, Prompt, PromptEditMode, PromptHistorySearch, Reedline, ReedlineEvent,
    ReedlineMenu, Signal, SimpleMatchHighlighter,
};

use super::commands::COMMANDS;
use crate::front::terminal::screen::{DIM, PERSON, Screen};
use crate::front::terminal::terminal_mode;
use crate::store::Store;
use crate::sys::decode;
use crate::sys::printable::{printable, printable_line};

const HISTORY_PROMPTS: usize = 200;
const NEW_SESSION: &str = "new";
const EXPAND: &str = "expand";
const MENU: &str = "commands";

pub(super) struct Input {
    editor: Option<Box<Reedline>>,
    screen: Screen,
}

pub(super) enum Typed {
    /// A prompt or a command.
    Line(String),
    /// Text that is never a command, however it starts.
    Prompt(String),
    NewSession,
    Expand,
    End,
}

/// The status line, if any, above the mark that the person types after.
struct Status {
    line: String,
    screen: Screen,
}

impl Input {
    pub(super) fn new(store: &Store, screen: Screen) -> Self {
        Self { editor: terminal_mode::is_interactive().then(|| Box::new(editor(store, screen))), screen }
    }

    pub(super) fn read(&mut self, status: &str) -> io::Result<Typed> {
        let line = format!("\n{}\n", self.screen.out.with(DIM, printable_line(status)));
        let prompt = Status { line, screen: self.screen };
        while let Some(editor) = &mut self.editor {
            match editor.read_line(&prompt) {
                Ok(Signal::Success(text)) if text.trim_end().contains('\n') => {
                    return Ok(Typed::Prompt(text));
                }
                Ok(Signal::Success(line)) => return Ok(Typed::Line(line)),
                Ok(Signal::HostCommand(command)) if command == NEW_SESSION => {
                    self.screen.aside(String::new());
                    return Ok(Typed::NewSession);
                }
                Ok(Signal::HostCommand(_)) => return Ok(Typed::Expand),
                Ok(Signal::CtrlD) => return Ok(Typed::End),
                Ok(Signal::CtrlC(line)) if line.is_empty() => self.screen.status("Ctrl+D or /exit leaves."),
                Ok(_) => {}
                Err(error) => {
                    self.editor = None;
                    self.screen.warn(format!(
                        "this terminal cannot edit lines ({error}), so they are read as typed"
                    ));
                }
            }
        }
        let mut line = Vec::new();
        Ok(match io::stdin().lock().read_until(b'\n', &mut line)? {
            0 => Typed::End,
            _ => Typed::Line(decode::lossy(&line).into_owned()),
        })
    }
}

fn editor(store: &Store, screen: Screen) -> Reedline {
    // The prompt history has no file. It is rebuilt from the sessions, so deleting a session also deletes its
    // prompts.
    let mut history = FileBackedHistory::default();
    for prompt in store.recent_prompts(HISTORY_PROMPTS).unwrap_or_default() {
        let _ = history.save(HistoryItem::from_command_line(printable(&prompt)));
    }

    let mut keys = reedline::default_emacs_keybindings();
    for (key, command) in [('r', NEW_SESSION), ('o', EXPAND)] {
        keys.add_binding(
            KeyModifiers::CONTROL,
            KeyCode::Char(key),
            ReedlineEvent::ExecuteHostCommand(command.into()),
        );
    }
    keys.add_binding(
        KeyModifiers::ALT,
        KeyCode::Enter,
        ReedlineEvent::Edit(vec![EditCommand::InsertNewline]),
    );
    let complete = vec![ReedlineEvent::Menu(MENU.into()), ReedlineEvent::MenuNext];
    keys.add_binding(KeyModifiers::NONE, KeyCode::Tab, ReedlineEvent::UntilFound(complete));
    let mut completer = DefaultCompleter::with_inclusions(&['/']);
    completer
        .insert(COMMANDS.iter().filter_map(|(usage, _)| usage.split(' ').next()).map(String::from).collect());

    Reedline::create()
        .with_history(Box::new(history))
        .with_edit_mode(Box::new(Emacs::new(keys)))
        .with_completer(Box::new(completer))
        .with_menu(ReedlineMenu::EngineCompleter(Box::new(
            ColumnarMenu::default().with_name(MENU).with_marker(""),
        )))
        .with_quick_completions(true)
        .with_highlighter(Box::new(SimpleMatchHighlighter::default()))
        .with_transient_prompt(Box::new(Status { line: "\n".to_owned(), screen }))
        .with_ansi_colors(screen.out.colored)
        .use_bracketed_paste(true)
}

impl Prompt for Status {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        // The editor paints the prompt in a colour of its own, which is reset here.
        let reset = if self.screen.out.colored { anstyle::Reset.to_string() } else { String::new() };
        format!("{reset}{}{}", self.line, self.screen.out.with(PERSON, "› ")).into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_indicator(&self, _: PromptEditMode) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_multiline_indicator(&self) -> Cow<'_, str> {
        "  ".into()
    }

    fn render_prompt_history_search_indicator(&self, _: PromptHistorySearch) -> Cow<'_, str> {
        "".into()
    }
}
