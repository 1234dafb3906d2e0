//! The ids and names of tool calls, in a form that every provider accepts.

use std::collections::HashSet;

use crate::config::Model;
use crate::model::id::stable_hash;

const MAX_CALL_ID_CHARS: usize = 40;
/// How much of a repeated call id is kept, to leave room for a suffix.
const CALL_ID_STEM_CHARS: usize = 28;

/// Gives each call of one request an id that no other call of it has.
pub(super) struct CallIds {
    used: HashSet<String>,
    is_for_mistral: bool,
}

impl CallIds {
    pub(super) fn new(model: Option<&Model>) -> Self {
        Self { used: HashSet::new(), is_for_mistral: model.is_some_and(is_mistral) }
    }

    pub(super) fn unique_id(&mut self, stored: &str) -> String {
        if self.is_for_mistral {
            return self.nine_character_id(stored);
        }
        let mut id = valid_name(stored, MAX_CALL_ID_CHARS);
        let mut suffix = self.used.len();
        while !self.used.insert(id.clone()) {
            id = format!("{}_{suffix}", valid_name(stored, CALL_ID_STEM_CHARS));
            suffix += 1;
        }
        id
    }

    fn nine_character_id(&mut self, stored: &str) -> String {
        let mut id = stored.to_owned();
        let mut tries = self.used.len();
        while id.len() != 9
            || !id.bytes().all(|byte| byte.is_ascii_alphanumeric())
            || !self.used.insert(id.clone())
        {
            let hash = stable_hash(&[stored.as_bytes(), &(tries as u64).to_le_bytes()]).cast_unsigned();
            // The top 36 bits make nine hexadecimal digits.
            id = format!("{:09x}", hash >> 28);
            tries += 1;
        }
        id
    }
}

/// Mistral's models, wherever they are served, take only call ids of nine letters and digits.
fn is_mistral(model: &Model) -> bool {
    let id = model.id.to_ascii_lowercase();
    model.host().ends_with(".mistral.ai")
        || ["mistral", "ministral", "magistral", "mixtral", "devstral", "codestral", "pixtral"]
            .iter()
            .any(|name| id.contains(name))
}

/// Cuts `name` to `most` characters, and replaces those that some provider refuses in ids and tool names.
pub(crate) fn valid_name(name: &str, most: usize) -> String {
    let valid = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let name: String = name.chars().take(most).map(valid).collect();
    if name.is_empty() { "_".into() } else { name }
}
