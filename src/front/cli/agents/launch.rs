//! How another program starts this one.

use std::path::{Path, PathBuf};

use crate::config;
use crate::front::problem::Problem;
use crate::model::error::IoContext;
use crate::store::Store;

/// How to start this program on this store, from any folder and with any environment.
pub(in crate::front::cli) struct Launch {
    pub(super) program: String,
    /// The value for `XDG_STATE_HOME`.
    pub(super) state_home: String,
    /// The value for `XDG_CONFIG_HOME`.
    pub(super) config_home: String,
}

impl Launch {
    pub(in crate::front::cli) fn of_this_program() -> Result<Self, Problem> {
        let text = |path: Option<&Path>| {
            let path = path.unwrap_or(Path::new("/"));
            let whole = std::path::absolute(path).on("find", path)?.into_os_string().into_string();
            whole.map_err(|_| {
                Problem::runtime(format!("{} is not UTF-8, so no config can name it", path.display()))
            })
        };
        let program = std::env::current_exe().on("find", Path::new("this program"))?;
        // Prefer a link on the PATH: a package manager keeps it working after an upgrade moves the binary.
        let link = on_path("raw").find(|link| link.canonicalize().is_ok_and(|target| target == program));
        Ok(Self {
            program: text(Some(&link.unwrap_or(program)))?,
            state_home: text(Store::default_folder()?.parent())?,
            config_home: text(config::global_path()?.ancestors().nth(2))?,
        })
    }
}

/// The paths at which a program of this `name` would be found.
pub(super) fn on_path(name: &str) -> impl Iterator<Item = PathBuf> {
    let folders = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    folders.into_iter().filter(|folder| folder.is_absolute()).map(move |folder| folder.join(name))
}

/// Whether `program` is any installation of raw, including this one under whatever name it has.
pub(super) fn is_raw(program: &str) -> bool {
    let Some(name) = Path::new(program).file_name() else { return false };
    name.as_encoded_bytes().starts_with(b"raw")
        || std::env::current_exe().is_ok_and(|this| this.file_name() == Some(name))
}
