//! Parsing only some fields of a record. Most of a transcript's bytes are in fields that no importer looks at.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Which parts of a JSON value are wanted.
#[derive(Clone, Copy)]
pub(crate) enum Fields {
    All,
    None,
    /// Of an object, what is given for each of these names, and all of any other field. Another value reads as null.
    AllWithExceptions(&'static [(&'static str, Fields)]),
    /// Of an object, what is given for each of these names, and no other field.
    Only(&'static [(&'static str, Fields)]),
}

/// The name of a field. It is copied only if it has an escape.
#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl Fields {
    pub(super) fn parse(self, json: &[u8]) -> serde_json::Result<Value> {
        let mut parser = serde_json::Deserializer::from_slice(json);
        let value = self.deserialize(&mut parser)?;
        parser.end().map(|()| value)
    }

    fn of_field(self, name: &str) -> Self {
        let (named, others) = match self {
            Self::All | Self::None => return self,
            Self::AllWithExceptions(named) => (named, Self::All),
            Self::Only(named) => (named, Self::None),
        };
        named.iter().find(|&&(known, _)| known == name).map_or(others, |&(_, fields)| fields)
    }
}

impl<'de> DeserializeSeed<'de> for Fields {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        match self {
            Self::All => Value::deserialize(parser),
            Self::None => IgnoredAny::deserialize(parser).map(|_| Value::Null),
            Self::AllWithExceptions(_) | Self::Only(_) => parser.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(Name(name)) = fields.next_key()? {
            let wanted = self.of_field(&name);
            let value = fields.next_value_seed(wanted)?;
            if !matches!(wanted, Self::None) {
                object.insert(name.into_owned(), value);
            }
        }
        Ok(object.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, elements: A) -> Result<Value, A::Error> {
        IgnoredAny.visit_seq(elements).map(|_| Value::Null)
    }

    fn visit_str<E>(self, _: &str) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const FIELDS: Fields =
        Fields::AllWithExceptions(&[("big", Fields::None), ("part", Fields::Only(&[("a", Fields::All)]))]);

    #[test]
    fn only_the_wanted_fields_are_read() {
        let record = br#"{"big":[1,{"a":2}],"p\u0061rt":{"a":{"big":1},"b":2},"other":{"part":3}}"#;
        assert_eq!(
            FIELDS.parse(record).unwrap(),
            json!({ "part": { "a": { "big": 1 } }, "other": { "part": 3 } })
        );
        for part in ["[{}]", r#""a""#, "1", "-1", "1.5", "true", "null"] {
            let record = format!(r#"{{"part":{part}}}"#);
            assert_eq!(FIELDS.parse(record.as_bytes()).unwrap(), json!({ "part": null }));
        }
    }

    #[test]
    fn a_fault_in_an_unwanted_field_is_still_a_fault() {
        for record in [r#"{"big":[1,}"#, r#"{"big":"a"#, r#"{"big":1} x"#] {
            assert!(FIELDS.parse(record.as_bytes()).is_err(), "{record}");
        }
    }
}
