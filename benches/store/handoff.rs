//! Handing over the corpus's long session, against continuing it with a model that answers at once.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::corpus;
use crate::measure::{Home, median, millis, report};

const ROUNDS: usize = 15;
/// OpenCode's time is that of its own `import`, and it may not be installed.
const TARGETS: [&str; 5] = ["claude-code", "codex", "gemini", "pi", "markdown"];

pub(crate) fn run() {
    let mut home = Home::new();
    let manifest = corpus::generate(&mut home, corpus::scale());
    let long = manifest["long_session"].as_str().unwrap();
    home.raw(&["sessions", "import"]);

    let mut model = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/tools/strict_model.py"));
    let mut model = model.stdout(Stdio::piped()).spawn().unwrap();
    let url = BufReader::new(model.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let time = |args: &[&str]| millis(|| drop(home.raw(args)));
    let round = |target| {
        // The new turn leaves no agent with a copy that would do.
        let continuing = time(&["--resume", long, "--model", "openai/m", "--base-url", &url, "go on"]);
        let handing = time(&["sessions", "handoff", long, "--to", target]);
        // The next command catches up with the copy, which is no part of continuing.
        [continuing, handing, time(&["sessions"])]
    };
    for target in TARGETS {
        let rounds = [target; ROUNDS].map(round);
        let [continuing, handing, listing] =
            [0, 1, 2].map(|step| median(rounds.map(|round| round[step]).into()));
        let against = format!("ms, {:.2} of continuing ({continuing:.1} ms)", handing / continuing);
        report(&format!("to {target}"), handing, &against);
        report("  the next list", listing, "ms");
    }
    model.kill().and_then(|()| model.wait()).unwrap();
}
