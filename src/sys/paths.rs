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

/// The paths at which a program of this `name` would be found.
pub(crate) fn on_path(name: &str) -> impl Iterator<Item = PathBuf> {
    let folders = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    folders.into_iter().filter(|folder| folder.is_absolute()).map(move |folder| folder.join(name))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_under_a_folder_only_at_a_separator() {
        for (path, folder, expected) in [
            ("/a/b", "/a", true),
            ("/a", "/a", true),
            ("/a", "/", true),
            ("/ab", "/a", false),
            ("/a", "/a/b", false),
        ] {
            assert_eq!(is_under(path.as_ref(), folder.as_ref()), expected, "{path} in {folder}");
        }
    }

    #[test]
    fn only_windows_paths_ignore_case_and_the_kind_of_separator() {
        for (path, folder, rest) in [
            ("/a/b/c", "/a", Some("b/c")),
            ("/A/b", "/a", None),
            (r"C:\Work\App\Src", "c:/work", Some("App/Src")),
            (r"\\?\C:\a\b", r"C:\a\", Some("b")),
            (r"\\?\UNC\host\a\b", r"\\HOST\a", Some("b")),
            (r"C:\a", r"C:\a", Some("")),
            (r"C:\ab", r"C:\a", None),
            (r"D:\a\b", r"C:\a", None),
        ] {
            assert_eq!(below(path.as_ref(), folder.as_ref()), rest.map(PathBuf::from), "{path} in {folder}");
        }
    }

    #[test]
    fn symlinks_are_resolved_even_if_the_end_of_the_path_is_missing() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path().canonicalize().unwrap();
        std::fs::create_dir(folder.join("real")).unwrap();
        std::os::unix::fs::symlink("real", folder.join("link")).unwrap();
        assert_eq!(resolved(&folder.join("link/not/there")), Some(folder.join("real/not/there")));
    }
}
