//! Breaking the store on purpose. Each test is seeded and small, unless `RAW_CAMPAIGN=full` is set.

#[cfg(unix)] // Its commands are for bash.
mod crowd;
#[cfg(unix)] // It mounts small disks, and makes system calls fail.
mod disk;
#[cfg(unix)] // It needs bash.
mod fuzz;
mod kills;
#[cfg(unix)] // It runs raw under ulimit.
mod limits;

/// `small` in an ordinary run, and `full` in the campaign.
pub(crate) fn size<T>(small: T, full: T) -> T {
    if std::env::var("RAW_CAMPAIGN").is_ok_and(|size| size == "full") { full } else { small }
}
