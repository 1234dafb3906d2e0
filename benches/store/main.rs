//! Benchmarks of the release build. `cargo bench -- NAME` runs the groups whose name holds NAME.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/cli/support/agents.rs"]
mod agents;
mod answers;
mod catalog;
mod catch_up;
mod commit;
mod context;
mod corpus;
mod handoff;
mod interactive;
mod measure;
mod payload;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/cli/support/postgres.rs"]
mod postgres;
mod search;
mod sync;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/cli/support/terminal.rs"]
mod terminal;
mod upgrade;
mod upkeep;

fn main() {
    let groups: &[(&str, fn())] = &[
        ("commit", commit::run),
        ("catalog", catalog::run),
        ("context", context::run),
        ("payload", payload::run),
        ("corpus", corpus::run),
        ("search", search::run),
        ("answers", answers::run),
        ("handoff", handoff::run),
        ("sync", sync::run),
        ("upgrade", upgrade::run),
        ("upkeep", upkeep::run),
        ("catch_up", catch_up::run),
        ("interactive", interactive::run),
    ];
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, run) in groups {
        if wanted.is_empty() || wanted.iter().any(|wanted| name.contains(wanted)) {
            println!("\n{name}");
            run();
        }
    }
}
