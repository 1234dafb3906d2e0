//! The folders in which programs keep a user's files.

use std::path::{Path, PathBuf};

/// The folder that an environment variable names, unless that is empty.
pub(crate) fn path_from_env(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// On Windows, the environment comes before what the system has on record, as it does for the agents.
fn or_of_windows(variable: &str, on_record: fn() -> Option<PathBuf>) -> Option<PathBuf> {
    cfg!(windows).then(|| path_from_env(variable)).flatten().or_else(on_record)
}

pub(crate) fn home() -> Option<PathBuf> {
    or_of_windows("USERPROFILE", dirs::home_dir)
}

/// `~/.config`, `~/Library/Application Support` or `%APPDATA%`.
pub(crate) fn app_data() -> Option<PathBuf> {
    or_of_windows("APPDATA", dirs::config_dir)
}

/// `~/.local/share`, `~/Library/Application Support` or `%LOCALAPPDATA%`.
pub(crate) fn local_app_data() -> Option<PathBuf> {
    or_of_windows("LOCALAPPDATA", dirs::data_local_dir)
}

/// The folder that an XDG `variable` names, or else its default under the home folder, on every system.
pub(crate) fn of_xdg(variable: &str, under_home: &str) -> Option<PathBuf> {
    path_from_env(variable)
        .or_else(|| Some(home()?.join(Path::new(under_home).components().collect::<PathBuf>())))
}

/// `$XDG_STATE_HOME`, or else `~/.local/state` or `%LOCALAPPDATA%`.
pub(crate) fn state() -> Option<PathBuf> {
    if cfg!(windows) {
        path_from_env("XDG_STATE_HOME").or_else(local_app_data)
    } else {
        of_xdg("XDG_STATE_HOME", ".local/state")
    }
}

/// For a program that keeps to the same place on every system but Windows.
pub(crate) fn only_on_windows(folder: fn() -> Option<PathBuf>) -> Option<PathBuf> {
    cfg!(windows).then(folder).flatten()
}

/// One of three things, for a program whose place differs by system.
pub(crate) struct BySystem<T> {
    pub(crate) linux: T,
    pub(crate) macos: T,
    pub(crate) windows: T,
}

impl<T> BySystem<T> {
    pub(crate) fn here(self) -> T {
        match std::env::consts::OS {
            "macos" => self.macos,
            "windows" => self.windows,
            _ => self.linux,
        }
    }
}

/// Under WSL, this user's `AppData` on the Windows side. WSL adds the PATH of Windows to its own, and that has a folder
/// in there. Other users' folders are never looked at.
pub(crate) fn app_data_beside_wsl() -> Option<PathBuf> {
    std::env::var_os("WSL_DISTRO_NAME")?;
    let path = std::env::var_os("PATH")?;
    let apps = std::env::split_paths(&path)
        .find(|folder| folder.ends_with("AppData/Local/Microsoft/WindowsApps"))?;
    apps.ancestors().nth(3).map(Path::to_owned)
}
