//! raw's own JSON export.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, IgnoredAny};

use super::importer::Importer;
use crate::codec::document::{About, Body, DocumentMessage, FORMAT, Facts, PART_FORMAT, UsageEntry, VERSION};
use crate::import::draft::start::SessionStart;
use crate::import::error::{SourceError, SourceResult, invalid};
use crate::import::sink::Sink;
use crate::import::source::elements::{Elements, ElementsOfField};
use crate::import::source::file;
use crate::import::source::probe::FileProbe;
use crate::model::id::{Anchor, NodeId, SessionId};
use crate::model::message::Message;
use crate::model::provenance::Provenance;
use crate::model::time::Millis;
use crate::model::turn::{NodeHead, NodeKind, Stamps};
use crate::store::{Authority, Ending, LegacyNames, Linker, PortableItem, Receiver, TreeLink};
use crate::sys::decode;

const NAME: &str = "raw";

pub(super) struct JsonExport;

/// The document of one session. `Nodes` is `IgnoredAny` when the nodes, its largest part, are streamed separately.
#[derive(Deserialize)]
struct Document<Nodes> {
    #[serde(default)]
    format: String,
    #[serde(default)]
    version: u32,
    session: About,
    active_leaf: NodeId,
    #[serde(default)]
    stamps: Option<Stamps>,
    nodes: Nodes,
    #[serde(default)]
    attachments: Vec<Attachment>,
    #[serde(default)]
    usage: Vec<UsageEntry>,
    #[serde(default)]
    children: Vec<Document<Nodes>>,
}

#[derive(Deserialize)]
struct Heading {
    format: String,
}

#[derive(Deserialize)]
struct Node {
    #[serde(flatten)]
    head: NodeHead,
    items: Vec<DocumentMessage<Body>>,
    #[serde(default)]
    context: Vec<DocumentMessage<Body>>,
}

#[derive(Deserialize)]
struct Attachment {
    name: String,
    #[serde(flatten)]
    body: Body,
}

impl Importer for JsonExport {
    fn name(&self) -> &'static str {
        NAME
    }

    fn is_followed(&self) -> bool {
        false
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        (file.named || file::name_of(&file.path).ends_with(".json"))
            && (file.has_near_start(&format!("\"{FORMAT}\""))
                || file.named && file.has_near_start(&format!("\"{PART_FORMAT}\"")))
    }

    /// Reads the file up to three times. The first checks its syntax and format before anything is written, the
    /// second writes a node at a time, and the third a delegated run at a time.
    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let is_part = || {
            Ok::<_, SourceError>(
                Heading::deserialize(&mut parser(path)?).is_ok_and(|it| it.format == PART_FORMAT),
            )
        };
        let document = match Document::<IgnoredAny>::deserialize(&mut parser(path)?) {
            Ok(document) if document.format != PART_FORMAT => document,
            Err(error) if !is_part()? => return Err(unreadable(error)),
            _ => {
                return Err(invalid(
                    "it is a part of a session, or has its secrets masked: export the session with --tree instead",
                ));
            }
        };
        if document.version > VERSION {
            return Err(invalid(format!(
                "it has export format {}; this raw reads formats up to {VERSION}",
                document.version
            )));
        }
        let id = document.session.id;
        let has_runs = !document.children.is_empty();
        write(document, None, sink, |_, take| each_element(path, "nodes", take))?;
        if !has_runs {
            return Ok(());
        }
        each_element(path, "children", &mut |run| write_run(run, id, sink))
    }
}

fn parser(path: &Path) -> SourceResult<serde_json::Deserializer<serde_json::de::IoRead<impl Read>>> {
    Ok(serde_json::Deserializer::from_reader(BufReader::new(decode::reader(File::open(path)?))))
}

fn unreadable(error: serde_json::Error) -> SourceError {
    invalid(format!("it is not a whole export of raw: {error}"))
}

/// Calls `take` with each element of the document's list `field`, as it is parsed.
fn each_element<T: DeserializeOwned>(
    path: &Path,
    field: &str,
    take: &mut dyn FnMut(T) -> SourceResult,
) -> SourceResult {
    // serde cannot carry a `SourceError` out of the parser, so it is kept here.
    let mut outcome = Ok(());
    let take = &mut |element| {
        outcome = take(element);
        outcome.is_ok()
    };
    let parsed = parser(path)?.deserialize_map(ElementsOfField(Elements { name: field, take }));
    outcome?;
    parsed.map_err(unreadable)
}

fn write_run(mut run: Document<Vec<Node>>, parent: SessionId, sink: &mut Sink) -> SourceResult {
    let id = run.session.id;
    let runs = std::mem::take(&mut run.children);
    write(run, Some(parent), sink, |nodes, take| nodes.into_iter().try_for_each(take))?;
    runs.into_iter().try_for_each(|run| write_run(run, id, sink))
}

/// Writes one session, without its delegated runs.
fn write<Nodes>(
    document: Document<Nodes>,
    parent: Option<SessionId>,
    sink: &mut Sink,
    each_node: impl FnOnce(Nodes, &mut dyn FnMut(Node) -> SourceResult) -> SourceResult,
) -> SourceResult {
    let Document { session: about, active_leaf, stamps, nodes, attachments, usage, .. } = document;
    let mut header = SessionStart::new(&about.source, about.id, about.workspace.path()).under(parent);
    header.authority = Authority::Peer;
    header.session.created_at = Some(about.created_at);
    header.session.run_state = parent.and(about.run_state);
    sink.session(header, |draft| {
        let mut linker = Linker::default();
        let mut receiver = Receiver::new(about.id);
        let mut names = LegacyNames::new(Some(&about.source));
        each_node(nodes, &mut |node| {
            for item in node.into_items(&mut linker, &mut names)? {
                receiver.take(&mut draft.merge, item)?;
            }
            Ok(())
        })?;
        for Attachment { name, body } in attachments {
            draft.merge.attach(&name, body.0)?;
        }
        for entry in usage {
            draft.merge.record_usage(entry.into_record(&about.source));
        }
        // Release 0.1 used the first command as the title of a Claude Code session that had no prompt.
        let is_command =
            stamps.is_none() && about.source == "claude-code" && about.title.starts_with(['/', '$']);
        let title = about.named.then(|| about.title.clone());
        let fallback_title = (!about.named || is_command).then_some(about.title);
        let leaf = linker.end_of(active_leaf).and_then(|number| receiver.slot_of(number));
        draft.ending = Ending { leaf, title, fallback_title, stamps, revisions: 0 };
        Ok(())
    })
}

impl Node {
    fn into_items(self, linker: &mut Linker, names: &mut LegacyNames) -> SourceResult<Vec<PortableItem>> {
        let Self { head, items, context } = self;
        names.add_node(&head, items.len() as u32);
        // An export that was written by hand may have no anchors.
        let number_of = |(number, entry): (u32, &DocumentMessage<Body>)| {
            entry.anchor.map_or(number, |anchor| anchor.item)
        };
        let numbers = Vec::from_iter((head.id.0..).zip(&items).map(number_of));
        let links = linker.node(&head, &numbers).ok_or_else(|| invalid("a node comes before its parent"))?;

        let mut items = Vec::from_iter(
            items.into_iter().zip(links).map(|(entry, link)| item(entry, link, head.id, names)),
        );
        if let Some(first) = items.first_mut().filter(|_| head.kind == NodeKind::Compaction) {
            first.context = Some(context.into_iter().map(Message::from).collect());
        }
        Ok(items)
    }
}

fn item(mut entry: DocumentMessage<Body>, link: TreeLink, node: NodeId, names: &LegacyNames) -> PortableItem {
    let anchor = entry.anchor.unwrap_or(Anchor::unknown(link.number));
    let created_at = Millis::from(entry.created_at.unwrap_or_default());
    let facts = entry.facts.take();
    let message = Message::from(entry);
    let facts = facts.unwrap_or_else(|| Facts {
        uid: names.of_item(node, link.number, &message, created_at),
        moves: None,
        source_id: None,
        provenance: Provenance::default(),
    });
    PortableItem {
        anchor,
        uid: facts.uid,
        parent: link.parent,
        created_at: created_at.0,
        moves: facts.moves.map_or(0, u32::from),
        opens_turn: link.opens_turn,
        outcome: link.outcome,
        source_id: facts.source_id,
        provenance: facts.provenance,
        message,
        context: None,
        paths: Vec::new(),
        node_uid: link.node_uid,
    }
}
