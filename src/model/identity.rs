//! Names that are the same in every store. How each is made is part of the store format.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::id::{NodeId, SessionId, random_uid, stable_hash};
use super::message::Message;
use super::time::Millis;
use super::turn::NodeHead;

/// Names an item, a node or a model request wherever it is met, so that it is kept once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Uid(pub(crate) i64);

impl Uid {
    pub(crate) fn random() -> Self {
        Self(random_uid())
    }

    pub(crate) fn of_names(names: &[&str]) -> Self {
        Self(stable_hash(&names.iter().map(|name| name.as_bytes()).collect::<Vec<_>>()))
    }

    /// Names an imported message by what was said, and when.
    ///
    /// Its role, signatures and model are left out, so that a better importer may correct them.
    pub(crate) fn of_content(message: &Message, created_at: Millis) -> Self {
        let mut digests = message.content.sha256().to_vec();
        if message.content.is_empty() {
            let thoughts = message.reasoning.iter().map(|block| &block.text).filter(|text| !text.is_empty());
            let others = thoughts.chain(message.images.iter().map(|image| &image.data));
            digests.extend(others.flat_map(|content| content.sha256()));
        }
        let call = message.call.as_ref().map_or("", |call| &call.id);
        Self(stable_hash(&[
            &created_at.0.to_le_bytes(),
            &digests,
            call.as_bytes(),
            &[message.role.is_result().into()],
        ]))
    }

    /// Names the message that raw wrote after `earlier` others in the turn that has this name.
    pub(crate) fn then(self, earlier: u32) -> Self {
        if earlier == 0 { self } else { Self(stable_hash(&[&self.0.to_le_bytes(), &earlier.to_le_bytes()])) }
    }
}

impl SessionId {
    /// That of the session which `source` calls `name`. A UUID stays as it is.
    pub(crate) fn of_source(source: &str, name: &str) -> Self {
        name.parse().unwrap_or_else(|_| {
            let bits = u128::from(Uid::of_names(&[source, name]).0.cast_unsigned()) << 64
                | u128::from(Uid::of_names(&[name, source]).0.cast_unsigned());
            Self(uuid::Builder::from_custom_bytes(bits.to_be_bytes()).into_uuid())
        })
    }
}

/// Names the items of a session from release 0.1, which named only its nodes.
pub(crate) struct LegacyNames {
    is_imported: bool,
    /// For each node: its turn, how many items of the turn come before it, and how many it has.
    turns: FxHashMap<NodeId, (Uid, u32, u32)>,
}

impl LegacyNames {
    pub(crate) fn new(source: Option<&str>) -> Self {
        Self { is_imported: source.is_some_and(|source| source != "raw"), turns: FxHashMap::default() }
    }

    /// Takes the next node, after its parent. One that went on with its parent's turn was named after it.
    pub(crate) fn add_node(&mut self, &NodeHead { id, uid, parent, .. }: &NodeHead, items: u32) {
        let above = parent.and_then(|parent| self.turns.get(&parent));
        let continued = above.map(|&(turn, before, own)| (turn, before.saturating_add(own)));
        let (turn, before) = continued.filter(|&(turn, before)| turn.then(before) == uid).unwrap_or((uid, 0));
        self.turns.insert(id, (turn, before, items));
    }

    pub(crate) fn of_item(&self, node: NodeId, number: u32, message: &Message, created_at: Millis) -> Uid {
        match self.turns.get(&node).filter(|_| !self.is_imported) {
            Some(&(turn, before, _)) => turn.then(before.saturating_add(number.abs_diff(node.0))),
            None => Uid::of_content(message, created_at),
        }
    }
}

/// In hex, as many JSON readers lose the low bits of a large number.
impl Serialize for Uid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        hex::serialize(self.0.to_be_bytes(), serializer)
    }
}

impl<'de> Deserialize<'de> for Uid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        hex::deserialize(deserializer).map(|bytes| Self(i64::from_be_bytes(bytes)))
    }
}
