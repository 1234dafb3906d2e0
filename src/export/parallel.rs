//! Writing the parts of a document on several threads, and putting them out in order.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

const MAX_THREADS: usize = 4;
/// A thread gets no further ahead than this many pieces of about this size.
const PIECES_AHEAD: usize = 8;
const PIECE_BYTES: usize = 120 << 10;

/// Where one thread writes.
pub(super) struct Pipe {
    piece: Vec<u8>,
    sender: SyncSender<Sent>,
}

enum Sent {
    Piece(Vec<u8>),
    EndOfPart(io::Result<()>),
}

pub(super) fn write_all<T: Sync>(
    out: &mut impl Write,
    parts: &[T],
    write: impl Fn(&mut Pipe, &T) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let threads =
        thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MAX_THREADS).min(parts.len());
    let write = &write;
    thread::scope(|scope| {
        let start = |first| {
            let (sender, receiver) = mpsc::sync_channel(PIECES_AHEAD);
            let mut pipe = Pipe { piece: Vec::new(), sender };
            scope.spawn(move || {
                parts.iter().skip(first).step_by(threads).try_for_each(|part| {
                    let written = write(&mut pipe, part).and_then(|()| pipe.flush());
                    pipe.sender.send(Sent::EndOfPart(written)).ok()
                })
            });
            receiver
        };
        let receivers = Vec::from_iter((0..threads).map(start));
        for receiver in receivers.iter().cycle().take(parts.len()) {
            loop {
                match receiver.recv().map_err(io::Error::other)? {
                    Sent::Piece(piece) => out.write_all(&piece)?,
                    Sent::EndOfPart(written) => break written?,
                }
            }
        }
        Ok(())
    })
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.piece.len() + bytes.len() > PIECE_BYTES {
            self.flush()?;
        }
        self.piece.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let piece = std::mem::replace(&mut self.piece, Vec::with_capacity(PIECE_BYTES));
        self.sender.send(Sent::Piece(piece)).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}
