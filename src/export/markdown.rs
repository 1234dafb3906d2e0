//! The Markdown export. Stored text cannot add HTML, fetch an image or swallow what follows it.

use std::io::{self, Write};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::runs::{self, Step};
use super::{Part, each_piece, is_safe_link, parseable};
use crate::model::content::Content;
use crate::model::message::Image;
use crate::model::notice;
use crate::store::{Item, Session, Store};
use crate::sys::human;
use crate::sys::printable::printable_line;
use crate::transcript::{Drawing, Entry, Kind, folded};

pub(super) fn write(store: &Store, session: &Session, part: &Part, out: &mut impl Write) -> io::Result<()> {
    let place = literal(session.workspace.label());
    writeln!(
        out,
        "# {}\n\n{} · {place} · {}",
        literal(&session.title),
        session.id,
        human::local_time(session.created_at)
    )?;
    let mut depth = 0;
    runs::walk(store, session.id, part, &mut |step| match step {
        Step::Item(item) => write_item(store, item, depth > 0, out),
        Step::RunBegins(run) => {
            depth += 1;
            writeln!(out, "\n### sub-agent: {}", literal(&run.title))
        }
        Step::RunEnds => {
            depth -= 1;
            writeln!(out, "\n*(end of the sub-agent's run)*")
        }
    })
}

fn write_item(store: &Store, item: &Item, is_delegated: bool, out: &mut impl Write) -> io::Result<()> {
    let message = &item.message;
    let entry = Entry::of(&item.message);
    let level = match entry.kind {
        _ if is_delegated => "####",
        Kind::Prompt | Kind::Command | Kind::Summary => "##",
        _ => "###",
    };
    writeln!(out, "\n{level} {}\n", literal(entry.speaker_in(is_delegated)))?;
    for thought in entry.thoughts().filter_map(|reasoning| parseable(store, &reasoning.text)) {
        // It is checked as a quotation, because a tab is worth less indentation there.
        let quoted = String::from_iter(thought.lines().map(|line| format!("> {line}\n")));
        writeln!(out, "{}\n", sanitized(&quoted).trim_end())?;
    }
    body(store, entry, out)?;
    let describe = |image: &Image| format!("image: {}, {}", image.media_type, human::bytes(image.data.len()));
    let mut remarks = Vec::from_iter(message.images.iter().map(describe));
    remarks.extend(message.note.clone());
    if item.interrupted {
        remarks.push("interrupted".to_owned());
    }
    remarks.iter().try_for_each(|remark| writeln!(out, "\n*({})*", literal(remark)))
}

fn body(store: &Store, Entry { kind, message }: Entry, out: &mut impl Write) -> io::Result<()> {
    let text = if kind.is_result() { None } else { parseable(store, &message.content) };
    match text {
        Some(text) if kind.is_prose() => writeln!(out, "{}", sanitized(&text).trim_end()),
        Some(text) if kind == Kind::Prompt && is_plain(&text) => writeln!(out, "{}", text.trim_end()),
        Some(_) if kind == Kind::Prompt => fenced(store, &message.content, "", out),
        Some(arguments) if kind.is_call() => {
            let drawing = Drawing::of(message.tool().unwrap_or_default(), &arguments);
            fenced(store, &drawing.text().into(), drawing.language, out)
        }
        Some(text) => match folded(&text) {
            Some(line) => writeln!(out, "*({})*", literal(line)),
            None => fenced(store, &notice::unwrapped(&text).trim().into(), "", out),
        },
        None => fenced(store, &message.content, "", out),
    }
}

/// Whether Markdown would show `text` just as it is.
fn is_plain(text: &str) -> bool {
    let shown =
        Parser::new_ext(text, Options::all() - Options::ENABLE_SMART_PUNCTUATION).map(|event| match event {
            Event::Text(text) => Some(text.into_string()),
            Event::Start(Tag::Paragraph) => Some(String::new()),
            Event::End(TagEnd::Paragraph) => Some("\n\n".to_owned()),
            _ => None,
        });
    shown.collect::<Option<String>>().is_some_and(|shown| shown.trim_end() == text.trim_end())
}

fn fenced(store: &Store, content: &Content, language: &str, out: &mut impl Write) -> io::Result<()> {
    let mut longest = 2;
    let mut run = 0;
    each_piece(store, content, |piece| {
        for byte in piece.bytes() {
            run = if byte == b'`' { run + 1 } else { 0 };
            longest = longest.max(run);
        }
        Ok(())
    })?;
    let fence = "`".repeat(longest + 1);
    let mut ends_line = true;
    writeln!(out, "{fence}{language}")?;
    each_piece(store, content, |piece| {
        ends_line = piece.ends_with('\n');
        out.write_all(piece.as_bytes())
    })?;
    writeln!(out, "{}{fence}", if ends_line { "" } else { "\n" })
}

/// Puts `text` on one line, and escapes every character that Markdown would interpret.
pub(super) fn literal(text: impl ToString) -> String {
    let mut escaped = String::new();
    for character in printable_line(text).chars() {
        if "\\`*_[]<>&#!|".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// `markdown` with its HTML, images and unsafe links turned into text, and its last fence closed.
fn sanitized(markdown: &str) -> String {
    // Escaping one construct can uncover another inside it. Text nested deeper than this gives up its formatting.
    const ROUNDS: usize = 4;
    let mut text = markdown.to_owned();
    for _ in 0..ROUNDS {
        let mut escapes = Vec::new();
        let mut open_fence = None;
        // An extra paragraph is appended. If it ends up inside a code block, the text left a fence open.
        let probe = format!("{text}\n\n.");
        let plain = Parser::new(&probe);
        // A definition holds for the whole file, so it could turn another message's text into an image.
        escapes.extend(plain.reference_definitions().iter().map(|(_, definition)| definition.span.start));
        // A viewer that knows tables may cut a code span into cells, and find a tag in one.
        let with_tables = Parser::new_ext(&probe, Options::ENABLE_TABLES);
        for (event, span) in plain.into_offset_iter().chain(with_tables.into_offset_iter()) {
            let opening = |mark: char| {
                probe[span.clone()].match_indices(mark).map(|(at, _)| span.start + at).collect::<Vec<_>>()
            };
            match event {
                Event::Html(_) | Event::InlineHtml(_) => escapes.extend(opening('<')),
                Event::Start(Tag::Image { .. }) => escapes.push(span.start),
                Event::Start(Tag::Link { dest_url, .. })
                    if dest_url.contains(':') && !is_safe_link(&dest_url) =>
                {
                    escapes.push(span.start)
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) if span.end == probe.len() => {
                    open_fence =
                        Some(probe[span].chars().take_while(|c| matches!(c, '`' | '~')).collect::<String>());
                }
                _ => {}
            }
        }
        if escapes.is_empty() {
            return open_fence.map_or(text.clone(), |fence| format!("{text}\n{fence}"));
        }
        escapes.sort_unstable();
        let mut escaped = String::new();
        for (at, character) in text.char_indices() {
            if escapes.binary_search(&at).is_ok() {
                escaped.push('\\');
            }
            escaped.push(character);
        }
        text = escaped;
    }
    markdown.lines().map(|line| literal(line) + "\n").collect()
}
