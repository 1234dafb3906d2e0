//! Downloading an embedding model from the Hugging Face Hub into the user's cache.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::{Client, StatusCode};

use crate::agent::provider::root_cause;
use crate::front::problem::Problem;
use crate::front::terminal::screen::Screen;
use crate::model::error::{Error, IoContext};
use crate::store::{TOKENIZER_FILE, WEIGHTS_FILES};
use crate::sys::files;
use crate::sys::{folders, paths, private, runtime};

pub(super) const DEFAULT_MODEL: &str = "Xenova/all-MiniLM-L6-v2";
const HUB: &str = "https://huggingface.co";
const TIMEOUT: Duration = Duration::from_secs(120);

struct Download<'a> {
    client: Client,
    /// The address that the names of the model's files are appended to.
    base_url: String,
    folder: &'a Path,
    screen: &'a Screen,
}

/// Whether `name` is an owner and a model, and can stand as it is in an address and in a path.
pub(super) fn is_name(name: &str) -> bool {
    let is_plain = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_' | '.'))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_plain(owner) && is_plain(model))
}

/// The name of the model that [`fetch`] keeps in `folder`, so that it can be fetched again after the cache is emptied.
pub(super) fn name_of(folder: &Path) -> Option<PathBuf> {
    folder.strip_prefix(cache()?).ok().map(|name| paths::with_slashes(name).into())
}

/// The folder of the model `name`. Any of its files that the cache lacks are downloaded first.
pub(super) fn fetch(name: &str, screen: &Screen) -> Result<PathBuf, Problem> {
    let folder = cache().ok_or(Error::NoHome {})?.join(name);
    let needed = [&[TOKENIZER_FILE][..], &WEIGHTS_FILES];
    let missing = Vec::from_iter(
        needed.into_iter().filter(|files| !files.iter().any(|file| folder.join(file).is_file())),
    );
    if missing.is_empty() {
        return Ok(folder);
    }
    let hub = std::env::var("HF_ENDPOINT").ok().filter(|hub| !hub.is_empty()).unwrap_or(HUB.into());
    let hub = hub.trim_end_matches('/');
    screen.status(format!("Downloading {name} from {hub}."));
    let client = Client::builder()
        .user_agent(concat!("raw/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(TIMEOUT)
        .read_timeout(TIMEOUT)
        .build()
        .map_err(failed)?;
    let download =
        Download { client, base_url: format!("{hub}/{name}/resolve/main"), folder: &folder, screen };
    let runtime = runtime::new().map_err(Problem::starting)?;
    for files in missing {
        if !runtime.block_on(download.first_of(files))? {
            return Err(Problem::runtime(format!(
                "{name} does not exist, is not public, or has no {}",
                files.join(" or ")
            ))
            .hint("name a public model that has ONNX weights, or give a folder"));
        }
    }
    Ok(folder)
}

impl Download<'_> {
    /// Saves the first of `files` that the model has. Returns false if it has none.
    async fn first_of(&self, files: &[&str]) -> Result<bool, Problem> {
        for file in files {
            let response =
                self.client.get(format!("{}/{file}", self.base_url)).send().await.map_err(failed)?;
            // The Hub does not tell a model that is private from one that does not exist.
            if matches!(
                response.status(),
                StatusCode::NOT_FOUND | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
            ) {
                continue;
            }
            self.save(response.error_for_status().map_err(failed)?, &self.folder.join(file)).await?;
            return Ok(true);
        }
        Ok(false)
    }

    /// The file gets its name only once it is whole.
    async fn save(&self, mut response: reqwest::Response, path: &Path) -> Result<(), Problem> {
        let folder = private::parent_of(path);
        private::create_folder(folder).map_err(Error::from)?;
        let mut file = private::temporary_file(folder).map_err(Error::from)?;
        let bar = self.screen.progress("downloading");
        let total = response.content_length().unwrap_or(0);
        let mut done = 0;
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            file.write_all(&chunk).on("write", path)?;
            done += chunk.len() as u64;
            bar.set(done, total);
        }
        files::sync(file.as_file()).on("write", path)?;
        private::replace(file, path).on("write", path)?;
        Ok(())
    }
}

fn cache() -> Option<PathBuf> {
    Some(folders::of_xdg("XDG_CACHE_HOME", ".cache")?.join("raw").join("models"))
}

fn failed(error: reqwest::Error) -> Problem {
    Problem::runtime(format!("the model could not be downloaded: {}", root_cause(&error)))
        .hint("try again, set HF_ENDPOINT to a mirror, or download it yourself and give its folder")
}
