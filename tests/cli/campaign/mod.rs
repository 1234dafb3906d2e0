//! Breaking the store on purpose. Each test is seeded and small, unless `RAW_CAMPAIGN=full` is set.

mod crowd;
mod disk;
mod fuzz;
mod kills;
mod limits;

/// `small` in an ordinary run, and `full` in the campaign.
pub(crate) fn size<T>(small: T, full: T) -> T {
    if std::env::var("RAW_CAMPAIGN").is_ok_and(|size| size == "full") { full } else { small }
}
