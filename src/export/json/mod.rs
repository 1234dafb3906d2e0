//! The JSON export, with one item to a line.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::io::{self, Write};
use std::num::NonZeroU32;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::{gap_mark, into_io_error};
use crate::codec::document::{
    About, DocumentMessage, FORMAT, Facts, Folder, PART_FORMAT, UsageEntry, VERSION,
};
use crate::model::content::Content;
use crate::model::time::Millis;
use crate::model::turn::NodeHead;
use crate::store::{Branches, Item, OnDamage, PortableItem, PortableSession, Session, Store};
use crate::sys::json;

/// Longer content is streamed.
const MAX_HELD_BYTES: u64 = 1 << 20;

pub(super) fn write(
    store: &Store,
    session: Session,
    branches: Branches,
    out: &mut impl Write,
) -> io::Result<()> {
    // An export with masks gets the format that cannot be imported, or the masks would pass for the real
    // text.
    let format = if store.masks_any_of(session.id).map_err(into_io_error)? { PART_FORMAT } else { FORMAT };
    write!(out, "{{\"format\":\"{format}\",\"version\":{VERSION},")?;
    write_session(store, session, branches, out)?;
    writeln!(out)
}

/// Writes some of a session's items. The format has another name, because a merge would take missing items as
/// lost.
pub(super) fn write_part(
    store: &Store,
    session: Session,
    items: impl Iterator<Item = crate::Result<Item>>,
    out: &mut impl Write,
) -> io::Result<()> {
    write!(out, "{{\"format\":\"{PART_FORMAT}\",\"version\":{VERSION},\"session\":")?;
    json::write(out, &about(session))?;
    let items = RefCell::new(items.peekable());
    let nodes =
        std::iter::from_fn(|| items.borrow_mut().peek().map(|item| item.as_ref().ok().map(|item| item.node)));
    list(out, "nodes", nodes, |out, node| {
        write!(out, "{{\"id\":{}", serde_json::json!(node))?;
        let of_node =
            || items.borrow_mut().next_if(|item| !item.as_ref().is_ok_and(|item| Some(item.node) != node));
        list(out, "items", std::iter::from_fn(of_node), |out, item| {
            let item = item.map_err(into_io_error)?;
            let mut entry = DocumentMessage::new(item.message, |content| Streamed { store, content });
            entry.anchor = Some(item.anchor);
            entry.created_at = Some(item.created_at);
            entry.recall_id = None;
            json::write(out, &entry)
        })?;
        write!(out, "}}")
    })?;
    writeln!(out, "}}")
}

/// Writes the fields of a session's object, and closes it.
fn write_session(
    store: &Store,
    session: Session,
    branches: Branches,
    out: &mut impl Write,
) -> io::Result<()> {
    let id = session.id;
    let body = |content| Streamed { store, content };
    let PortableSession { nodes, mut items, leaf, stamps, .. } =
        store.portable_session(id, branches, OnDamage::MarkGap).map_err(into_io_error)?;
    write!(out, "\"active_leaf\":\"{leaf}\",\"session\":")?;
    json::write(out, &about(session))?;
    write!(out, ",\"stamps\":")?;
    json::write(out, &stamps)?;

    list(out, "nodes", nodes, |out, node| {
        write_node(store, &node.head, items.by_ref().take(node.items.len() as usize), out)
    })?;
    if branches == Branches::All {
        list(out, "attachments", store.attachments(id).map_err(into_io_error)?, |out, attachment| {
            let content =
                attachment.content.unwrap_or_else(|| "[this content is damaged in the store]".into());
            json::write(out, &Named { name: attachment.name, body: body(content) })
        })?;
        list(out, "usage", store.requests(id).map_err(into_io_error)?, |out, request| {
            json::write(out, &UsageEntry::from(request))
        })?;
        list(out, "children", store.children(id).map_err(into_io_error)?, |out, child| {
            write!(out, "{{")?;
            write_session(store, child, Branches::All, out)
        })?;
    }
    write!(out, "}}")
}

fn write_node(
    store: &Store,
    head: &NodeHead,
    items: impl Iterator<Item = crate::Result<PortableItem>>,
    out: &mut impl Write,
) -> io::Result<()> {
    let entry_of = |mut message| {
        store.mask_details(&mut message);
        DocumentMessage::new(message, |content| Streamed { store, content })
    };
    // The node's object stays open for its items.
    out.write_all(serde_json::to_string(head)?.trim_end_matches('}').as_bytes())?;
    let mut context = None;
    list(out, "items", items, |out, item| {
        let item = item.map_err(into_io_error)?;
        context = context.take().or(item.context);
        let mut entry = entry_of(item.message);
        entry.anchor = Some(item.anchor);
        entry.created_at = Some(Millis(item.created_at).into());
        let moves = NonZeroU32::new(item.moves);
        entry.facts =
            Some(Facts { uid: item.uid, moves, source_id: item.source_id, provenance: item.provenance });
        json::write(out, &entry)
    })?;
    if let Some(context) = context {
        list(out, "context", context, |out, message| json::write(out, &entry_of(message)))?;
    }
    write!(out, "}}")
}

fn about(session: Session) -> About {
    let Session { id, title, named, workspace, created_at, source, run_state, .. } = session;
    let workspace = Folder::new(workspace.path());
    let source = source.unwrap_or("raw".into());
    About { id, title, named, workspace, created_at, source, run_state }
}

/// Writes `,"name":[…]`.
fn list<W: Write, T>(
    out: &mut W,
    name: &str,
    elements: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut W, T) -> io::Result<()>,
) -> io::Result<()> {
    write!(out, ",\"{name}\":[")?;
    for (index, element) in elements.into_iter().enumerate() {
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        write(out, element)?;
    }
    write!(out, "]")
}

#[derive(Serialize)]
struct Named<'a> {
    name: String,
    #[serde(flatten)]
    body: Streamed<'a>,
}

/// Content as a `text` field, or as `base64` if it is not UTF-8.
struct Streamed<'a> {
    store: &'a Store,
    content: Content,
}

/// Content that is written a chunk at a time, as text or as base64.
struct Encoded<'a> {
    source: &'a Streamed<'a>,
    is_text: bool,
}

impl Serialize for Streamed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        let held = match self.content.inline() {
            Some(exact) if !self.store.masks_secrets() => Some(Cow::from(exact)),
            _ if self.content.len() <= MAX_HELD_BYTES => self.store.bytes(&self.content).ok().map(Cow::from),
            _ => None,
        };
        if let Some(Ok(text)) = held.as_deref().map(str::from_utf8) {
            map.serialize_entry("text", text)?;
            return map.end();
        }
        // Read the content once before writing it, to choose between `text` and `base64` and to find any gap.
        let is_text = |so_far: bool, chunk: crate::Result<_>| {
            chunk.map(|chunk: Cow<[u8]>| so_far && str::from_utf8(&chunk).is_ok())
        };
        match self.store.chunks(&self.content).try_fold(true, is_text) {
            Ok(is_text) => map.serialize_entry(
                if is_text { "text" } else { "base64" },
                &Encoded { source: self, is_text },
            )?,
            Err(error) if error.is_gap() => map.serialize_entry("text", &gap_mark(&error))?,
            Err(error) => return Err(serde::ser::Error::custom(crate::sys::human::causes(&error))),
        }
        map.end()
    }
}

impl Serialize for Encoded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Encoded<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { source: Streamed { store, content }, is_text } = self;
        // Base64 encodes three bytes at a time, so up to two are carried over to the next chunk.
        let mut pending = Vec::new();
        for chunk in store.chunks(content) {
            match chunk {
                Ok(chunk) if *is_text => f.write_str(str::from_utf8(&chunk).unwrap_or_default())?,
                Ok(chunk) => {
                    pending.extend_from_slice(&chunk);
                    let rest = pending.split_off(pending.len() / 3 * 3);
                    f.write_str(&BASE64_STANDARD.encode(&pending))?;
                    pending = rest;
                }
                // The content was lost after the first reading.
                Err(error) => return f.write_str(&gap_mark(&error)),
            }
        }
        f.write_str(&BASE64_STANDARD.encode(pending))
    }
}
