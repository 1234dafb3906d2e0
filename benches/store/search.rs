//! Searches of the synthetic history, each timed as a whole command in turn with one for a rare word.

use crate::corpus::{generate, scale};
use crate::measure::{Home, median, millis, report};

const RUNS: usize = 51;
const QUERIES: [(&str, &str); 8] = [
    ("common word", "self"),
    ("question", "when did we decide to drop the retry loop here"),
    ("question of common words", "why does the test return an error value for none"),
    (
        "question with two unknown words",
        "which function raised the conection timeout when kubernetes restarted yesterday",
    ),
    ("misspelt word alone", "conection"),
    ("common phrase", "self.assertEqual"),
    ("phrase of common words that are seldom adjacent", "the.self"),
    ("the same in quotes", "\"the self\""),
];

pub(crate) fn run() {
    let mut home = Home::new();
    let manifest = generate(&mut home, scale());
    home.raw(&["sessions", "import"]);
    let time = |words, scope| millis(|| drop(home.raw(&["sessions", "search", "--scope", scope, words])));
    let rare = manifest["needles"].as_object().unwrap().keys().next().unwrap().as_str();

    let in_one_repository = [("common word, the long session's repository", "self", "repo")];
    for (name, words, scope) in
        QUERIES.map(|(name, words)| (name, words, "all")).into_iter().chain(in_one_repository)
    {
        let runs = if time(words, scope) > 500.0 { 3 } else { RUNS };
        let (rares, times): (Vec<f64>, Vec<f64>) =
            (0..runs).map(|_| (time(rare, "all"), time(words, scope))).unzip();
        let (rare, time) = (median(rares), median(times));
        report(name, time, &format!("ms, {:.1} times a rare word ({rare:.1} ms)", time / rare));
    }
}
