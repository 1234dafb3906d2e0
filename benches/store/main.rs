//! Benchmarks of the release build. `cargo bench -- NAME` runs the groups whose name holds NAME.

mod catalog;
mod commit;
mod context;
mod corpus;
mod measure;
mod payload;

fn main() {
    let groups: &[(&str, fn())] = &[
        ("commit", commit::run),
        ("catalog", catalog::run),
        ("context", context::run),
        ("payload", payload::run),
        ("corpus", corpus::run),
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
