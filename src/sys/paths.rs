//! Paths that may not exist, or may be another machine's.

use std::path::{Path, PathBuf};

/// The folder that an XDG `variable` names, or else its default under the home folder.
///
/// This is not `dirs::state_dir` or `dirs::config_dir`, as raw's paths are the same on every system.
pub(crate) fn base_folder(variable: &str, under_home: &str) -> Option<PathBuf> {
    match std::env::var_os(variable) {
        Some(folder) if !folder.is_empty() => Some(folder.into()),
        _ => Some(dirs::home_dir()?.join(under_home)),
    }
}

/// The canonical form of a path whose end need not exist.
pub(crate) fn resolved(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let mut existing = path.ancestors().filter(|above| above.exists());
    let (existing, real) = existing.find_map(|above| Some((above, above.canonicalize().ok()?)))?;
    Some(real.components().chain(path.strip_prefix(existing).ok()?.components()).collect())
}

/// Like [`Path::starts_with`], but many times faster. Both paths must be canonical.
pub(crate) fn is_under(path: &Path, folder: &Path) -> bool {
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(folder.as_os_str().as_encoded_bytes());
    matches!(rest, Some([] | [b'/', ..])) || rest.is_some() && folder.as_os_str() == "/"
}

/// What follows `folder` in `path`, if it is at or under it. Windows paths are compared as Windows would.
pub(crate) fn below(path: &Path, folder: &Path) -> Option<PathBuf> {
    let (Some(names), Some(start)) = (windows_names(path), windows_names(folder)) else {
        return path.strip_prefix(folder).ok().map(Path::to_owned);
    };
    let (same, rest) = names.split_at_checked(start.len())?;
    same.iter().zip(start).all(|(a, b)| a.to_lowercase() == b.to_lowercase()).then(|| rest.iter().collect())
}

pub(crate) fn is_of_windows(path: &Path) -> bool {
    windows_names(path).is_some()
}

/// The names in `C:\a\b`, `c:/a/b`, `\\?\C:\a\b` or `\\host\a\b`.
fn windows_names(path: &Path) -> Option<Vec<&str>> {
    let path = path.to_str()?;
    let is_windows = matches!(path.as_bytes(), [b'\\', b'\\', ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', ..]);
    let plain = path.trim_start_matches(r"\\?\UNC\").trim_start_matches(r"\\?\");
    is_windows.then(|| plain.split(['\\', '/']).filter(|name| !matches!(*name, "" | "." | "..")).collect())
}
