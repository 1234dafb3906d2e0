//! raw's own JSON export.

use std::fs::File;
use std::path::Path;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::importer::Importer;
use crate::codec::document::{About, Body, DocumentMessage, FORMAT, Facts, PART_FORMAT, UsageEntry, VERSION};
use crate::import::draft::start::SessionStart;
use crate::import::error::{SourceError, SourceResult, invalid};
use crate::import::sink::Sink;
use crate::import::source::documents::without_bom;
use crate::import::source::file;
use crate::import::source::probe::FileProbe;
use crate::model::id::{Anchor, NodeId, SessionId};
use crate::model::identity::LegacyNames;
use crate::model::message::Message;
use crate::model::turn::{NodeHead, NodeKind, Stamps};
use crate::store::{Authority, Copier, Ending, Item};

const NAME: &str = "raw";

pub(super) struct Archive;

/// A session's document. `Nodes` is what becomes of its largest part.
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
    children: Vec<Document<Vec<Node>>>,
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

impl Importer for Archive {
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

    /// Reads it twice: to check all of it before anything is written, and then a node at a time.
    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        let open = || -> SourceResult<_> {
            Ok(serde_json::Deserializer::from_reader(without_bom(File::open(path)?)?))
        };
        let unreadable = |error| invalid(format!("it is not a whole export of raw: {error}"));
        let is_part = || {
            Ok::<_, SourceError>(Heading::deserialize(&mut open()?).is_ok_and(|it| it.format == PART_FORMAT))
        };
        let document = match Document::<IgnoredAny>::deserialize(&mut open()?) {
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
        write(document, None, sink, |_, take| {
            let mut failure = Ok(());
            let parsed = open()?.deserialize_map(EachNode(&mut |node| {
                take(node).map_err(|error| failure = Err(error)).is_ok()
            }));
            failure.and(parsed.map_err(unreadable))
        })
    }
}

fn write<Nodes>(
    document: Document<Nodes>,
    parent: Option<SessionId>,
    sink: &mut Sink,
    each_node: impl FnOnce(Nodes, &mut dyn FnMut(Node) -> SourceResult) -> SourceResult,
) -> SourceResult {
    let Document { session: about, active_leaf, stamps, nodes, attachments, usage, children, .. } = document;
    let mut header = SessionStart::new(&about.source, about.id, about.workspace.path()).under(parent);
    header.authority = Authority::Peer;
    header.session.created_at = Some(about.created_at);
    header.session.run_state = parent.and(about.run_state);
    sink.session(header, |draft| {
        let (mut copier, mut names) = (Copier::default(), LegacyNames::new(Some(&about.source)));
        each_node(nodes, &mut |Node { head, items, context }| {
            names.add_node(&head, items.len() as u32);
            let context =
                (head.kind == NodeKind::Compaction).then(|| context.into_iter().map(Message::from).collect());
            let items = (head.id.0..).zip(items).map(|(number, entry)| Ok(item(entry, head.id, number)));
            Ok(copier.node(&mut draft.merge, &head, items, context, &names)?)
        })?;
        attachments
            .into_iter()
            .try_for_each(|Attachment { name, body }| draft.merge.attach(&name, body.0))?;
        usage.into_iter().for_each(|entry| draft.merge.record_usage(entry.into()));
        // Release 0.1 titled a Claude Code session by its first command for want of a prompt.
        let is_command =
            stamps.is_none() && about.source == "claude-code" && about.title.starts_with(['/', '$']);
        let (title, stand_in) =
            (about.named.then(|| about.title.clone()), (!about.named || is_command).then_some(about.title));
        draft.ending = Ending { leaf: copier.end_of(active_leaf), title, stand_in, stamps, revisions: 0 };
        Ok(())
    })?;
    children.into_iter().try_for_each(|child| write(child, Some(about.id), sink, each_of))
}

fn each_of(nodes: Vec<Node>, take: &mut dyn FnMut(Node) -> SourceResult) -> SourceResult {
    nodes.into_iter().try_for_each(take)
}

/// The item that `entry` was. It had this `number`, unless its anchor says otherwise.
fn item(mut entry: DocumentMessage<Body>, node: NodeId, number: u32) -> Item {
    let (anchor, created_at, facts) =
        (entry.anchor, entry.created_at.unwrap_or_default(), entry.facts.take());
    let mut item = Item::new(anchor.unwrap_or(Anchor::unknown(number)), node, created_at, entry.into());
    if let Some(Facts { uid, moves, source_id, provenance }) = facts {
        (item.uid, item.moves, item.source_id, item.provenance) =
            (Some(uid), moves.map_or(0, u32::from), source_id, provenance);
    }
    item
}

/// Hands over each of a document's nodes as it is parsed, until told to stop.
struct EachNode<'a>(&'a mut dyn FnMut(Node) -> bool);

impl<'de> Visitor<'de> for EachNode<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a session with a list of nodes")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key == "nodes" {
                map.next_value_seed(EachNode(self.0))?
            } else {
                map.next_value::<IgnoredAny>().map(drop)?
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut nodes: A) -> Result<(), A::Error> {
        while let Some(node) = nodes.next_element()? {
            (self.0)(node).then_some(()).ok_or_else(|| de::Error::custom("stopped"))?;
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for EachNode<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}
