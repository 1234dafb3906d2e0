//! Files that are rewritten whole: small ones that are read at once, and exports that are streamed, also from a zip.

use std::cell::Cell;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::Deserializer;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::lines::{BOM, MAX_LINE_BYTES};
use super::sink::Sink;
use super::{SourceResult, invalid, parts};
use crate::sys::json;

pub(super) const ZIP: &[u8] = b"PK\x03\x04";
const MAX_EXPANDED_BYTES: u64 = 16 << 30;
/// How far into a document its first keys are looked for.
const KEY_BYTES: u64 = 64 << 10;

impl Sink {
    /// All of a file that has to be read at once, less any BOM.
    pub(super) fn whole(&mut self, path: &Path) -> SourceResult<Vec<u8>> {
        self.afford_whole(path)?;
        let mut bytes = Vec::new();
        without_bom(File::open(path)?)?.take(MAX_LINE_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub(super) fn afford_whole(&mut self, path: &Path) -> SourceResult {
        match path.metadata()?.len() {
            bytes @ ..=MAX_LINE_BYTES => self.afford(bytes),
            _ => Err(invalid("it is over the limit of 256 MiB for a file that is read at once")),
        }
    }

    /// The JSON in a file. An empty one, as its program leaves for a moment when it saves, is null.
    pub(super) fn document(&mut self, path: &Path) -> SourceResult<Value> {
        match self.whole(path)?.trim_ascii() {
            [] => Ok(Value::Null),
            bytes => json::parse(bytes).map_err(|error| invalid(format!("it is not whole JSON: {error}"))),
        }
    }

    /// Has `read` write each conversation of an export. Only one is in memory at a time.
    pub(super) fn each_conversation(
        &mut self,
        path: &Path,
        mut read: impl FnMut(&Value, &mut Self) -> SourceResult,
    ) -> SourceResult {
        each_list(path, |list, bytes| {
            self.afford(bytes)?;
            let (room, mut fault) = (Cell::new(MAX_LINE_BYTES), None);
            let take = |conversation: &RawValue| {
                room.set(MAX_LINE_BYTES);
                match json::parse(conversation.get().as_bytes()) {
                    Ok(conversation) => fault = read(&conversation, self).err(),
                    Err(_) => self.report.skipped_records += 1,
                }
                fault.is_none()
            };
            let reader =
                BufReader::with_capacity(64 << 10, Rationed { reader: without_bom(list)?, room: &room });
            let streamed = serde_json::Deserializer::from_reader(reader).deserialize_seq(Elements(take));
            fault.map_or(Ok(()), Err)?;
            streamed.map_err(|error| invalid(format!("it cannot be read to its end: {error}")))
        })
    }
}

/// A small file of JSON beside a transcript, or null.
pub(super) fn beside(path: &Path, name: &str) -> Value {
    let bytes = parts::sidecar(&path.with_file_name(name)).unwrap_or_default();
    json::parse(bytes.strip_prefix(BOM).unwrap_or(&bytes)).unwrap_or_default()
}

/// Gives `read` the file, or each list of conversations in a zip, with its size. Nothing else in a zip is expanded.
pub(super) fn each_list(
    path: &Path,
    mut read: impl FnMut(&mut dyn Read, u64) -> SourceResult,
) -> SourceResult {
    let (mut file, mut start) = (File::open(path)?, [0; ZIP.len()]);
    if file.read_exact_at(&mut start, 0).is_err() || start != ZIP {
        let bytes = file.metadata()?.len();
        return read(&mut file, bytes);
    }
    let broken = |error| invalid(format!("it is not a whole zip ({error}); download it again"));
    let mut zip = zip::ZipArchive::new(BufReader::new(file)).map_err(broken)?;
    let mut lists = Vec::new();
    for index in 0..zip.len() {
        let entry = zip.by_index_raw(index).map_err(broken)?;
        let name = entry.name_raw().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        if name.starts_with(b"conversations") && name.ends_with(b".json") {
            lists.push((index, entry.size()));
        }
    }
    if lists.is_empty() {
        return Err(invalid("the zip holds no conversations.json; if it holds another zip, import that one"));
    } else if lists.iter().fold(0, |sum, (_, bytes)| bytes.saturating_add(sum)) > MAX_EXPANDED_BYTES {
        return Err(invalid(
            "its conversations expand past the limit of 16 GiB for a zip; unpack it, and import the folder",
        ));
    }
    // An entry is read only as far as it says that it goes.
    lists
        .into_iter()
        .try_for_each(|(index, bytes)| read(&mut zip.by_index(index).map_err(broken)?.take(bytes), bytes))
}

/// The keys that come early in a file's first object. No value is kept.
pub(super) fn first_keys(path: &Path) -> Vec<String> {
    let mut keys = Vec::new();
    let _ = each_list(path, |list, _| {
        if keys.is_empty() {
            let mut start = serde_json::Deserializer::from_reader(without_bom(list.take(KEY_BYTES))?);
            let _ = Keys(&mut keys).deserialize(&mut start);
        }
        Ok(())
    });
    keys
}

pub(super) fn without_bom(reader: impl Read) -> io::Result<impl BufRead> {
    let mut reader = BufReader::new(reader);
    let skipped = if reader.fill_buf()?.starts_with(BOM) { BOM.len() } else { 0 };
    reader.consume(skipped);
    Ok(reader)
}

/// Fails once it has used up its `room`.
struct Rationed<'a, R> {
    reader: R,
    room: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.reader.read(buffer)?;
        let room = self.room.get().checked_sub(bytes as u64);
        self.room.set(room.ok_or_else(|| io::Error::other("a conversation is over the limit of 256 MiB"))?);
        Ok(bytes)
    }
}

/// Gives each element of a list to a function, until that returns false.
struct Elements<F>(F);

impl<'de, F: FnMut(&RawValue) -> bool> Visitor<'de> for Elements<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of conversations")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
        while let Some(element) = list.next_element::<Box<RawValue>>()? {
            if !self.0(&element) {
                return Err(de::Error::custom("it was stopped"));
            }
        }
        Ok(())
    }
}

struct Keys<'a>(&'a mut Vec<String>);

impl<'de> DeserializeSeed<'de> for Keys<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, document: D) -> Result<(), D::Error> {
        document.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Keys<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object, or a list of them")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        list.next_element_seed(self).map(drop)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some(key) = object.next_key()? {
            self.0.push(key);
            object.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}
