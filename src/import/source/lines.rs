//! Reading JSON Lines leniently. A file may have a BOM, CRLF, blank lines, runs of NULs, two records on
//! one line, or half a line at its end.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::fields::Fields;
use super::file;
use crate::import::error::{SourceResult, invalid};
use crate::import::report::{MAX_LISTED, SkippedRecord};
use crate::sys::json;

/// The most that is held in memory as one piece: a line, a document or a side file.
pub(crate) const MAX_RECORD_BYTES: u64 = 256 << 20;
/// How many records at the start of a file are searched for its format and its header.
pub(crate) const OPENING_RECORDS: usize = 50;
/// The BOM is skipped here and not by a decoder, because bookmarks are offsets into the raw file, and files that
/// were concatenated have several.
const BOM: &[u8] = "\u{feff}".as_bytes();
const BUFFER_BYTES: usize = 64 << 10;
const LONG_LINE_BYTES: u64 = 16 << 20;
const CRLF_BYTES: u64 = 2;

/// Reads the records of one file, and notes the lines that it has to skip.
pub(crate) struct Lines {
    path: PathBuf,
    reader: Box<dyn BufRead>,
    /// The fields that a record must have if its line does. It may have the others too.
    pub(crate) wanted: Fields,
    /// The current line, which may have several records.
    buffer: Vec<u8>,
    /// Where the last record is in `buffer`, and where the rest of the line starts.
    record: Range<usize>,
    unread: usize,
    /// The number of the last line that was read, from 1.
    pub(crate) line: u64,
    /// The last line had no line end. Reading stops, because anything appended since is the rest of that
    /// line.
    pub(crate) has_ended: bool,
    /// The offset at which the last record started.
    pub(crate) offset: u64,
    /// The offset at which the next record starts.
    pub(crate) end: u64,
    /// What `offset` would be if the file had no BOM, CR or blank line.
    pub(crate) clean_offset: u64,
    clean_end: u64,
    pub(crate) skipped: Vec<SkippedRecord>,
    pub(crate) skipped_count: u64,
}

/// JSON Lines that can be read from any offset, as often as needed.
#[derive(Clone, Copy)]
pub(crate) enum LineSource<'a> {
    File(&'a Path),
    Memory(&'a SharedBytes),
}

/// Bytes that any number of readers can have at once.
#[derive(Clone, Default)]
pub(crate) struct SharedBytes(pub(crate) Arc<Vec<u8>>);

impl LineSource<'_> {
    pub(crate) fn open_at(self, offset: u64) -> io::Result<Lines> {
        match self {
            Self::File(path) => Lines::open_at(path, offset),
            Self::Memory(bytes) => {
                let mut reader = io::Cursor::new(bytes.clone());
                reader.set_position(offset);
                Ok(Lines::of(Path::new(""), Box::new(reader), offset))
            }
        }
    }
}

impl AsRef<[u8]> for SharedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Lines {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        Self::open_at(path, 0)
    }

    /// Reads the record at `offset` again.
    pub(crate) fn record_at(path: &Path, offset: u64) -> io::Result<Value> {
        Ok(Self::open_at(path, offset)?.next()?.unwrap_or_default())
    }

    /// The first record for which `is_header` holds, among the file's first [`OPENING_RECORDS`].
    pub(crate) fn header(path: &Path, is_header: impl Fn(&Value) -> bool) -> SourceResult<Value> {
        let mut lines = Self::open(path)?;
        for _ in 0..OPENING_RECORDS {
            match lines.next()? {
                Some(record) if is_header(&record) => return Ok(record),
                Some(_) => {}
                None => break,
            }
        }
        Err(invalid(format!("the session's header is not among its first {OPENING_RECORDS} records")))
    }

    pub(crate) fn open_at(path: &Path, offset: u64) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let reader: Box<dyn BufRead> = if file::is_compressed(path) {
            let mut decoder = BufReader::new(zstd::Decoder::new(file)?);
            io::copy(&mut decoder.by_ref().take(offset), &mut io::sink())?;
            Box::new(decoder)
        } else {
            file.seek(SeekFrom::Start(offset))?;
            Box::new(BufReader::with_capacity(BUFFER_BYTES, file))
        };
        Ok(Self::of(path, reader, offset))
    }

    /// `reader` must be at `offset`.
    fn of(path: &Path, reader: Box<dyn BufRead>, offset: u64) -> Self {
        Self {
            path: path.to_owned(),
            reader,
            wanted: Fields::All,
            buffer: Vec::new(),
            record: 0..0,
            unread: 0,
            line: 0,
            has_ended: false,
            offset,
            end: offset,
            clean_offset: 0,
            clean_end: 0,
            skipped: Vec::new(),
            skipped_count: 0,
        }
    }

    /// The next JSON object. Other lines are skipped and noted.
    pub(crate) fn next(&mut self) -> io::Result<Option<Value>> {
        while self.unread < self.buffer.len() || self.read_line()? {
            self.offset = self.end;
            let rest = &self.buffer[self.unread..];
            let mut text = rest.strip_prefix(BOM).unwrap_or(rest).trim_ascii();
            let strictly_parsed = self.wanted.parse(text);
            let first_bytes = if strictly_parsed.is_err() { first_of_several(text) } else { None };
            let mut taken = rest.len();
            if let Some(bytes) = first_bytes {
                taken = rest.trim_ascii_end().len() - (text.len() - bytes);
                text = &text[..bytes];
            }
            let mut parsed = strictly_parsed.or_else(|_| json::parse(text));
            self.record = self.unread..self.unread + taken;
            self.unread += taken;
            self.end += taken as u64;
            let is_whole = self.buffer.ends_with(b"\n");
            self.has_ended = !is_whole && first_bytes.is_none();
            if text.is_empty() {
                continue;
            }
            self.clean_offset = self.clean_end;
            self.clean_end += text.len() as u64 + u64::from(first_bytes.is_none());
            // A crash can leave a run of NULs with the next record straight after it.
            let last_nul = if parsed.is_err() { text.iter().rposition(|&byte| byte == 0) } else { None };
            if let Some(last_nul) = last_nul {
                parsed = json::parse(&text[last_nul + 1..]);
            }
            match (last_nul, &parsed) {
                (Some(_), _) => self.skip("it holds NUL bytes", false),
                (None, Ok(Value::Object(_))) => {}
                (None, Ok(_)) => self.skip("it is not a JSON object", false),
                (None, Err(error)) if !is_whole && error.is_eof() => self.skip("it is unfinished", true),
                (None, Err(error)) => self.skip(&error.to_string().replace(" line 1 ", " "), false),
            }
            if let Ok(record @ Value::Object(_)) = parsed {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    /// The last record as it is written, with any line end.
    pub(crate) fn written(&self) -> &[u8] {
        &self.buffer[self.record.clone()]
    }

    /// Fills the buffer with the next line that is not too long. Returns false at the end of the file.
    fn read_line(&mut self) -> io::Result<bool> {
        self.unread = 0;
        loop {
            self.buffer.clear();
            if self.has_ended
                || add_line(&mut self.reader, MAX_RECORD_BYTES + CRLF_BYTES, &mut self.buffer)? == 0
            {
                return Ok(false);
            }
            self.line += 1;
            if self.buffer.trim_ascii_end().len() as u64 <= MAX_RECORD_BYTES {
                return Ok(true);
            }
            self.end += self.buffer.len() as u64;
            if !self.buffer.ends_with(b"\n") {
                self.end += self.reader.skip_until(b'\n')? as u64;
            }
            self.buffer = Vec::new();
            self.skip("it is over the limit of 256 MiB", false);
        }
    }

    /// Notes that the last line was skipped. An `unfinished` line is listed, but does not count as
    /// unreadable.
    pub(crate) fn skip(&mut self, reason: &str, unfinished: bool) {
        if !unfinished {
            self.skipped_count += 1;
        }
        if self.skipped.len() < MAX_LISTED {
            self.skipped.push(SkippedRecord {
                path: self.path.clone(),
                line: self.line,
                reason: reason.to_owned(),
                unfinished,
            });
        }
    }
}

/// Adds the rest of the current line to `buffer`, or only `limit` bytes of it. Returns how many bytes that was.
pub(super) fn add_line(reader: &mut impl BufRead, limit: u64, buffer: &mut Vec<u8>) -> io::Result<usize> {
    let mut line = reader.take(limit);
    let start = line.by_ref().take(LONG_LINE_BYTES).read_until(b'\n', buffer)?;
    if (start as u64) < LONG_LINE_BYTES || buffer.ends_with(b"\n") {
        return Ok(start);
    }
    // Doubling the buffer up to the limit could take three times as much memory. Room that is never used takes none.
    buffer.reserve_exact(line.limit() as usize);
    Ok(start + line.read_until(b'\n', buffer)?)
}

/// The length of the object at the start of `text`, if another starts straight after it.
fn first_of_several(text: &[u8]) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let (first, rest) = text.split_at(values.byte_offset());
    let rest = rest.strip_prefix(BOM).unwrap_or(rest).trim_ascii_start();
    (first.starts_with(b"{") && rest.starts_with(b"{")).then_some(first.len())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tempfile::NamedTempFile;

    use super::*;

    fn file_with(bytes: &[u8], suffix: &str) -> NamedTempFile {
        let file = NamedTempFile::with_suffix(suffix).unwrap();
        std::fs::write(&file, bytes).unwrap();
        file
    }

    /// The field `n` of each record that is left.
    fn numbers(lines: &mut Lines) -> Vec<u64> {
        std::iter::from_fn(|| lines.next().unwrap()).map(|record| record["n"].as_u64().unwrap()).collect()
    }

    #[test]
    fn a_bom_crlf_and_blank_lines_change_only_the_raw_offsets() {
        let file = file_with("\u{feff}{\"n\":1}\r\n\r\n\u{feff}{\"n\":2}\n".as_bytes(), ".jsonl");
        let mut lines = Lines::open(file.path()).unwrap();
        assert_eq!(numbers(&mut lines), [1, 2]);
        assert_eq!((lines.line, lines.offset, lines.end, lines.clean_offset), (3, 14, 25, 8));
        assert!(lines.skipped.is_empty());
    }

    #[test]
    fn records_that_share_a_line_each_have_their_own_offset() {
        let file = file_with(b"{\"n\":1}{\"n\":2} {\"n\":3}\r\n{\"n\":4}{\"n\":5}{\"n", ".jsonl");
        let mut lines = Lines::open(file.path()).unwrap();
        for number in 1..=5 {
            assert_eq!(lines.next().unwrap(), Some(json!({ "n": number })));
            assert_eq!(Lines::record_at(file.path(), lines.offset).unwrap(), json!({ "n": number }));
        }
        assert_eq!(lines.next().unwrap(), None);
        assert_eq!(
            Vec::from_iter(lines.skipped.iter().map(|skip| (skip.line, skip.unfinished))),
            [(2, true)]
        );
    }

    #[test]
    fn a_bad_line_is_noted_and_the_rest_is_read() {
        for (text, records, reason, unfinished) in [
            ("[]\n{\"n\":2}\n", &[2][..], "it is not a JSON object", false),
            ("oops\n{\"n\":2}\n", &[2], "expected value at column 1", false),
            ("{\"n\0\0{\"n\":1}\n{\"n\":2}\n", &[1, 2], "it holds NUL bytes", false),
            ("{\"n\":", &[], "it is unfinished", true),
        ] {
            let file = file_with(text.as_bytes(), ".jsonl");
            let mut lines = Lines::open(file.path()).unwrap();
            assert_eq!(numbers(&mut lines), records, "{text}");
            let skipped = lines.skipped.iter().map(|skip| (skip.line, &*skip.reason, skip.unfinished));
            assert_eq!(Vec::from_iter(skipped), [(1, reason, unfinished)]);
            assert_eq!(lines.skipped_count, u64::from(!unfinished), "{text}");
        }
    }

    #[test]
    fn the_rest_of_a_half_written_line_is_not_read_as_a_line() {
        let file = file_with(b"{\"n\":1}\n{\"a\":", ".jsonl");
        let mut lines = Lines::open(file.path()).unwrap();
        assert_eq!(numbers(&mut lines), [1]);
        std::fs::write(&file, b"{\"n\":1}\n{\"a\":{\"n\":2}\n").unwrap();
        assert_eq!(lines.next().unwrap(), None);
    }

    #[test]
    fn an_offset_means_the_same_in_a_plain_and_a_compressed_file() {
        let text = b"{\"n\":1}\n{\"n\":2}";
        let compressed = zstd::encode_all(&text[..], 0).unwrap();
        for file in [file_with(text, ".jsonl"), file_with(&compressed, ".jsonl.zst")] {
            assert_eq!(Lines::record_at(file.path(), 8).unwrap(), json!({ "n": 2 }));
        }
    }

    #[test]
    fn a_header_is_looked_for_only_among_the_opening_records() {
        for (before, header) in [(OPENING_RECORDS - 1, Some(json!({ "n": 1 }))), (OPENING_RECORDS, None)] {
            let file = file_with(("{}\n".repeat(before) + "{\"n\":1}\n").as_bytes(), ".jsonl");
            assert_eq!(Lines::header(file.path(), |record| record["n"] == 1).ok(), header);
        }
    }
}
