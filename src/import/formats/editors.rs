//! Where VS Code and its forks keep things.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::import::draft::parts::{self, text};
use crate::import::source::documents;

pub(super) const VS_CODE: [&str; 3] = ["Code", "Code - Insiders", "VSCodium"];
const FORKS: [&str; 2] = ["Cursor", "Windsurf"];

/// The data folder of one editor.
pub(super) fn user_folder(app: &str) -> Option<PathBuf> {
    Some(dirs::config_dir()?.join(app).join("User"))
}

/// Those of all that run extensions, with the one that is left on a machine that was used remotely.
pub(super) fn user_folders(home: &Path) -> impl Iterator<Item = PathBuf> {
    VS_CODE.into_iter().chain(FORKS).filter_map(user_folder).chain([home.join(".vscode-server/data/User")])
}

/// The folder that a window had open, given a file in its `workspaceStorage/<hash>`.
pub(super) fn workspace_beside(path: &Path) -> PathBuf {
    let about = documents::beside(path, "workspace.json");
    match path_of(parts::first([&about["folder"], &about["workspace"]])) {
        // It stands for several folders.
        file if about["folder"].is_null() => file.parent().map(Path::to_owned).unwrap_or_default(),
        folder => folder,
    }
}

/// The path in a URI, which is a string or an object. That of a remote one is as on its own machine.
pub(super) fn path_of(uri: &Value) -> PathBuf {
    let Some((_, rest)) = text(uri).split_once("://") else {
        return text(parts::first([&uri["fsPath"], &uri["path"]])).into();
    };
    let path = percent_encoding::percent_decode_str(rest.find('/').map_or("", |start| &rest[start..]))
        .decode_utf8_lossy();
    let is_windows = matches!(path.as_bytes(), [b'/', letter, b':', ..] if letter.is_ascii_alphabetic());
    path[usize::from(is_windows)..].into()
}
