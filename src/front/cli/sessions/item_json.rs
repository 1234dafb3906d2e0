//! An item as `show --json` and `cat --json` print it.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::model::id::{Anchor, NodeId};
use crate::model::message::Role;
use crate::store::{Item, Store};

const JSON_PREVIEW_CHARS: usize = 4096;

#[derive(Serialize)]
pub(super) struct ItemDocument<'a> {
    anchor: Anchor,
    node: NodeId,
    role: Role,
    text: Text<'a>,
    total_chars: u64,
    created_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    interrupted: bool,
    /// Serializing `text` fills this in, so this field must come after `text`.
    #[serde(skip_serializing_if = "Gap::is_none")]
    gap: Gap,
}

/// Why some of an item's text is lost.
#[derive(Clone, Default)]
struct Gap(Rc<RefCell<Option<String>>>);

/// An item's text. It is read from the store while it is serialized, so that a huge item is never held in
/// memory.
struct Text<'a> {
    store: &'a Store,
    item: &'a Item,
    full: bool,
    gap: Gap,
}

impl<'a> ItemDocument<'a> {
    pub(super) fn new(store: &'a Store, item: &'a Item, full: bool) -> Self {
        let damage = item.damaged.then(|| "its row is damaged".to_owned());
        // This is shared with `text`, which fills it in if the content cannot be read.
        let gap = Gap(Rc::new(RefCell::new(damage)));
        Self {
            anchor: item.anchor,
            node: item.node,
            role: item.message.role,
            text: Text { store, item, full, gap: gap.clone() },
            total_chars: item.message.content.chars(),
            created_at: item.created_at,
            tool: item.message.tool(),
            note: item.message.note.as_deref(),
            interrupted: item.interrupted,
            gap,
        }
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let content = &self.item.message.content;
        let mark = |f: &mut fmt::Formatter, error: crate::Error| {
            self.gap.0.replace(Some(error.to_string()));
            write!(f, "[{error}]")
        };
        if !self.full {
            return match self.store.text_range(content, 0, JSON_PREVIEW_CHARS) {
                Ok(start) => f.write_str(&start),
                Err(error) => mark(f, error),
            };
        }
        self.store.chunks(content).try_for_each(|chunk| match chunk {
            Ok(chunk) => f.write_str(&String::from_utf8_lossy(&chunk)),
            Err(error) => mark(f, error),
        })
    }
}

impl Serialize for Text<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Gap {
    fn is_none(&self) -> bool {
        self.0.borrow().is_none()
    }
}

impl Serialize for Gap {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.borrow().serialize(serializer)
    }
}
