//! Reading JSON documents: small side files, which are read at once, and exports, which are streamed from a
//! plain file or a zip.

use std::fmt;
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use serde::Deserializer;
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::lines::MAX_RECORD_BYTES;
use crate::import::error::{SourceResult, invalid};
use crate::sys::{decode, json};

pub(crate) const ZIP: &[u8] = b"PK\x03\x04";
const MAX_EXPANDED_BYTES: u64 = 16 << 30;
/// How far into a document its first keys are looked for.
const KEY_BYTES: u64 = 64 << 10;

/// The JSON in a file. It is null if the file is missing or malformed.
pub(crate) fn read_json(path: &Path) -> Value {
    let bytes = read_side_file(path).unwrap_or_default();
    json::parse(decode::lossy(&bytes).as_bytes()).unwrap_or_default()
}

/// The JSON in zstd `frames`. `None` if it is malformed, or over [`MAX_RECORD_BYTES`].
pub(crate) fn expanded(frames: &[u8]) -> Option<Value> {
    let mut bytes = Vec::new();
    zstd::Decoder::new(frames).ok()?.take(MAX_RECORD_BYTES).read_to_end(&mut bytes).ok()?;
    json::parse(&bytes).ok()
}

/// Calls `read` with the content and size of the file or, in a zip, of each `conversations*.json`. Nothing
/// else in a zip is expanded.
pub(crate) fn each_list(
    path: &Path,
    mut read: impl FnMut(&mut dyn Read, u64) -> SourceResult,
) -> SourceResult {
    let mut file = File::open(path)?;
    let mut start = [0; ZIP.len()];
    let is_zip = file.read_exact(&mut start).is_ok() && start == ZIP;
    file.rewind()?;
    if !is_zip {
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
    }
    let expanded_bytes = lists.iter().map(|&(_, bytes)| bytes).fold(0, u64::saturating_add);
    if expanded_bytes > MAX_EXPANDED_BYTES {
        return Err(invalid(
            "its conversations expand past the limit of 16 GiB for a zip; unpack it, and import the folder",
        ));
    }
    for (index, bytes) in lists {
        // A zip may understate an entry's size, so reading stops at the size that was checked.
        let mut list = zip.by_index(index).map_err(broken)?.take(bytes);
        read(&mut list, bytes)?;
    }
    Ok(())
}

/// The keys of a file's first JSON object, as far as they lie within [`KEY_BYTES`].
pub(crate) fn first_keys(path: &Path) -> Vec<String> {
    let mut keys = Vec::new();
    let _ = each_list(path, |list, _| {
        if keys.is_empty() {
            let mut start =
                serde_json::Deserializer::from_reader(BufReader::new(decode::reader(list.take(KEY_BYTES))));
            // Parsing fails where the input is cut off, but the keys before that point have been collected.
            let _ = Keys(&mut keys).deserialize(&mut start);
        }
        Ok(())
    });
    keys
}

/// Collects the keys of an object, or of the first object in a list, and discards the values.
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

/// The content of a side file. `None` unless it is a regular file of at most [`MAX_RECORD_BYTES`], and neither
/// the file nor its folder is a symlink.
pub(crate) fn read_side_file(path: &Path) -> Option<Vec<u8>> {
    let metadata = path.symlink_metadata().ok()?;
    let is_in_linked_folder = path.parent().is_some_and(Path::is_symlink);
    if !metadata.is_file() || is_in_linked_folder || metadata.len() > MAX_RECORD_BYTES {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(metadata.len()).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// A long tool output that an agent saved in a file of its own.
///
/// Only the file name is taken from the path in the transcript, so a transcript cannot point outside
/// `folder`.
pub(crate) fn spilled_output(folder: &Path, named: &str) -> Option<Vec<u8>> {
    read_side_file(&folder.join(Path::new(named).file_name()?))
}
