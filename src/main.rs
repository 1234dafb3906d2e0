//! The `raw` command.

fn main() -> std::process::ExitCode {
    raw_sessions::cli::main()
}
