//! Files that are rewritten whole: small ones that are read at once, and exports that are streamed, also from a zip.

use std::fmt;
use std::fs::File;
use std::io::{BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::Deserializer;
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::lines::MAX_LINE_BYTES;
use crate::import::error::{SourceResult, invalid};
use crate::sys::{decode, json};

pub(crate) const ZIP: &[u8] = b"PK\x03\x04";
const MAX_EXPANDED_BYTES: u64 = 16 << 30;
/// How far into a document its first keys are looked for.
const KEY_BYTES: u64 = 64 << 10;

/// A small file of JSON beside a transcript, or null.
pub(crate) fn beside(path: &Path, name: &str) -> Value {
    let bytes = sidecar(&path.with_file_name(name)).unwrap_or_default();
    json::parse(decode::lossy(&bytes).as_bytes()).unwrap_or_default()
}

/// Gives `read` the file, or each list of conversations in a zip, with its size. Nothing else in a zip is expanded.
pub(crate) fn each_list(
    path: &Path,
    mut read: impl FnMut(&mut dyn Read, u64) -> SourceResult,
) -> SourceResult {
    let mut file = File::open(path)?;
    let mut start = [0; ZIP.len()];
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
pub(crate) fn first_keys(path: &Path) -> Vec<String> {
    let mut keys = Vec::new();
    let _ = each_list(path, |list, _| {
        if keys.is_empty() {
            let mut start =
                serde_json::Deserializer::from_reader(BufReader::new(decode::reader(list.take(KEY_BYTES))));
            let _ = Keys(&mut keys).deserialize(&mut start);
        }
        Ok(())
    });
    keys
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

/// A sidecar's bytes, if it is a regular file, not a symlink, within the limit on a line.
pub(crate) fn sidecar(path: &Path) -> Option<Vec<u8>> {
    let is_linked = |path: &Path| path.is_symlink();
    let size = path
        .symlink_metadata()
        .ok()
        .filter(|file| file.is_file() && !path.parent().is_some_and(is_linked))?
        .len();
    let mut bytes = Vec::new();
    (size <= MAX_LINE_BYTES)
        .then(|| std::fs::File::open(path).ok()?.take(size).read_to_end(&mut bytes).ok())??;
    Some(bytes)
}

/// The whole of an output that a transcript only names. Only its file name is trusted.
pub(crate) fn spilled_output(folder: &Path, named: &str) -> Option<Vec<u8>> {
    sidecar(&folder.join(Path::new(named).file_name()?))
}
