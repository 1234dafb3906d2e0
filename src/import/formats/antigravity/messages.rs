//! The Protocol Buffers messages in a conversation's database, with only the fields that raw reads.

use prost::Message;

#[derive(Message)]
pub(super) struct Conversation {
    #[prost(message, repeated, tag = 1)]
    pub(super) workspaces: Vec<Workspace>,
    #[prost(string, tag = 5)]
    pub(super) parent: String,
    #[prost(string, repeated, tag = 7)]
    pub(super) workspace_uris: Vec<String>,
}

#[derive(Message)]
pub(super) struct Workspace {
    #[prost(string, tag = 1)]
    pub(super) uri: String,
    #[prost(string, tag = 4)]
    pub(super) branch: String,
}

/// One request to a model.
#[derive(Message)]
pub(super) struct Generation {
    #[prost(message, optional, tag = 1)]
    pub(super) model: Option<Model>,
    #[prost(uint32, repeated, tag = 2)]
    pub(super) steps: Vec<u32>,
}

#[derive(Message)]
pub(super) struct Model {
    #[prost(string, tag = 19)]
    pub(super) name: String,
}

/// A step has at most one of the fields after its error.
#[derive(Message)]
pub(super) struct Step {
    #[prost(int32, tag = 4)]
    pub(super) status: i32,
    #[prost(message, optional, tag = 5)]
    pub(super) about: Option<About>,
    #[prost(message, optional, tag = 31)]
    pub(super) error: Option<Failure>,
    #[prost(message, optional, tag = 14)]
    pub(super) viewed_file: Option<ViewedFile>,
    #[prost(message, optional, tag = 19)]
    pub(super) input: Option<Input>,
    #[prost(message, optional, tag = 20)]
    pub(super) response: Option<Response>,
    #[prost(message, optional, tag = 24)]
    pub(super) failed_request: Option<FailedRequest>,
    #[prost(message, optional, tag = 28)]
    pub(super) command: Option<Command>,
    #[prost(message, optional, tag = 30)]
    pub(super) checkpoint: Option<Checkpoint>,
    #[prost(message, optional, tag = 114)]
    pub(super) notice: Option<Text>,
    #[prost(message, optional, tag = 140)]
    pub(super) other_tool: Option<OtherTool>,
}

#[derive(Message)]
pub(super) struct About {
    #[prost(message, optional, tag = 1)]
    pub(super) created_at: Option<Time>,
    #[prost(int32, tag = 3)]
    pub(super) source: i32,
    /// The call of which the step is the result.
    #[prost(message, optional, tag = 4)]
    pub(super) call: Option<Call>,
    #[prost(message, optional, tag = 9)]
    pub(super) tokens: Option<Tokens>,
}

#[derive(Message)]
pub(super) struct Time {
    #[prost(int64, tag = 1)]
    pub(super) seconds: i64,
    #[prost(int32, tag = 2)]
    pub(super) nanos: i32,
}

#[derive(Message)]
pub(super) struct Call {
    #[prost(string, tag = 1)]
    pub(super) id: String,
    #[prost(string, tag = 2)]
    pub(super) tool: String,
    #[prost(string, tag = 3)]
    pub(super) arguments: String,
}

#[derive(Message)]
pub(super) struct Tokens {
    /// This leaves out what was read from the cache or written to it.
    #[prost(uint64, tag = 2)]
    pub(super) input: u64,
    #[prost(uint64, tag = 3)]
    pub(super) output: u64,
    #[prost(uint64, tag = 4)]
    pub(super) cache_write: u64,
    #[prost(uint64, tag = 5)]
    pub(super) cache_read: u64,
}

#[derive(Message)]
pub(super) struct Failure {
    #[prost(string, tag = 1)]
    pub(super) for_person: String,
    #[prost(string, tag = 2)]
    pub(super) short: String,
}

#[derive(Message)]
pub(super) struct FailedRequest {
    #[prost(message, optional, tag = 3)]
    pub(super) error: Option<Failure>,
}

#[derive(Message)]
pub(super) struct ViewedFile {
    #[prost(string, tag = 4)]
    pub(super) content: String,
}

#[derive(Message)]
pub(super) struct Input {
    #[prost(string, tag = 2)]
    pub(super) text: String,
    #[prost(message, repeated, tag = 3)]
    pub(super) pieces: Vec<Text>,
    #[prost(message, repeated, tag = 9)]
    pub(super) media: Vec<Media>,
}

#[derive(Message)]
pub(super) struct Media {
    #[prost(string, tag = 1)]
    pub(super) media_type: String,
    #[prost(bytes, tag = 2)]
    pub(super) data: Vec<u8>,
}

#[derive(Message)]
pub(super) struct Response {
    #[prost(string, tag = 1)]
    pub(super) text: String,
    #[prost(string, tag = 3)]
    pub(super) reasoning: String,
    #[prost(message, repeated, tag = 7)]
    pub(super) calls: Vec<Call>,
}

#[derive(Message)]
pub(super) struct Command {
    #[prost(int32, tag = 6)]
    pub(super) exit_code: i32,
    #[prost(bool, tag = 14)]
    pub(super) was_rejected: bool,
    #[prost(message, optional, tag = 21)]
    pub(super) output: Option<Text>,
}

/// A compaction or, if it has only an aim, the conversation's title.
#[derive(Message)]
pub(super) struct Checkpoint {
    #[prost(string, tag = 4)]
    pub(super) aim: String,
    #[prost(string, tag = 5)]
    pub(super) summary: String,
    #[prost(bool, tag = 9)]
    pub(super) has_only_aim: bool,
}

#[derive(Message)]
pub(super) struct OtherTool {
    #[prost(message, optional, tag = 2)]
    pub(super) result: Option<Text>,
}

/// Any message whose first field is its text.
#[derive(Message)]
pub(super) struct Text {
    #[prost(string, tag = 1)]
    pub(super) text: String,
}
