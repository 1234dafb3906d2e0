//! The `raw` command.

/// An import frees on one thread what it allocates on another, which the system allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    raw_sessions::cli::main()
}
