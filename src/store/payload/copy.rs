//! Copying payload files into a backup.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::Payloads;
use crate::model::content::{MAX_ITEM_BYTES, Sha256Sum};
use crate::model::error::{IoContext, Result};
use crate::sys::{files, private};

impl Payloads {
    /// Copies the `wanted` payloads durably into another store's folder. Returns how many of them neither store has.
    ///
    /// A file that is there already stays, unless it differs from a sound one here.
    pub(in crate::store) fn copy_to(
        &self,
        other: &Self,
        wanted: &[Sha256Sum],
        mut progress: impl FnMut(u64, u64),
    ) -> Result<u64> {
        let mut missing = 0;
        for (done, sha256) in (0..).zip(wanted) {
            progress(done, wanted.len() as u64);
            let from = self.path(sha256);
            let to = other.path(sha256);
            if to.exists() && (are_equal(&from, &to) || !is_sound(&from, sha256)) {
                continue;
            }
            match File::open(&from) {
                Err(error) if error.kind() == ErrorKind::NotFound => missing += 1,
                source => copy(source.on("read", &from)?, &to)?,
            }
        }
        if other.folder.exists() {
            private::sync_folder(&other.folder)?;
        }
        Ok(missing)
    }
}

fn copy(mut source: File, to: &Path) -> Result<()> {
    let folder = private::parent_of(to);
    private::create_folder(folder)?;
    let mut copy = private::temporary_file(folder)?;
    io::copy(&mut source, copy.as_file_mut()).on("write", to)?;
    files::sync(copy.as_file()).on("write", to)?;
    private::replace(copy, to).on("write", to)
}

fn are_equal(one: &Path, other: &Path) -> bool {
    let digest = |path| File::open(path).and_then(sha256_of).ok();
    digest(one).is_some_and(|one| Some(one) == digest(other))
}

/// Whether a file expands to the content that it is named after.
fn is_sound(path: &Path, sha256: &Sha256Sum) -> bool {
    let content = File::open(path).and_then(zstd::Decoder::new);
    content.and_then(|content| sha256_of(content.take(MAX_ITEM_BYTES))).is_ok_and(|found| found == *sha256)
}

fn sha256_of(mut source: impl Read) -> io::Result<Sha256Sum> {
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 64 << 10];
    loop {
        match source.read(&mut buffer)? {
            0 => return Ok(hasher.finalize().into()),
            read => hasher.update(&buffer[..read]),
        }
    }
}
