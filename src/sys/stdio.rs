//! Messages on standard input and output, one to a line.

use std::io::{self, BufRead, Read, Write};

use futures_util::{Stream, stream};
use tokio::sync::mpsc;

use super::decode;

const MAX_LINE_BYTES: u64 = 256 << 20;

/// The lines of standard input that are not blank. A line that is too long is replaced with `{`, so that it
/// fails to parse.
pub(crate) fn incoming() -> impl Stream<Item = String> + Send + Unpin {
    let (sender, mut lines) = mpsc::unbounded_channel();
    // This is a plain thread, because a runtime that shuts down would wait for a read that never returns.
    std::thread::spawn(move || -> io::Result<()> {
        let mut input = io::stdin().lock();
        loop {
            let mut line = Vec::new();
            match input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? as u64 {
                0 => return Ok(()),
                MAX_LINE_BYTES if !line.ends_with(b"\n") => {
                    input.skip_until(b'\n')?;
                    line = b"{".into();
                }
                _ => {}
            }
            let line = decode::lossy(&line);
            let line = line.trim();
            if !line.is_empty() && sender.send(line.to_owned()).is_err() {
                return Ok(());
            }
        }
    });
    stream::poll_fn(move |context| lines.poll_recv(context))
}

pub(crate) fn send(line: String) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all((line + "\n").as_bytes())?;
    output.flush()
}
