//! The `raw` command.

/// musl's own allocator has one lock for all threads. This one serves SQLite and zstd too.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[cfg(not(windows))]
fn main() -> std::process::ExitCode {
    raw_sessions::cli::main()
}

/// Windows gives the main thread a stack of only 1 MiB, where the other systems give 8.
#[cfg(windows)]
fn main() -> std::io::Result<std::process::ExitCode> {
    let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(raw_sessions::cli::main)?;
    Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
}
