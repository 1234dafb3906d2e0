//! Aider: a Markdown file in each repository, in which each start of Aider begins a session.
//!
//! A typed line starts with `####` and a notice with `>`, but so may a line of an answer. Typed lines and
//! notices are told from answers by the two spaces at their end.

use std::path::{Path, PathBuf};

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::importer::Importer;
use crate::import::draft::start::SessionStart;
use crate::import::draft::{Draft, parts};
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::source::file;
use crate::import::source::probe::FileProbe;
use crate::model::edit::APPLIED;
use crate::model::id::SessionId;
use crate::model::message::Message;
use crate::model::usage::Usage;
use crate::model::workspace::Workspace;
use crate::sys::folders;
use crate::sys::git;

const NAME: &str = "aider";
const FILE: &str = ".aider.chat.history.md";
const HEADING: &str = "# aider chat started at ";
/// Each of these commands runs a prompt, which Aider then logs again without the command.
const MODES: [&str; 5] = ["/ask ", "/code ", "/architect ", "/context ", "/help "];

pub(super) struct Aider;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Typed,
    Notice,
    Answer,
}

impl Importer for Aider {
    fn name(&self) -> &'static str {
        NAME
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        folders::path_from_env("AIDER_CHAT_HISTORY_FILE").into_iter().chain([home.join(FILE)]).collect()
    }

    /// A history file that Git tracks came with the repository and is somebody else's, so it is left out.
    fn project_files(&self, _home: &Path, projects: &[Workspace]) -> Vec<PathBuf> {
        let file_in = |project: &Workspace| {
            let folder = project.worktree().unwrap_or(project.path());
            let file = Some(folder.join(FILE)).filter(|file| file.is_absolute())?;
            let is_tracked = file.is_file() && git::may_be_tracked(folder, FILE);
            (!is_tracked).then_some(file)
        };
        projects.iter().filter_map(file_in).collect()
    }

    fn owns_path(&self, path: &Path) -> bool {
        file::name_of(path) == FILE
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        file.starts_with(HEADING)
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let file = sink.whole(path)?;
        let file = String::from_utf8_lossy(&file);
        let lines = Vec::from_iter(file.split_inclusive('\n'));
        let workspace = if self.owns_path(path) { file::above(path, 1) } else { Path::new("") };
        let started_at = |line: &str| line.strip_prefix(HEADING)?.trim().parse::<DateTime>().ok();
        for run in lines.chunk_by(|_, next| started_at(next).is_none()) {
            let Some(time) = started_at(run[0]) else { continue };
            let written = run.concat();
            let lines = classified(&Vec::from_iter(written.lines().skip(1)));
            let Some(first) = lines.iter().position(|&(kind, _)| kind == Kind::Typed) else { continue };
            // Two sessions can start in the same second, but hardly with the same command line and prompt.
            let opening = String::from_iter(lines[..=first].iter().map(|(_, line)| line.trim()));
            let id = SessionId::of_source(NAME, &format!("{time} {opening}"));
            sink.session(SessionStart::new(NAME, id, workspace), |draft| {
                // The time is only a guess, because the file may have been written in another time zone.
                draft.guess_time(TimeZone::system().to_timestamp(time).ok());
                read(&lines, id, draft)
            })?;
            sink.keep_record("md", written.as_bytes())?;
        }
        Ok(())
    }
}

fn classified<'a>(lines: &[&'a str]) -> Vec<(Kind, &'a str)> {
    // An editor may have stripped the trailing spaces from the whole file.
    let ending =
        if lines.iter().any(|line| line.starts_with("> ") && line.ends_with("  ")) { "  " } else { "" };
    let mut all = Vec::new();
    let mut notice_until = 0;
    let mut last = Kind::Notice;
    for (at, &line) in lines.iter().enumerate() {
        let after = |mark: &str| {
            line.strip_suffix(ending)?
                .strip_prefix(mark)
                .filter(|rest| rest.is_empty() || rest.starts_with(' '))
        };
        // A notice of several lines has its mark on the first, and its spaces on the last. An answer follows a blank line.
        let may_be_notice = last == Kind::Notice || last == Kind::Typed && !lines[at - 1].is_empty();
        if line.starts_with("> ") && may_be_notice && at >= notice_until {
            let rest = lines[at..].iter().position(|line| line.ends_with(ending));
            notice_until = at + rest.unwrap_or(lines.len()) + 1;
        }
        let (kind, words) = match (after("####"), after(">")) {
            (Some(typed), _) => (Kind::Typed, typed.get(1..).unwrap_or_default()),
            (_, Some(notice)) => (Kind::Notice, notice.trim()),
            _ if at < notice_until => (Kind::Notice, ""),
            _ => (Kind::Answer, line),
        };
        if !line.is_empty() {
            last = kind;
        }
        all.push((kind, words));
    }
    all
}

fn read(lines: &[(Kind, &str)], id: SessionId, draft: &mut Draft) -> SourceResult {
    let sections = Vec::from_iter(lines.chunk_by(|a, b| a.0 == b.0));
    for (at, section) in sections.iter().enumerate() {
        let words = Vec::from_iter(section.iter().map(|(_, line)| *line)).join("\n");
        match (section[0].0, words.trim()) {
            (Kind::Typed, "<blank>" | "/exit" | "/quit") => {}
            (Kind::Typed, "/clear" | "/reset") => draft.summarise("The chat history was cleared.", [])?,
            (Kind::Typed, typed) if MODES.iter().any(|mode| typed.starts_with(mode)) => {}
            (Kind::Typed, typed) if typed.starts_with('!') => draft.notice(typed)?,
            (Kind::Typed, typed) => draft.add_message(parts::typed(typed))?,
            (Kind::Answer, answer) => {
                let is_after = |section: &&&[(Kind, &str)]| {
                    section[0].0 == Kind::Notice || section.iter().all(|(_, line)| line.is_empty())
                };
                let notices =
                    sections[at + 1..].iter().take_while(is_after).flat_map(|section| section.iter());
                let applied =
                    Vec::from_iter(notices.map(|(_, line)| *line).filter(|line| line.starts_with(APPLIED)));
                draft.push(Message {
                    note: parts::non_empty(&applied.join("; ")),
                    ..Message::assistant(answer)
                })?;
            }
            (Kind::Notice, _) => {
                for (number, (_, notice)) in section.iter().enumerate() {
                    if let Some(model) =
                        ["Model: ", "Main model: "].iter().find_map(|label| notice.strip_prefix(label))
                    {
                        let model = model.split(' ').next().unwrap_or_default();
                        let (provider, model) = model.split_once('/').unwrap_or(("", model));
                        draft.set_model(provider, model);
                    } else if let Some(counts) = notice.strip_prefix("Tokens: ") {
                        let cost = section
                            .get(number + 1)
                            .map(|(_, next)| *next)
                            .filter(|next| next.starts_with("Cost: "));
                        draft.record_request(
                            &[&id.to_string(), &format!("{at} {number}")],
                            usage(counts, cost.unwrap_or(counts)),
                        );
                    }
                }
            }
        }
    }
    Ok(())
}

/// From `2.4k sent, 1k cache hit, 25 received.` and `Cost: $0.01 message, $0.02 session.`
fn usage(counts: &str, cost: &str) -> Usage {
    let tokens = |label: &str| {
        let count = counts.split_once(label)?.0.split_whitespace().next_back()?;
        let (digits, scale) = count.strip_suffix('k').map_or((count, 1.0), |digits| (digits, 1000.0));
        Some((digits.parse::<f64>().ok()? * scale).round() as u64)
    };
    let cost = cost.split_once("Cost: $").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
    Usage {
        cache_write_tokens: tokens(" cache write"),
        ..Usage::new(tokens(" sent"), tokens(" received"), tokens(" cache hit"))
    }
    .with_cost(cost)
}
