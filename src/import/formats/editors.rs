//! Where VS Code and its forks keep things.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::import::draft::parts::{self, text};
use crate::import::source::documents;
use crate::sys::folders;

const VS_CODE: [&str; 3] = ["Code", "Code - Insiders", "VSCodium"];
const FORKS: [&str; 2] = ["Cursor", "Windsurf"];
/// Where VS Code installs its server, in the home folder of a remote machine, a container or WSL.
const SERVERS: [&str; 2] = [".vscode-server", ".vscode-server-insiders"];

/// The data folders of one editor. One that is opened on WSL runs on Windows, and keeps them there.
pub(super) fn folders_of(app: &str) -> impl Iterator<Item = PathBuf> {
    let beside_wsl = folders::app_data_beside_wsl().map(|data| data.join("Roaming"));
    folders::app_data().into_iter().chain(beside_wsl).map(move |data| data.join(app).join("User"))
}

/// The data folders of VS Code itself and of its servers.
pub(super) fn vs_code_folders(home: &Path) -> impl Iterator<Item = PathBuf> {
    let servers = SERVERS.map(|server| home.join(server).join("data/User"));
    VS_CODE.into_iter().flat_map(folders_of).chain(servers)
}

/// The data folders of all editors that run VS Code extensions.
pub(super) fn user_folders(home: &Path) -> impl Iterator<Item = PathBuf> {
    vs_code_folders(home).chain(FORKS.into_iter().flat_map(folders_of))
}

/// The folder that a window had open, given a file in its `workspaceStorage/<hash>`.
pub(super) fn workspace_beside(path: &Path) -> PathBuf {
    let about = documents::read_json(&path.with_file_name("workspace.json"));
    let opened = path_of(parts::first_present([&about["folder"], &about["workspace"]]));
    if about["folder"].is_null() {
        // The window had a workspace file open, which lists several folders. Use the folder that holds the file.
        return opened.parent().map(Path::to_owned).unwrap_or_default();
    }
    opened
}

/// The path in a URI, which is a string or an object. A remote URI gives the path on the remote machine.
pub(super) fn path_of(uri: &Value) -> PathBuf {
    let Some((_, rest)) = text(uri).split_once("://") else {
        return text(parts::first_present([&uri["fsPath"], &uri["path"]])).into();
    };
    let path = percent_encoding::percent_decode_str(rest.find('/').map_or("", |start| &rest[start..]))
        .decode_utf8_lossy();
    // The URI of `C:/a` has the path `/C:/a`.
    let is_windows = matches!(path.as_bytes(), [b'/', letter, b':', ..] if letter.is_ascii_alphabetic());
    if is_windows { path[1..].into() } else { path[..].into() }
}
