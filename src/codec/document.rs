//! The pieces of raw's JSON export that its writer and its reader share.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::model::content::Content;
use crate::model::id::{Anchor, RecallId, SessionId};
use crate::model::identity::Uid;
use crate::model::message::{Call, Image, Message, Reasoning, Role};
use crate::model::provenance::Provenance;
use crate::model::turn::RunState;
use crate::model::usage::{Usage, UsageDetails, UsageRecord};
use crate::sys::files;

pub(crate) const FORMAT: &str = "raw-session";
/// Of an export that leaves something out.
pub(crate) const PART_FORMAT: &str = "raw-part";
pub(crate) const VERSION: u32 = 1;

/// What is true of a session in any store. Its pin, expiry and choice of model are not.
#[derive(Serialize, Deserialize)]
pub(crate) struct About {
    pub(crate) id: SessionId,
    pub(crate) title: String,
    /// The title was given, not derived from the first prompt.
    pub(crate) named: bool,
    #[serde(flatten)]
    pub(crate) workspace: Folder,
    pub(crate) created_at: Timestamp,
    pub(crate) source: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) run_state: Option<RunState>,
}

/// A directory, with its exact bytes beside it if they are not UTF-8.
#[derive(Serialize, Deserialize)]
pub(crate) struct Folder {
    workspace: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    workspace_base64: Option<String>,
}

/// A message. `B` is content as `text` or `base64`: streamed when writing, and a [`Body`] when reading.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "B: Deserialize<'de>"))]
pub(crate) struct DocumentMessage<B> {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) anchor: Option<Anchor>,
    role: Role,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) created_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    call: Option<Call>,
    #[serde(flatten)]
    body: B,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    reasoning: Vec<Thought<B>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    images: Vec<Picture<B>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    provider: Option<serde_json::Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) recall_id: Option<RecallId>,
    /// Absent from a context's messages, and from an export of release 0.1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) facts: Option<Facts>,
}

/// What a store knows of an item, beside its message.
#[derive(Serialize, Deserialize)]
pub(crate) struct Facts {
    pub(crate) uid: Uid,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) moves: Option<NonZeroU32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) source_id: Option<String>,
    #[serde(flatten)]
    pub(crate) provenance: Provenance,
}

#[derive(Serialize, Deserialize)]
struct Thought<B> {
    #[serde(flatten)]
    body: B,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    signature: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    encrypted: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Picture<B> {
    media_type: String,
    #[serde(flatten)]
    body: B,
}

/// Content that has been read from a document.
pub(crate) struct Body(pub(crate) Content);

/// One row of the usage ledger.
#[derive(Serialize, Deserialize)]
pub(crate) struct UsageEntry {
    uid: Uid,
    created_at: Timestamp,
    /// Releases 0.1 and 0.2 leave this out.
    source: Option<String>,
    model: String,
    #[serde(flatten)]
    workspace: Folder,
    #[serde(flatten)]
    usage: Usage,
    #[serde(flatten)]
    details: UsageDetails,
}

impl Folder {
    pub(crate) fn new(path: &Path) -> Self {
        let exact =
            path.to_str().is_none().then(|| BASE64_STANDARD.encode(path.as_os_str().as_encoded_bytes()));
        Self { workspace: path.to_string_lossy().into(), workspace_base64: exact }
    }

    pub(crate) fn path(&self) -> PathBuf {
        let exact = self.workspace_base64.as_ref().and_then(|base64| BASE64_STANDARD.decode(base64).ok());
        exact.map_or_else(|| self.workspace.clone().into(), files::path_from_bytes)
    }
}

impl<B> DocumentMessage<B> {
    pub(crate) fn new(message: Message, body: impl Fn(Content) -> B) -> Self {
        let Message { role, content, call, reasoning, images, note, provider, recall_id } = message;
        let thought =
            |Reasoning { text, signature, encrypted }| Thought { body: body(text), signature, encrypted };
        let picture = |Image { media_type, data }| Picture { media_type, body: body(data) };
        let reasoning = reasoning.into_iter().map(thought).collect();
        let images = images.into_iter().map(picture).collect();
        Self {
            anchor: None,
            role,
            created_at: None,
            call,
            body: body(content),
            reasoning,
            images,
            note,
            provider,
            recall_id,
            facts: None,
        }
    }
}

impl From<DocumentMessage<Body>> for Message {
    fn from(entry: DocumentMessage<Body>) -> Self {
        let DocumentMessage { role, call, body, reasoning, images, note, provider, recall_id, .. } = entry;
        let thought =
            |Thought::<Body> { body, signature, encrypted }| Reasoning { text: body.0, signature, encrypted };
        let picture = |Picture::<Body> { media_type, body }| Image { media_type, data: body.0 };
        let reasoning = reasoning.into_iter().map(thought).collect();
        let images = images.into_iter().map(picture).collect();
        Self { role, content: body.0, call, reasoning, images, note, provider, recall_id }
    }
}

impl From<UsageRecord> for UsageEntry {
    fn from(UsageRecord { uid, workspace, source, model, usage, created_at, details }: UsageRecord) -> Self {
        Self {
            uid,
            created_at,
            source: Some(source),
            model,
            workspace: Folder::new(&workspace),
            usage,
            details,
        }
    }
}

impl UsageEntry {
    pub(crate) fn into_record(self, sessions_source: &str) -> UsageRecord {
        let Self { uid, created_at, source, model, workspace, usage, details } = self;
        let source = source.unwrap_or_else(|| sessions_source.to_owned());
        UsageRecord { uid, workspace: workspace.path(), source, model, usage, created_at, details }
    }
}

impl<'de> Deserialize<'de> for Body {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Fields {
            text: Option<String>,
            base64: Option<String>,
        }
        Ok(Self(match Fields::deserialize(deserializer)? {
            Fields { base64: Some(base64), .. } => {
                BASE64_STANDARD.decode(base64).map_err(de::Error::custom)?.into()
            }
            Fields { text, .. } => text.ok_or_else(|| de::Error::missing_field("text"))?.into(),
        }))
    }
}
