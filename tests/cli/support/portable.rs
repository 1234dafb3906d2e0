//! What tests need in order to run the same on Linux, macOS and Windows.

use std::fs;
use std::path::Path;

/// How `echo` ends a line.
pub(crate) const LINE_END: &str = if cfg!(windows) { "\r\n" } else { "\n" };

/// One of two command lines that do the same, for bash and for cmd.
pub(crate) fn shell_line<'a>(bash: &'a str, cmd: &'a str) -> &'a str {
    if cfg!(windows) { cmd } else { bash }
}

/// Whether `status` is that of a process after `Child::kill`.
pub(crate) fn was_killed(status: i32) -> bool {
    status == if cfg!(windows) { 1 } else { -1 }
}

/// Checks that only its owner may use a file. Windows has no modes, so there it need only exist.
#[track_caller]
pub(crate) fn assert_private(path: &Path) {
    assert!(path.is_file(), "{path:?}");
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600, "{path:?}");
}

/// Copies all that is in the folder `from` into `to`, which is made if need be.
pub(crate) fn copy_folder(from: impl AsRef<Path>, to: impl AsRef<Path>) {
    for entry in walkdir::WalkDir::new(&from).into_iter().map(Result::unwrap) {
        let copy = to.as_ref().join(entry.path().strip_prefix(&from).unwrap());
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy).unwrap();
        } else {
            // A copy of a read-only file would be read-only too.
            fs::write(copy, fs::read(entry.path()).unwrap()).unwrap();
        }
    }
}
