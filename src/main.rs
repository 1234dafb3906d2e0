//! The `raw` command.

/// musl's own allocator has one lock for all threads. mimalloc serves SQLite and zstd too.
#[cfg(target_env = "musl")]
mod allocator {
    use std::ffi::{c_int, c_long};

    /// The number of `mi_option_purge_delay` in mimalloc.h, which keeps its numbers from release to release.
    const PURGE_DELAY_OPTION: c_int = 15;
    const PURGE_DELAY_MILLIS: c_long = 10;

    #[global_allocator]
    static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

    #[allow(
        unsafe_code,
        reason = "the crate mimalloc has no call for this, and the function accepts any numbers"
    )]
    unsafe extern "C" {
        safe fn mi_option_set_default(option: c_int, value: c_long);
    }

    /// By default mimalloc keeps freed memory for a second, which adds half to the peak of an import.
    pub(super) fn return_freed_memory_soon() {
        mi_option_set_default(PURGE_DELAY_OPTION, PURGE_DELAY_MILLIS);
    }
}

fn main() -> std::process::ExitCode {
    #[cfg(target_env = "musl")]
    allocator::return_freed_memory_soon();
    raw_sessions::cli::main()
}
