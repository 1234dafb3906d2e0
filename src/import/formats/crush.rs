//! Crush: a database in each project, and a central list of the projects.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::importer::{Importer, data_home};
use crate::import::draft::Draft;
use crate::import::draft::parts::{self, list, text};
use crate::import::draft::start::SessionStart;
use crate::import::error::SourceResult;
use crate::import::sink::Sink;
use crate::import::sink::database::Listed;
use crate::import::source::probe::FileProbe;
use crate::import::source::{documents, file};
use crate::model::message::{Image, Message, Role};
use crate::model::usage::Usage;
use crate::model::workspace::Workspace;
use crate::store::{ForeignDatabase, OwnRows};
use crate::sys::{folders, paths};

const NAME: &str = "crush";
const DATABASE: &str = "crush.db";
const PROJECTS: &str = "projects.json";
const OWN_ROWS: OwnRows =
    &[("messages", "session_id = ?1"), ("files", "session_id = ?1"), ("sessions", "id = ?1")];
/// Lists the sessions. The size of the last message is included, because that row changes while an answer
/// streams.
const SESSIONS: &str = "
    SELECT id, parent_session_id, title, cost, summary_message_id,
           (SELECT rowid || ' ' || octet_length(parts) FROM messages WHERE session_id = s.id ORDER BY rowid DESC LIMIT 1) AS last
    FROM sessions AS s ORDER BY rowid";

pub(super) struct Crush;

impl Importer for Crush {
    fn name(&self) -> &'static str {
        NAME
    }

    fn usual_places(&self, home: &Path) -> Vec<PathBuf> {
        vec![registry(home)]
    }

    fn project_files(&self, home: &Path, _projects: &[Workspace]) -> Vec<PathBuf> {
        projects(home).into_iter().map(|(_, database)| database).collect()
    }

    fn side_files(&self, path: &Path) -> Vec<PathBuf> {
        // The list of projects says where all the other files are.
        if file::name_of(path) == PROJECTS { vec![path.to_owned()] } else { Vec::new() }
    }

    fn owns_path(&self, path: &Path) -> bool {
        file::name_of(path) == DATABASE || file::name_of(path) == PROJECTS && *path == resolved_registry()
    }

    fn owns_file(&self, file: &FileProbe) -> bool {
        file.has_column("sessions", "summary_message_id") && file.has_column("messages", "parts")
    }

    fn import(&mut self, path: &Path, sink: &mut Sink) -> SourceResult {
        if file::name_of(path) == PROJECTS {
            return Ok(());
        }
        let listed = projects(&folders::home().unwrap_or_default())
            .into_iter()
            .find(|(_, other)| paths::canonical(other).is_ok_and(|other| other == path));
        let around = file::above(path, 1).ends_with(".crush").then(|| file::above(path, 2).to_owned());
        let workspace = listed.map(|(workspace, _)| workspace).or(around).unwrap_or_default();
        let database = ForeignDatabase::open(path)?;
        sink.each_changed(
            &database,
            OWN_ROWS,
            Listed::rows(NAME, database.rows(SESSIONS, [])?),
            |session, sink| {
                let start = SessionStart::named(NAME, text(&session["id"]), &workspace);
                sink.session(start.under_name(session["parent_session_id"].as_str()), |draft| {
                    let rows = database.rows(
                        "SELECT * FROM messages WHERE session_id = ? ORDER BY rowid",
                        [text(&session["id"])],
                    )?;
                    read(&session, &rows, draft)
                })
            },
        )
    }
}

fn registry(home: &Path) -> PathBuf {
    let data = folders::path_from_env("XDG_DATA_HOME")
        .or(folders::only_on_windows(folders::local_app_data))
        .unwrap_or(data_home(home));
    folders::path_from_env("CRUSH_GLOBAL_DATA").unwrap_or(data.join(NAME)).join(PROJECTS)
}

fn resolved_registry() -> PathBuf {
    paths::canonical(registry(&folders::home().unwrap_or_default())).unwrap_or_default()
}

/// The folder and the database of each project in Crush's list.
fn projects(home: &Path) -> Vec<(PathBuf, PathBuf)> {
    let project = |project: &Value| {
        let folder = PathBuf::from(project["path"].as_str()?);
        Some((folder.clone(), folder.join(project["data_dir"].as_str()?).join(DATABASE)))
    };
    list(&documents::read_json(&registry(home).with_file_name(PROJECTS))["projects"])
        .iter()
        .filter_map(project)
        .collect()
}

fn read(session: &Value, rows: &[Value], draft: &mut Draft) -> SourceResult {
    draft.set_title(&session["title"], &["Untitled Session", "New Session", "New Agent Session"]);
    // Crush keeps only a session's total cost, which includes that of its runs. The first request is given
    // all of it. Tokens are left out, because Crush keeps those of the last request only.
    let mut cost = session["cost"].as_f64().filter(|_| session["parent_session_id"].is_null()).or(Some(0.0));
    for (number, row) in (1..).zip(rows) {
        let id = text(&row["id"]);
        let role = text(&row["role"]);
        let pieces = draft.parse(&row["parts"]);
        let of_kind = |kind: &'static str| {
            list(&pieces).iter().filter(move |piece| piece["type"] == kind).map(|piece| &piece["data"])
        };
        let finish = of_kind("finish").next();
        if role == "assistant" && finish.is_none() && number == rows.len() {
            break;
        }
        draft.at(Some(id), parts::seconds(&row["created_at"]));
        draft.set_model(text(&row["provider"]), text(&row["model"]));
        let reason = finish.map_or("canceled", |finish| text(&finish["reason"]));
        let mut said = parts::message(Role::User, of_kind("text"));
        if role == "assistant" {
            draft.record_request(&[id], Usage::default().with_cost(cost.replace(0.0)));
            said.role =
                if matches!(reason, "canceled" | "error") { Role::AssistantAborted } else { Role::Assistant };
        } else if parts::text_of(&said).starts_with("The previous session was interrupted") {
            said.role = Role::Notice;
        }
        if (row["is_summary_message"] == 1 || session["summary_message_id"] == id)
            && said.role == Role::Assistant
        {
            draft.summarise(parts::text_of(&said), [])?;
            continue;
        }
        for block in of_kind("reasoning") {
            draft.add_reasoning(parts::reasoning(
                text(&block["thinking"]),
                &block["signature"],
                &Value::Null,
            ));
        }
        draft.add_message(Message { images: of_kind("binary").filter_map(picture).collect(), ..said })?;
        draft
            .add_messages(of_kind("shell_command").map(|run| {
                parts::notice(&format!("$ {}\n{}", text(&run["command"]), text(&run["output"])))
            }))?;
        draft.add_messages(
            of_kind("tool_call").map(|call| parts::call(&call["id"], &call["name"], &call["input"])),
        )?;
        for result in of_kind("tool_result") {
            let output = text(&result["content"]);
            let failed = result["is_error"] == true
                || result["name"] == "bash" && parts::has_failed(output, "Exit code ");
            draft.push(Message {
                images: Vec::from_iter(parts::image(result).filter(|image| !image.data.is_empty())),
                ..parts::result(&result["tool_call_id"], output, failed)
            })?;
        }
        if let Some(finish) = finish
            && reason == "error"
        {
            draft.add_message(parts::failure_notice(finish))?;
        }
    }
    Ok(())
}

fn picture(file: &Value) -> Option<Image> {
    parts::image_from_base64(
        file["MIMEType"].as_str().filter(|kind| kind.starts_with("image/"))?,
        file["Data"].as_str()?,
    )
}
