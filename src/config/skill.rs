//! A skill: a folder whose `SKILL.md` has a name and description in YAML front matter, and then instructions.

use std::fs::File;
use std::path::{Path, PathBuf};

use yaml_rust2::{Yaml, YamlLoader};

use crate::sys::decode;

#[derive(Clone, Debug)]
pub(crate) struct Skill {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) body: String,
    pub(crate) folder: PathBuf,
}

impl Skill {
    pub(super) fn read(folder: &Path) -> Result<Self, String> {
        let path = folder.join("SKILL.md");
        let text = File::open(&path)
            .and_then(decode::read_to_string)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let text = text.trim_start().replace("\r\n", "\n");
        let (front, body) =
            text.strip_prefix("---").and_then(|rest| rest.split_once("\n---")).unwrap_or(("", &text));
        let mut documents = YamlLoader::load_from_str(front)
            .map_err(|error| format!("{} has bad front matter: {error}", path.display()))?;
        let fields = documents.pop().unwrap_or(Yaml::Null);
        let folder_name = folder.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self {
            name: fields["name"].as_str().unwrap_or(&folder_name).to_owned(),
            description: fields["description"].as_str().unwrap_or_default().trim().to_owned(),
            body: body.trim().to_owned(),
            folder: folder.to_owned(),
        })
    }
}
