//! The JSON export, with one item to a line.

mod content;
mod lines;

use std::cell::RefCell;
use std::io::{self, Write};

use serde::Serialize;

use self::content::Streamed;
use self::lines::{Line, entry_of, lines_of};
use super::into_io_error;
use crate::codec::document::{About, DocumentMessage, FORMAT, Folder, PART_FORMAT, UsageEntry, VERSION};
use crate::model::turn::NodeHead;
use crate::store::{Branches, Item, OnDamage, PortableSession, Session, Store};
use crate::sys::json;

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
    let PortableSession { nodes, items, leaf, stamps, .. } =
        store.portable_session(id, branches, OnDamage::MarkGap).map_err(into_io_error)?;
    write!(out, "\"active_leaf\":\"{leaf}\",\"session\":")?;
    json::write(out, &about(session))?;
    write!(out, ",\"stamps\":")?;
    json::write(out, &stamps)?;

    let mut lines = lines_of(store, items);
    list(out, "nodes", nodes, |out, node| {
        write_node(store, &node.head, lines.by_ref().take(node.items.len() as usize), out)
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

fn write_node<'a>(
    store: &Store,
    head: &NodeHead,
    lines: impl Iterator<Item = io::Result<Line<'a>>>,
    out: &mut impl Write,
) -> io::Result<()> {
    // The node's object stays open for its items.
    out.write_all(serde_json::to_string(head)?.trim_end_matches('}').as_bytes())?;
    let mut context = None;
    list(out, "items", lines, |out, line| {
        let line = line?;
        line.write(out)?;
        context = context.take().or(line.context);
        Ok(())
    })?;
    if let Some(context) = context {
        list(out, "context", context, |out, message| json::write(out, &entry_of(store, message)))?;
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
