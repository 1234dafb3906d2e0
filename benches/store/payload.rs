//! Saving 1 GiB of a command's output, and reading it back.

use crate::measure::{Home, report};

const BYTES: u64 = 1 << 30;

pub(crate) fn run() {
    // Numbers are the worst case for the index, as every word is new, and noise for compression.
    for (name, source) in [("numbers", "seq 200000000"), ("noise", "cat /dev/urandom")] {
        let home = Home::new();
        let saving = home.seconds_and_megabytes(&["--shell", &format!("{source} | head -c {BYTES}")]);
        let shown: serde_json::Value =
            serde_json::from_slice(&home.raw(&["sessions", "show", "last", "--json"])).unwrap();
        let reading = home.seconds_and_megabytes(&[
            "sessions",
            "cat",
            "last",
            shown["items"][1]["anchor"].as_str().unwrap(),
        ]);
        for (action, (seconds, megabytes)) in [("--shell", saving), ("cat", reading)] {
            report(
                &format!("{action}, 1 GiB of {name}"),
                BYTES as f64 / 1e6 / seconds,
                &format!("MB/s, peak {megabytes:.0} MB"),
            );
        }
    }
}
