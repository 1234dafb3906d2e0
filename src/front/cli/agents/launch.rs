//! How another program starts this one.

use std::path::{Path, PathBuf};

use crate::config;
use crate::front::problem::Problem;
use crate::model::error::IoContext;
use crate::store::Store;
use crate::sys::{paths, programs};

/// How to start this program on this store, from any folder and with any environment.
pub(in crate::front::cli) struct Launch {
    pub(super) program: String,
    /// The value for `XDG_STATE_HOME`.
    pub(super) state_home: String,
    /// The value for `XDG_CONFIG_HOME`.
    pub(super) config_home: String,
}

// A hook is given these, as an agent may not pass the variables on.
#[derive(clap::Args)]
pub(in crate::front::cli) struct Homes {
    /// The value for XDG_STATE_HOME
    #[arg(long, value_name = "FOLDER")]
    state_home: Option<PathBuf>,
    /// The value for XDG_CONFIG_HOME
    #[arg(long, value_name = "FOLDER")]
    config_home: Option<PathBuf>,
}

impl Homes {
    pub(in crate::front::cli) fn variables(self) -> Vec<(&'static str, PathBuf)> {
        let folders = [("XDG_STATE_HOME", self.state_home), ("XDG_CONFIG_HOME", self.config_home)];
        folders.into_iter().filter_map(|(name, folder)| Some((name, folder?))).collect()
    }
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
        let program =
            std::env::current_exe().and_then(paths::canonical).on("find", Path::new("this program"))?;
        // Prefer a link on the PATH: a package manager keeps it working after an upgrade moves the binary.
        let link = programs::on_path("raw")
            .find(|link| paths::canonical(link).is_ok_and(|target| target == program));
        Ok(Self {
            program: text(Some(&link.unwrap_or(program)))?,
            state_home: text(Store::default_folder()?.parent())?,
            config_home: text(config::global_path()?.ancestors().nth(2))?,
        })
    }
}

/// Whether `program` is any installation of raw, including this one under whatever name it has.
pub(super) fn is_raw(program: &str) -> bool {
    let Some(name) = Path::new(program).file_name() else { return false };
    name.as_encoded_bytes().starts_with(b"raw")
        || std::env::current_exe().is_ok_and(|this| this.file_name() == Some(name))
}
