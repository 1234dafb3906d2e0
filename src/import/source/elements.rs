//! Streaming the elements of a JSON list, so that a large export is never in memory at once.

use std::fmt;

use serde::Deserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// Calls `take` with each element of a list as it is parsed, until that returns false.
pub(crate) struct Elements<'a, T> {
    /// What the list holds, such as "conversations".
    pub(crate) name: &'a str,
    pub(crate) take: &'a mut dyn FnMut(T) -> bool,
}

/// Like [`Elements`], for the list that an object has under the key `name`.
pub(crate) struct ElementsOfField<'a, T>(pub(crate) Elements<'a, T>);

impl<'de, T: DeserializeOwned> Visitor<'de> for Elements<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a list of {}", self.name)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(element) = list.next_element()? {
            if !(self.take)(element) {
                return Err(de::Error::custom("it was stopped"));
            }
        }
        Ok(())
    }
}

impl<'de, T: DeserializeOwned> DeserializeSeed<'de> for Elements<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de, T: DeserializeOwned> Visitor<'de> for ElementsOfField<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "an object with a list of {}", self.0.name)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        let Self(Elements { name, take }) = self;
        while let Some(key) = object.next_key::<String>()? {
            if key == name {
                object.next_value_seed(Elements { name, take })?;
            } else {
                object.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
