//! Names that are the same in every store. How each is made is part of the store format.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::id::{SessionId, random_i64, stable_hash};
use super::message::Message;
use super::time::Millis;

/// Identifies an item, a node or a model request in any store or transcript, so that it is saved only once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Uid(pub(crate) i64);

impl Uid {
    pub(crate) fn random() -> Self {
        Self(random_i64())
    }

    pub(crate) fn of_names(names: &[&str]) -> Self {
        Self(stable_hash(&names.iter().map(|name| name.as_bytes()).collect::<Vec<_>>()))
    }

    /// The uid of an imported message, made from its content and time.
    ///
    /// The role, signatures and model are left out, so that a better importer can correct them.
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

    /// The uid of a message that raw itself wrote. `self` is the uid of the turn, and `earlier` is the number
    /// of messages before this one in it.
    pub(crate) fn then(self, earlier: u32) -> Self {
        if earlier == 0 { self } else { Self(stable_hash(&[&self.0.to_le_bytes(), &earlier.to_le_bytes()])) }
    }
}

impl SessionId {
    /// The id of the session that the program `source` calls `name`. It is the same in every store, and a UUID stays as it is.
    pub fn of_source(source: &str, name: &str) -> Self {
        name.parse().unwrap_or_else(|_| {
            let bits = u128::from(Uid::of_names(&[source, name]).0.cast_unsigned()) << 64
                | u128::from(Uid::of_names(&[name, source]).0.cast_unsigned());
            Self(uuid::Builder::from_custom_bytes(bits.to_be_bytes()).into_uuid())
        })
    }
}

/// A uid is written in hex, because many JSON readers lose the low bits of a large number.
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
