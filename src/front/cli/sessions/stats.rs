//! `raw sessions stats`

use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::store::Store;
use crate::sys::human;

pub(super) fn run(context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, .. } = context;
    let stats = store.stats()?;
    let usual = std::path::absolute(Store::default_folder()?)?;
    let foreign =
        (store.folder() != Some(&usual)).then(|| usual.join("sessions.sqlite").display().to_string());
    if json {
        let mut document = serde_json::json!(stats);
        document["foreign_database"] = foreign.into();
        return screen.json(&document);
    }

    let payloads =
        format!("{} in {}", human::bytes(stats.payload_bytes), human::count(stats.payload_files, "file"));
    let mut facts = vec![
        ("Sessions", human::grouped(stats.sessions)),
        ("Database", human::bytes(stats.database_bytes)),
        ("WAL", human::bytes(stats.wal_bytes)),
        ("Payloads", payloads),
        (
            "Originals",
            format!("{} kept, which the sizes above include", human::count(stats.originals, "file")),
        ),
        ("Retention", stats.retention.to_string().replace("never", "never expires")),
        ("Store", stats.path.display().to_string()),
    ];
    facts.extend(
        foreign.map(|path| ("Note", format!("{path} is another program's database, and is left as it is"))),
    );
    screen.facts(&facts)?;
    if stats.largest.is_empty() {
        return Ok(());
    }
    let mut rows = Vec::new();
    for size in stats.largest {
        let id = store.session(size.id).map_or(size.id.to_string(), |session| session.short_id);
        rows.push([id, human::bytes(size.bytes), size.title]);
    }
    screen.print("")?;
    screen.table(["LARGEST", "SIZE", "TITLE"], rows)
}
