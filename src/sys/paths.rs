//! Paths that may not exist, or may be another machine's.

use std::ffi::OsStr;
use std::io;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

/// Whether the usual file system ignores letter case, and on macOS also how an accent is encoded.
pub(crate) const HAVE_MANY_SPELLINGS: bool = cfg!(any(windows, target_os = "macos"));

/// The top folder of the drive with this letter, on a system that has drives.
pub(crate) fn top_of_drive(letter: &str) -> Option<PathBuf> {
    (cfg!(windows) && letter.len() == 1).then(|| format!(r"{letter}:\").into())
}

/// What all such spellings of a name have in common.
pub(crate) fn folded(name: &str) -> String {
    name.to_lowercase().nfc().collect()
}

/// The absolute path of an existing file, with no link in it, and in the letter case that it has on disk.
///
/// On Windows it never starts with `\\?\`, however long it is, so that one folder has one spelling.
pub(crate) fn canonical(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    path.as_ref().canonicalize().map(|path| normalised(&path))
}

/// `path` with no `.` and no doubled separator. On Windows, a path of that system also gets its usual spelling.
pub(crate) fn normalised(path: &Path) -> PathBuf {
    match windows_names(path).as_deref() {
        Some([first, rest @ ..]) if cfg!(windows) && first.ends_with(':') => {
            format!(r"{}\{}", first.to_uppercase(), rest.join(r"\")).into()
        }
        Some(names) if cfg!(windows) => format!(r"\\{}", names.join(r"\")).into(),
        // Collecting the names would give another system's path backslashes.
        None if cfg!(windows) => path.to_owned(),
        _ => path.components().collect(),
    }
}

/// `path` with `/` between its names, as Git and the store's facts spell it on every system.
pub(crate) fn with_slashes(path: &Path) -> String {
    let text = path.to_string_lossy();
    if cfg!(windows) || is_of_windows(path) { text.replace('\\', "/") } else { text.into() }
}

/// Like [`Path::join`], but the paths may be another system's, and then keep its separator.
pub(crate) fn joined(folder: &Path, path: &Path) -> PathBuf {
    match folder.join(path) {
        _ if is_absolute_anywhere(path) => path.to_owned(),
        whole => with_own_separators(whole),
    }
}

/// `path` without the backslashes that Rust's functions on Windows give to a path of any system.
pub(crate) fn with_own_separators(path: PathBuf) -> PathBuf {
    if cfg!(windows) && !is_of_windows(&path) { with_slashes(&path).into() } else { path }
}

/// Whether two paths without links are spellings of one.
pub(crate) fn are_same(one: &Path, other: &Path) -> bool {
    one == other || HAVE_MANY_SPELLINGS && folded(&with_slashes(one)) == folded(&with_slashes(other))
}

/// Whether `path` is absolute on the system that it comes from.
pub(crate) fn is_absolute_anywhere(path: &Path) -> bool {
    path.has_root() || is_of_windows(path)
}

/// The canonical form of a path whose end need not exist.
pub(crate) fn resolved(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let mut existing = path.ancestors().filter(|above| above.exists());
    let (existing, real) = existing.find_map(|above| Some((above, canonical(above).ok()?)))?;
    Some(real.components().chain(path.strip_prefix(existing).ok()?.components()).collect())
}

/// How to spell a path that leads nowhere now. Windows tells a program its folder as that was typed, so there the part
/// that still exists is given its spelling on disk.
pub(crate) fn likeliest_spelling(path: &Path) -> PathBuf {
    let path = normalised(path);
    cfg!(windows).then(|| resolved(&path)).flatten().unwrap_or(path)
}

/// Like [`Path::starts_with`], but many times faster. Both paths must be canonical.
pub(crate) fn is_under(path: &Path, folder: &Path) -> bool {
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(folder.as_os_str().as_encoded_bytes());
    rest.is_some_and(|rest| {
        rest.first().is_none_or(|&next| next == MAIN_SEPARATOR as u8)
            || folder.parent().is_none() && folder.has_root()
    })
}

/// What follows `folder` in `path`, if it is at or under it. On macOS, and for Windows paths, any spelling will do.
pub(crate) fn below(path: &Path, folder: &Path) -> Option<PathBuf> {
    match (names_of_any_spelling(path), names_of_any_spelling(folder)) {
        (Some(names), Some(start)) => after_any_spelling(&names, &start),
        _ => path.strip_prefix(folder).ok().map(Path::to_owned),
    }
}

/// The names in `path`, if it is from a system on which a name has many spellings.
fn names_of_any_spelling(path: &Path) -> Option<Vec<&str>> {
    match windows_names(path) {
        None if cfg!(target_os = "macos") => macos_names(path),
        names => names,
    }
}

/// The names that follow `start`, if `names` begins with some spelling of it.
fn after_any_spelling(names: &[&str], start: &[&str]) -> Option<PathBuf> {
    let (same, rest) = names.split_at_checked(start.len())?;
    same.iter().zip(start).all(|(a, b)| folded(a) == folded(b)).then(|| rest.iter().collect())
}

/// The names in an absolute path of macOS, where `/tmp`, `/var` and `/etc` are links to the same names under `/private`.
fn macos_names(path: &Path) -> Option<Vec<&str>> {
    let mut names: Vec<&str> =
        path.strip_prefix("/").ok()?.iter().map(OsStr::to_str).collect::<Option<_>>()?;
    if matches!(names[..], ["tmp" | "var" | "etc", ..]) {
        names.insert(0, "private");
    }
    Some(names)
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
            let [path, folder] = [path, folder].map(|path| path.replace('/', std::path::MAIN_SEPARATOR_STR));
            assert_eq!(is_under(path.as_ref(), folder.as_ref()), expected, "{path} in {folder}");
        }
    }

    #[test]
    fn a_name_folds_whatever_its_case_and_accents() {
        assert_eq!(folded("CAFE\u{301}.rs"), folded("caf\u{e9}.RS"));
    }

    #[test]
    #[cfg(unix)] // On Windows these paths are not absolute.
    fn a_path_of_macos_is_below_any_spelling_of_its_folder() {
        for (path, folder, rest) in [
            ("/Users/me/Cafe\u{301}/Src", "/users/me/caf\u{e9}", Some("Src")),
            ("/tmp/shop/a", "/private/tmp/shop", Some("a")),
            ("/private/var/shop", "/var", Some("shop")),
            ("/Users/me/shop", "/private/Users", None),
            ("/Users/me/shops", "/Users/me/shop", None),
        ] {
            let [names, start] = [path, folder].map(|path| macos_names(path.as_ref()).unwrap());
            assert_eq!(after_any_spelling(&names, &start), rest.map(PathBuf::from), "{path} in {folder}");
        }
    }

    #[test]
    fn windows_paths_ignore_case_and_the_kind_of_separator() {
        for (path, folder, rest) in [
            ("/a/b/c", "/a", Some("b/c")),
            ("/A/b", "/a", cfg!(target_os = "macos").then_some("b")),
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
    #[cfg(unix)]
    fn symlinks_are_resolved_even_if_the_end_of_the_path_is_missing() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path().canonicalize().unwrap();
        std::fs::create_dir(folder.join("real")).unwrap();
        std::os::unix::fs::symlink("real", folder.join("link")).unwrap();
        assert_eq!(resolved(&folder.join("link/not/there")), Some(folder.join("real/not/there")));
    }
}
