//! A conversation in the shape that every model accepts: it starts with the user, and each call has its result.

use serde::Serialize;
use serde_json::Value;

/// One step by the user or the model, with nothing in it that only one provider could read.
pub(crate) enum Step {
    Prompt(UserContent),
    /// Text that is sent in the user's role, although nobody typed it.
    Notice(UserContent),
    Response(Vec<Act>),
}

pub(crate) enum Act {
    Say(String),
    Call(Box<ToolUse>),
}

/// Text that is not blank, and its pictures.
#[derive(Serialize)]
pub(crate) struct UserContent {
    pub(crate) text: String,
    pub(crate) images: Vec<Picture>,
}

#[derive(Serialize)]
pub(crate) struct Picture {
    pub(crate) media_type: &'static str,
    pub(crate) base64: String,
}

#[derive(Serialize)]
pub(crate) struct ToolUse {
    /// Unique in the conversation, and at most 40 of `[A-Za-z0-9_-]`.
    pub(crate) id: String,
    pub(crate) name: String,
    /// Always an object.
    pub(crate) arguments: Value,
    /// What the provider that made the call wants back with it.
    pub(crate) extra: Option<Value>,
    pub(crate) result: UserContent,
    pub(crate) failed: bool,
}

impl Step {
    pub(crate) fn calls(&self) -> impl Iterator<Item = &ToolUse> {
        let acts = if let Self::Response(acts) = self { &acts[..] } else { &[] };
        acts.iter().filter_map(|act| if let Act::Call(call) = act { Some(&**call) } else { None })
    }

    pub(crate) fn count_images(&self) -> usize {
        match self {
            Self::Prompt(content) | Self::Notice(content) => content.images.len(),
            Self::Response(_) => self.calls().map(|call| call.result.images.len()).sum(),
        }
    }
}

impl UserContent {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), images: Vec::new() }
    }

    /// The text and then the pictures, each converted to a block of some format.
    pub(crate) fn blocks(
        &self,
        text: impl Fn(&str) -> Value,
        image: impl Fn(&Picture) -> Value,
    ) -> Vec<Value> {
        std::iter::once(text(&self.text)).chain(self.images.iter().map(image)).collect()
    }
}

impl Picture {
    pub(crate) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}
