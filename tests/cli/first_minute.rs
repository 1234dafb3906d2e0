//! The README's first minute, on files that the real programs wrote, in the places where this system has them.

use std::fs;

use serde_json::Value;

use crate::support::*;

/// Where each folder of `RAW_SAMPLES` belongs. These agents keep to the same places under the home on every system.
const PLACES: [(&str, &str); 5] = [
    ("claude-code", ".claude"),
    ("codex", ".codex"),
    ("opencode", ".local/share/opencode"),
    ("pi", ".pi"),
    ("rho", ".rho"),
];

#[test]
#[ignore = "needs the samples and Git"]
fn the_first_minute_works_on_the_samples_in_their_usual_places() {
    let Ok(samples) = std::env::var("RAW_SAMPLES") else { return println!("RAW_SAMPLES is not set") };
    let (sandbox, model) = (Sandbox::new(), Model::start());
    for (folder, place) in PLACES {
        copy_folder(format!("{samples}/{folder}"), sandbox.home.join(place));
    }
    sandbox.furnish();
    let raw = |line: &str| sandbox.raw(&Vec::from_iter(line.split(' '))).ok().out;

    raw("setup");
    raw("doctor --offline");
    let expected: Value =
        serde_json::from_slice(&fs::read(format!("{samples}/expected.json")).unwrap()).unwrap();
    let sessions = expected["sessions"].as_array().unwrap();
    for id in sessions
        .iter()
        .filter(|it| it["subagent_of"].is_null())
        .filter_map(|it| it["source_id"].as_str()?.parse().ok())
    {
        sandbox.store().session(id).unwrap();
    }
    assert!(raw("search --all why does the total drift").contains("checkout total drift by one cent"));
    assert!(raw("sessions log --all --since 2020-01").contains("shop-api"));
    assert!(raw("sessions commands --all --failed").contains("cat docs/rounding.md"));
    assert!(raw("usage --all --by month").contains("2026-12"));

    sandbox.git(&["init", "-q"]);
    let content = "fn main() {\n    println!(\"otters are here\");\n}\n";
    let file = sandbox.write("work/src/main.rs", content);
    sandbox.save_write("Greet the otters", &file, content);
    sandbox.git(&["add", "src"]);
    sandbox.git(&["commit", "-qm", "Greet"]);
    assert!(raw("blame HEAD").contains("Greet the otters"));
    assert!(raw("blame src/main.rs:2").contains("Greet the otters"));
    assert!(raw("sessions versions src/main.rs").contains("written"));

    let projects = sandbox.home.join(".claude/projects/-home-dev-shop-api");
    let mut transcripts = fs::read_dir(projects).unwrap().map(|entry| entry.unwrap().path());
    let transcript = transcripts.find(|path| path.extension() == Some("jsonl".as_ref())).unwrap();
    let bytes = fs::read(&transcript).unwrap();
    fs::remove_file(&transcript).unwrap();
    raw("sessions restore --missing --all --yes");
    assert!(fs::read(&transcript).unwrap() == bytes);

    assert!(raw("sessions handoff last --to codex").contains("codex resume"));
    assert!(
        raw(&format!("--continue --model ollama/qwen3 --base-url {} Continue", model.url))
            .starts_with("reply")
    );
    assert_eq!(Server::start(&sandbox).ask("GET /", "").0, 200);
    raw("sessions verify");
}
