//! JSON Lines as they are found: with a BOM, CRLF, blank lines, holes of NULs, or half a line at the end.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::file;
use crate::import::error::{SourceResult, invalid};
use crate::import::report::{MAX_LISTED, SkippedRecord};
use crate::sys::json;

pub(crate) const MAX_LINE_BYTES: u64 = 256 << 20;
/// How many records of a file are looked at for its format and its header.
pub(crate) const OPENING_RECORDS: usize = 50;
/// It is skipped here and not by a decoder, as bookmarks are offsets into the file, and joined files have several.
const BOM: &[u8] = "\u{feff}".as_bytes();

pub(crate) struct Lines {
    path: PathBuf,
    reader: Box<dyn BufRead>,
    buffer: Vec<u8>,
    pub(crate) line: u64,
    /// The last line had no end. Whatever follows it now is the rest of it, not a line.
    pub(crate) has_ended: bool,
    /// Where the last record started, and where the next line does.
    pub(crate) offset: u64,
    pub(crate) end: u64,
    /// The same two places, had the file no BOM, CR or blank line.
    pub(crate) clean_offset: u64,
    clean_end: u64,
    pub(crate) skipped: Vec<SkippedRecord>,
    pub(crate) skipped_count: u64,
}

impl Lines {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        Self::open_at(path, 0)
    }

    /// The record that was read at `offset` before.
    pub(crate) fn record_at(path: &Path, offset: u64) -> io::Result<Value> {
        Ok(Self::open_at(path, offset)?.next()?.unwrap_or_default())
    }

    /// The first of a file's opening records that `is_header`. Others may come before it.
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
            Box::new(BufReader::with_capacity(64 << 10, file))
        };
        let (buffer, skipped) = Default::default();
        let path = path.to_owned();
        Ok(Self {
            path,
            reader,
            buffer,
            line: 0,
            has_ended: false,
            offset,
            end: offset,
            clean_offset: 0,
            clean_end: 0,
            skipped,
            skipped_count: 0,
        })
    }

    /// The next line that is a JSON object. Others are noted and passed over.
    pub(crate) fn next(&mut self) -> io::Result<Option<Value>> {
        while !self.has_ended {
            self.buffer.clear();
            let read =
                self.reader.by_ref().take(MAX_LINE_BYTES + 2).read_until(b'\n', &mut self.buffer)? as u64;
            if read == 0 {
                break;
            }
            let is_whole = self.buffer.ends_with(b"\n");
            self.line = self.line + 1;
            self.offset = self.end;
            self.end = self.end + read;
            if self.buffer.trim_ascii_end().len() as u64 > MAX_LINE_BYTES {
                self.end += if is_whole { 0 } else { self.reader.skip_until(b'\n')? as u64 };
                self.buffer = Vec::new();
                self.skip("it is over the limit of 256 MiB", false);
                continue;
            }
            self.has_ended = !is_whole;

            let text = self.buffer.strip_prefix(BOM).unwrap_or(&self.buffer).trim_ascii();
            if text.is_empty() {
                continue;
            }
            self.clean_offset = self.clean_end;
            self.clean_end = self.clean_end + text.len() as u64 + 1;
            let whole = json::parse::<Value>(text);
            // A crash can leave a run of NULs with the next record straight after it.
            let hole = whole.is_err().then(|| text.iter().rposition(|&byte| byte == 0)).flatten();
            let parsed = hole.map_or(whole, |last| json::parse(&text[last + 1..]));
            match (hole, &parsed) {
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

    /// Notes that the last line was of no use.
    pub(crate) fn skip(&mut self, reason: &str, unfinished: bool) {
        self.skipped_count += u64::from(!unfinished);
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
