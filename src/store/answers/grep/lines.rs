//! Matching one text line by line, with ripgrep's own libraries.

use std::borrow::Cow;
use std::io::{self, Cursor, Read};
use std::ops::Range;

use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};

use super::GrepQuery;
use crate::model::error::{Error, Result};
use crate::store::read::chunks::Chunks;
use crate::store::read::list;
use crate::sys::text;

const MAX_LINE_BYTES: usize = 64 << 20;
/// How much of a line is given, and how much of that comes before its first match if it has to be cut.
const SHOWN_BYTES: usize = 500;
const LEAD_BYTES: usize = 120;

pub(super) struct Pattern(RegexMatcher);

pub(super) struct LineFinder<'a> {
    pattern: &'a Pattern,
    /// A matcher keeps scratch space that is quick to reach only for one thread, so each finder has its own.
    matcher: RegexMatcher,
    searcher: Searcher,
}

pub(super) struct Line {
    pub(super) number: u64,
    pub(super) is_match: bool,
    pub(super) text: String,
    pub(super) highlights: Vec<Range<usize>>,
}

/// Passes on the number, the bytes and whether it matches of each line, for as long as the function returns true.
struct LineSink<F>(F);

/// Content as a stream of bytes. It keeps the store's own error, of which the searcher would pass on only the text.
struct ChunkReader<'a> {
    chunks: Chunks<'a>,
    current: Cursor<Cow<'a, [u8]>>,
    failure: Option<Error>,
}

impl Pattern {
    pub(super) fn of(query: &GrepQuery) -> Result<Self> {
        RegexMatcherBuilder::new()
            .fixed_strings(query.fixed)
            .case_insensitive(query.ignore_case)
            .word(query.whole_words)
            .multi_line(true)
            .crlf(true)
            .build(list::checked_query(&query.pattern)?)
            .map(Self)
            .map_err(|error| Error::pattern(&error))
    }
}

impl<'a> LineFinder<'a> {
    pub(super) fn new(pattern: &'a Pattern, lines_before: usize, lines_after: usize) -> Self {
        let searcher = SearcherBuilder::new()
            .line_terminator(LineTerminator::crlf())
            .before_context(lines_before)
            .after_context(lines_after)
            .bom_sniffing(false)
            .heap_limit(Some(MAX_LINE_BYTES))
            .build();
        Self { pattern, matcher: pattern.0.clone(), searcher }
    }

    pub(super) fn has_match(&mut self, text: &[u8]) -> bool {
        let mut has_match = false;
        let sink = LineSink(|_, _: &[u8], _| {
            has_match = true;
            false
        });
        self.searcher.search_slice(&self.matcher, text, sink).is_err() || has_match
    }

    pub(super) fn has_match_in(&mut self, chunks: Chunks) -> io::Result<bool> {
        let mut has_match = false;
        let sink = LineSink(|_, _: &[u8], _| {
            has_match = true;
            false
        });
        self.searcher.search_reader(&self.matcher, ChunkReader::new(chunks), sink)?;
        Ok(has_match)
    }

    /// Calls `take` with each line that matches or is beside one that does, for as long as it returns true. Returns
    /// false if the content is damaged or has a line that is too long.
    pub(super) fn each_line(
        &mut self,
        chunks: Chunks,
        mut take: impl FnMut(Line) -> Result<bool>,
    ) -> Result<bool> {
        let mut reader = ChunkReader::new(chunks);
        let mut taken = Ok(true);
        let sink = LineSink(|number, bytes: &[u8], is_match| {
            taken = take(Line::of(self.pattern, number, bytes, is_match));
            matches!(taken, Ok(true))
        });
        let searched = self.searcher.search_reader(&self.matcher, &mut reader, sink);
        taken?;
        match reader.failure {
            Some(error) if !error.is_gap() => Err(error),
            _ => Ok(searched.is_ok()),
        }
    }
}

impl Line {
    fn of(Pattern(matcher): &Pattern, number: u64, bytes: &[u8], is_match: bool) -> Self {
        let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        let first_match = matcher.find(bytes).ok().flatten().map_or(0, |found| found.start());
        let start = first_match.saturating_sub(LEAD_BYTES).min(bytes.len().saturating_sub(SHOWN_BYTES));
        let start = if start == 0 { 0 } else { text::cut_after(bytes, start) };
        let end = if bytes.len() <= start + SHOWN_BYTES {
            bytes.len()
        } else {
            text::cut_before(bytes, start + SHOWN_BYTES)
        };

        let ellipsis = |is_cut| if is_cut { "…" } else { "" };
        let text =
            [ellipsis(start > 0), &String::from_utf8_lossy(&bytes[start..end]), ellipsis(end < bytes.len())]
                .concat();
        let mut highlights = Vec::new();
        let _ = matcher.find_iter(text.as_bytes(), |found| {
            let range = found.start()..found.end();
            highlights.extend(Some(range).filter(|range| is_match && text.get(range.clone()).is_some()));
            true
        });
        Self { number, is_match, text, highlights }
    }
}

impl<F: FnMut(u64, &[u8], bool) -> bool> Sink for LineSink<F> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        Ok((self.0)(line.line_number().unwrap_or_default(), line.bytes(), true))
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        Ok((self.0)(line.line_number().unwrap_or_default(), line.bytes(), false))
    }
}

impl<'a> ChunkReader<'a> {
    fn new(chunks: Chunks<'a>) -> Self {
        Self { chunks, current: Cursor::default(), failure: None }
    }
}

impl Read for ChunkReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            match self.chunks.next() {
                None => return Ok(0),
                Some(Ok(chunk)) => self.current = Cursor::new(chunk),
                Some(Err(error)) => return Err(io::Error::other(self.failure.insert(error).to_string())),
            }
        }
        self.current.read(buffer)
    }
}
