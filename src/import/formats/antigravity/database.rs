//! The database of one conversation, which has a row for each step.

use std::collections::HashMap;
use std::path::Path;

use jiff::Timestamp;
use prost::Message as _;
use serde_json::Value;

use super::messages::{Conversation, Failure, Generation, Input, Response, Step, Tokens};
use super::{NAME, listed_workspace, transcript, transcript_of};
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::formats::editors;
use crate::import::sink::Sink;
use crate::import::sink::database::Listed;
use crate::import::source::file;
use crate::model::message::{Image, Message, Role};
use crate::model::usage::Usage;
use crate::store::{ForeignDatabase, OwnRows};

const CONVERSATION: &str = "
    SELECT cascade_id AS id, (SELECT count(*) || ' ' || total(status) || ' ' || total(length(step_payload)) FROM steps),
           (SELECT count(*) FROM gen_metadata)
    FROM trajectory_meta LIMIT 1";
/// Every row is the conversation's.
const ALL: &str = "?1 NOTNULL";
const OWN_ROWS: OwnRows =
    &[("trajectory_meta", ALL), ("trajectory_metadata_blob", ALL), ("steps", ALL), ("gen_metadata", ALL)];
const DONE: i32 = 3;
/// The statuses of a step that is still being written.
const UNFINISHED: [i32; 5] = [1, 2, 8, 9, 11];
/// The source of a step that a person typed.
const TYPED: i32 = 4;

pub(super) fn import(path: &Path, sink: &mut Sink) -> SourceResult {
    let database = ForeignDatabase::open(path)?;
    let root = file::above(path, 2);
    sink.each_changed(
        &database,
        OWN_ROWS,
        Listed::rows(NAME, database.rows(CONVERSATION, [])?),
        |row, sink| {
            let id = text(&row["id"]);
            let about = database.bytes("SELECT data FROM trajectory_metadata_blob", [])?;
            let Conversation { workspaces, parent, workspace_uris } =
                Conversation::decode(&about[..]).unwrap_or_default();
            let uri = workspace_uris.first().or(workspaces.first().map(|workspace| &workspace.uri));
            let workspace =
                uri.map(|uri| editors::path_of(&uri.as_str().into())).or_else(|| listed_workspace(root, id));
            let transcript = transcript_of(root, id);
            let lines = transcript.as_ref().map(|path| sink.records(path)).transpose()?.unwrap_or_default();
            let start =
                SessionStart::named(NAME, id, workspace.unwrap_or_default()).under_name(Some(&parent));
            sink.session(start, |draft| {
                transcript.iter().for_each(|path| draft.keep_side_files(path));
                draft.provenance.branch =
                    workspaces.first().and_then(|workspace| parts::non_empty(&workspace.branch));
                read(id, &database, &lines, draft)
            })
        },
    )
}

fn read(id: &str, database: &ForeignDatabase, transcript: &[Value], draft: &mut Draft) -> SourceResult {
    let mut models = HashMap::new();
    for (_, bytes) in database.numbered_bytes("SELECT idx, data FROM gen_metadata")? {
        if let Ok(Generation { model: Some(model), steps }) = Generation::decode(&bytes[..]) {
            models.extend(steps.into_iter().map(|step| (i64::from(step), model.name.clone())));
        }
    }
    let lines: HashMap<i64, &Value> =
        transcript.iter().filter_map(|line| Some((line["step_index"].as_i64()?, line))).collect();
    let steps = database.numbered_bytes("SELECT idx, step_payload FROM steps ORDER BY idx")?;
    let last = steps.last().map(|&(index, _)| index);
    for (index, bytes) in steps {
        let Ok(mut step) = Step::decode(&bytes[..]) else {
            draft.unreadable += 1;
            continue;
        };
        if UNFINISHED.contains(&step.status) && Some(index) == last {
            break;
        }
        let about = step.about.take().unwrap_or_default();
        draft.at(
            Some(&index.to_string()),
            about.created_at.and_then(|at| Timestamp::new(at.seconds, at.nanos).ok()),
        );
        if let Some(model) = models.get(&index).filter(|model| !model.is_empty()) {
            draft.set_model("", model);
        }
        if let Some(Tokens { input, output, cache_write, cache_read }) = about.tokens {
            let time = draft.time().unwrap_or_default().to_string();
            draft.record_request(
                &[id, &index.to_string(), &time],
                Usage::from_parts([input, cache_read, cache_write, output].map(Some)),
            );
        }
        match about.call {
            Some(call) if step.response.is_none() => {
                take_result(&call.id, step, lines.get(&index).copied(), draft)?
            }
            _ => take(step, about.source == TYPED, draft)?,
        }
    }
    Ok(())
}

fn take(step: Step, is_typed: bool, draft: &mut Draft) -> SourceResult {
    if let Some(Input { text, pieces, media }) = step.input {
        let text = if text.is_empty() { pieces.into_iter().map(|piece| piece.text).collect() } else { text };
        let pictures = media
            .into_iter()
            .filter(|media| media.media_type.starts_with("image/") && !media.data.is_empty());
        let images = pictures.map(|picture| Image::new(picture.media_type, picture.data)).collect();
        draft.add_message(Message {
            images,
            ..Message::new(if is_typed { Role::User } else { Role::Notice }, text)
        })?;
    }
    if let Some(Response { text, reasoning, calls }) = step.response {
        draft.add_reasoning(parts::thought(&reasoning.into()));
        draft.add_answer(&text)?;
        draft.add_messages(
            calls
                .into_iter()
                .map(|call| parts::call(&call.id.into(), &call.tool.into(), &call.arguments.into())),
        )?;
    }
    match step.checkpoint {
        Some(title) if title.has_only_aim => draft.set_title(&title.aim.lines().next().into(), &[]),
        Some(compaction) if !compaction.summary.is_empty() => draft.summarise(&compaction.summary, [])?,
        _ => {}
    }
    draft.push(parts::failure_notice(
        &step.failed_request.and_then(|request| request.error).map(words_of).into(),
    ))?;
    draft.notice(&step.notice.unwrap_or_default().text)
}

/// Each tool has a message of its own. For those that raw does not know, the step's `line` in the transcript has the text.
fn take_result(call: &str, step: Step, line: Option<&Value>, draft: &mut Draft) -> SourceResult {
    let mut failed = step.status != DONE && !UNFINISHED.contains(&step.status);
    let of_command = step.command.map(|command| {
        failed |= command.was_rejected || command.exit_code != 0;
        parts::command_output(
            &[&command.output.unwrap_or_default().text.into()],
            Some(command.exit_code.into()),
        )
    });
    let of_other_tool = step.other_tool.and_then(|tool| Some(tool.result?.text));
    failed |= of_other_tool.as_deref().is_some_and(transcript::reports_failure);
    let known = step
        .error
        .map(words_of)
        .or(of_command)
        .or(of_other_tool)
        .or(step.viewed_file.map(|file| file.content));
    let call = Value::from(call);
    match known {
        Some(output) => draft.push(parts::result(&call, &output, failed)),
        None => {
            let output = line.map(|line| transcript::output_in(line).as_bytes().to_vec());
            draft.push_abridged(parts::result(&call, "", failed), output)
        }
    }
}

fn words_of(failure: Failure) -> String {
    if failure.short.is_empty() { failure.for_person } else { failure.short }
}
