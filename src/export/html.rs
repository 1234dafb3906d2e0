//! Items as HTML, and the page that holds them. All stored text is escaped, and nothing is fetched.

use std::fmt;
use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use pulldown_cmark::{Alignment, Event, Options, Parser, Tag, TagEnd};
use sha2::{Digest, Sha256};

use super::runs::{self, Step};
use super::{Part, each_piece, is_safe_link, parseable};
use crate::model::content::Content;
use crate::model::message::{Image, Role};
use crate::model::notice;
use crate::store::{Item, Session, Store};
use crate::sys::printable::{printable, printable_line};
use crate::sys::{human, text};
use crate::transcript::{Drawing, Entry, Kind, LineKind, NOTICE_START_CHARS, call_subject, folded, tidied};

pub(crate) const STYLE: &str = include_str!("transcript.css");
/// The image formats that are embedded. None of them can hold a script.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MAX_IMAGE_BYTES: u64 = 16 << 20;
const SUMMARY_CHARS: usize = 140;

/// Text that is safe in an element or a quoted attribute.
pub(crate) struct Escaped<'a>(pub(crate) &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        pulldown_cmark_escape::escape_html(pulldown_cmark_escape::FmtWriter(f), self.0)
    }
}

pub(super) fn write(store: &Store, session: &Session, part: &Part, out: &mut impl Write) -> io::Result<()> {
    let title = printable_line(&session.title);
    let place = printable_line(session.workspace.label());
    let source = printable_line(session.source.as_deref().unwrap_or("raw"));
    write!(
        out,
        include_str!("page.html"),
        style = STYLE,
        style_hash = style_hash(),
        title = Escaped(&title),
        workspace = Escaped(&place),
        source = Escaped(&source),
        started = human::local_time(session.created_at),
        id = session.id,
    )?;
    let mut depth = 0;
    runs::walk(store, session.id, part, &mut |step| match step {
        Step::Item(item) => write_item(store, item, depth > 0, item.message.content.len(), out),
        Step::RunBegins(run) => {
            depth += 1;
            let title = printable_line(&run.title);
            writeln!(
                out,
                r#"<details class="card run"><summary><b>sub-agent</b><span>{}</span></summary>"#,
                Escaped(&title)
            )
        }
        Step::RunEnds => {
            depth -= 1;
            writeln!(out, "</details>")
        }
    })?;
    writeln!(out, "</main>\n</body>\n</html>")
}

/// The hash with which a page's content security policy allows the inline [`STYLE`].
pub(crate) fn style_hash() -> String {
    BASE64_STANDARD.encode(Sha256::digest(STYLE))
}

/// Writes one item: speech in the open, and everything else folded. `bytes` is the size of its whole content, of which
/// `item` may have only the start.
pub(crate) fn write_item(
    store: &Store,
    item: &Item,
    is_delegated: bool,
    bytes: u64,
    out: &mut impl Write,
) -> io::Result<()> {
    let message = &item.message;
    let entry = Entry::of(&item.message);
    let speaker = printable_line(entry.speaker_in(is_delegated));
    let is_speech = entry.kind.is_speech();
    // Only the root's items get an HTML id, because the anchors of a run can repeat them.
    let id = if is_delegated { String::new() } else { format!(r#" id="i{}""#, item.anchor) };
    let role = if entry.kind == Kind::Prompt { Role::User } else { message.role };
    writeln!(out, r#"<article class="item {role}"{id}>"#)?;
    let arguments = if entry.kind.is_call() { parseable(store, &message.content) } else { None };
    let drawing = arguments.map(|arguments| Drawing::of(message.tool().unwrap_or_default(), &arguments));
    if is_speech {
        let time = item.created_at;
        let shown = human::local_time(item.created_at);
        writeln!(
            out,
            r#"<header><b>{}</b><time datetime="{time}">{shown}</time></header>"#,
            Escaped(&speaker)
        )?;
    }
    for reasoning in entry.thoughts() {
        write!(out, r#"<details class="thinking"><summary>Thinking</summary>"#)?;
        prose(store, &reasoning.text, out)?;
        writeln!(out, "</details>")?;
    }
    if !is_speech {
        let note = if entry.kind.is_result() {
            message.note.as_deref().map_or_else(|| human::bytes(bytes), printable_line)
        } else {
            drawing.as_ref().and_then(Drawing::line_counts).unwrap_or_default()
        };
        let gist = gist(store, entry);
        write!(
            out,
            r#"<details class="card"><summary><b>{}</b><span>{}</span><small>{}</small></summary>"#,
            Escaped(&speaker),
            Escaped(&gist),
            Escaped(&note)
        )?;
    }
    match drawing {
        Some(drawing) => call(&drawing, out)?,
        None if entry.kind.is_prose() => prose(store, &message.content, out)?,
        None => verbatim(store, &message.content, out)?,
    }
    message.images.iter().try_for_each(|image| picture(store, image, out))?;
    if !is_speech {
        writeln!(out, "</details>")?;
    }
    if is_speech && let Some(note) = &message.note {
        writeln!(out, r#"<p class="remark">({})</p>"#, Escaped(&printable_line(note)))?;
    }
    if item.interrupted {
        writeln!(out, r#"<p class="remark">Interrupted: the process ended here.</p>"#)?;
    }
    writeln!(out, "</article>")
}

/// The one-line summary that a folded item shows.
fn gist(store: &Store, Entry { kind, message }: Entry) -> String {
    let start = || store.text_range(&message.content, 0, NOTICE_START_CHARS).ok();
    let start = match kind {
        Kind::Call | Kind::Command => parseable(store, &message.content)
            .map(|arguments| call_subject(message.tool().unwrap_or_default(), &arguments)),
        Kind::Notice | Kind::Summary => start().map(|start| {
            folded(&start).filter(|_| kind == Kind::Notice).unwrap_or_else(|| notice::unwrapped(&start))
        }),
        _ => start().map(|start| tidied(&start)),
    };
    text::one_line(&printable_line(start.unwrap_or_default()), SUMMARY_CHARS)
}

fn call(drawing: &Drawing, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, r#"<pre class="call">"#)?;
    for (kind, line) in &drawing.lines {
        // An escape in the arguments can stand for a control character.
        let line = Escaped(&printable(line));
        match kind {
            LineKind::Plain => writeln!(out, "{line}"),
            LineKind::File => writeln!(out, "<b>{line}</b>"),
            LineKind::Added => writeln!(out, "<ins>{line}</ins>"),
            LineKind::Removed => writeln!(out, "<del>{line}</del>"),
            LineKind::Remark => writeln!(out, "<i>{line}</i>"),
        }?;
    }
    writeln!(out, "</pre>")
}

fn verbatim(store: &Store, content: &Content, out: &mut impl Write) -> io::Result<()> {
    // HTML parsers drop a newline that directly follows `<pre>`. Writing one here preserves the content's
    // own.
    writeln!(out, "<pre>")?;
    each_piece(store, content, |piece| write!(out, "{}", Escaped(piece)))?;
    writeln!(out, "</pre>")
}

fn prose(store: &Store, content: &Content, out: &mut impl Write) -> io::Result<()> {
    let Some(markdown) = parseable(store, content) else { return verbatim(store, content, out) };
    write!(out, r#"<div class="prose">"#)?;
    pulldown_cmark::html::write_html_io(&mut *out, sanitized_events(&markdown))?;
    writeln!(out, "</div>")
}

/// Parses Markdown safely: HTML becomes text, images become links, and only web and mail links are kept.
///
/// Any other link is shown as its source text, because code such as `handlers[name](event)` also parses as a
/// link.
fn sanitized_events(markdown: &str) -> impl Iterator<Item = Event<'_>> {
    // Above zero while the events inside a refused link are skipped.
    let mut skipped_depth = 0;
    Parser::new_ext(
        markdown,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS,
    )
    .into_offset_iter()
    .filter_map(move |(event, source)| {
        if skipped_depth > 0 {
            match event {
                Event::Start(_) => skipped_depth += 1,
                Event::End(_) => skipped_depth -= 1,
                _ => {}
            }
            return None;
        }
        Some(match event {
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            Event::Start(Tag::HtmlBlock) => {
                Event::Start(Tag::CodeBlock(pulldown_cmark::CodeBlockKind::Indented))
            }
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
            // People end lines in a chat where they mean them to end.
            Event::SoftBreak => Event::HardBreak,
            Event::Start(
                Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id },
            ) if is_safe_link(&dest_url) => Event::Start(Tag::Link { link_type, dest_url, title, id }),
            Event::Start(Tag::Link { .. } | Tag::Image { .. }) => {
                skipped_depth = 1;
                Event::Text(markdown[source].into())
            }
            Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
            // Alignment is written as a style attribute, which the page's policy forbids.
            Event::Start(Tag::Table(columns)) => {
                Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
            }
            other => other,
        })
    })
}

fn picture(store: &Store, image: &Image, out: &mut impl Write) -> io::Result<()> {
    let is_shown = IMAGE_TYPES.contains(&image.media_type.as_str()) && image.data.len() <= MAX_IMAGE_BYTES;
    let bytes = if is_shown { store.bytes(&image.data).ok() } else { None };
    match bytes {
        Some(bytes) => {
            let data = base64::display::Base64Display::new(&bytes, &BASE64_STANDARD);
            writeln!(
                out,
                r#"<img alt="An image in this message" src="data:{};base64,{data}">"#,
                image.media_type
            )
        }
        None => writeln!(
            out,
            r#"<p class="remark">An image of {} cannot be shown.</p>"#,
            human::bytes(image.data.len())
        ),
    }
}
