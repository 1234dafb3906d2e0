//! A home folder in which each of the further agents has left a history: `tests/fixtures/home`.
//!
//! `WORK` stands for the workspace, and `PRIVATE` for what must not be imported. A database is an SQL script,
//! of which each line is what its program would write at once.

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use zip::write::{SimpleFileOptions, ZipWriter};

use super::Sandbox;

const WINDOWS_PLACES: [(&str, &str); 6] = [
    (".config/", "AppData/Roaming/"),
    (".hermes/", "AppData/Local/hermes/"),
    (".local/share/crush/", "AppData/Local/crush/"),
    (".local/share/goose/", "AppData/Roaming/Block/goose/data/"),
    (".local/share/kiro-cli/", "AppData/Local/kiro-cli/"),
    (".local/share/zed/", "AppData/Local/Zed/"),
];

#[derive(Clone)]
pub(crate) struct Fixture {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
    pub(crate) is_database: bool,
}

impl Fixture {
    /// Writes it afresh.
    pub(crate) fn save(&self) {
        std::fs::create_dir_all(self.path.parent().unwrap()).unwrap();
        if self.is_database {
            let _ = std::fs::remove_file(&self.path);
            self.run(&self.text);
        } else {
            std::fs::write(&self.path, &self.text).unwrap();
        }
    }

    pub(crate) fn run(&self, sql: &str) {
        let database = rusqlite::Connection::open(&self.path).unwrap();
        database.execute_batch(&format!("PRAGMA synchronous = OFF; {sql}")).unwrap();
    }

    pub(crate) fn name(&self) -> &str {
        self.path.to_str().unwrap()
    }

    /// Its path with `/` between the names, on any system.
    pub(crate) fn name_with_slashes(&self) -> String {
        self.name().replace('\\', "/")
    }
}

pub(crate) fn zipped(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        zip.start_file(*name, SimpleFileOptions::default().large_file(true)).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

impl Sandbox {
    /// Saves them all where their programs would.
    pub(crate) fn furnish(&self) -> Vec<Fixture> {
        let (root, work) =
            (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/home"), self.work.to_str().unwrap());
        let key = work.trim_start_matches('/').replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
        let fixture = |file: walkdir::DirEntry| {
            let mut name = file.path().strip_prefix(&root).unwrap().to_str().unwrap().replace("KEY", &key);
            if cfg!(target_os = "macos") {
                name = name.replace(".config/", "Library/Application Support/");
                name = name.replace(".local/share/kiro-cli", "Library/Application Support/kiro-cli");
                name = name.replace(".local/share/zed", "Library/Application Support/Zed");
            }
            if cfg!(windows) {
                name = WINDOWS_PLACES
                    .iter()
                    .fold(name.replace('\\', "/"), |name, (usual, own)| name.replace(usual, own));
            }
            let (text, database) = (std::fs::read_to_string(file.path()).unwrap(), name.strip_suffix(".sql"));
            let name = database.unwrap_or(&name);
            let path = name.strip_prefix("work/").map_or(self.home.join(name), |name| self.work.join(name));
            // With slashes, a Windows path needs no escapes in JSON.
            let work = work.replace('\\', "/");
            let in_url = format!("/{}", work.trim_start_matches('/'));
            let text = text
                .replace("://WORK", &format!("://{in_url}"))
                .replace("hostWORK", &format!("host{in_url}"));
            Fixture {
                path: path.components().collect(),
                text: text.replace("WORK", &work),
                is_database: database.is_some(),
            }
        };
        let files = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().map(Result::unwrap);
        let fixtures = Vec::from_iter(files.filter(|file| file.file_type().is_file()).map(fixture));
        fixtures.iter().for_each(Fixture::save);
        fixtures
    }

    /// Imports the usual places and the exports, and checks that nothing was amiss.
    pub(crate) fn import_home(&self) -> [u64; 3] {
        let reports =
            [self.json(&["import"]), self.json(&["import", self.home.join("Downloads").to_str().unwrap()])];
        for report in &reports {
            assert_eq!(
                [&report["skipped_records"], &report["unknown_kinds"]],
                [&0.into(), &serde_json::json!({})],
                "{report}"
            );
        }
        ["imported", "updated", "unchanged"]
            .map(|key| reports.iter().map(|report| report[key].as_u64().unwrap()).sum())
    }
}
