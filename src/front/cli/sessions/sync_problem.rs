//! What to do next about each way that a sync can stop.

use crate::front::problem::Problem;
use crate::sync::SyncError;

pub(super) const EXAMPLE: &str = "postgres://USER@HOST/DATABASE";

impl From<SyncError> for Problem {
    fn from(error: SyncError) -> Self {
        let hint = match &error {
            SyncError::Store(_) => "",
            SyncError::Declined => return Self::runtime(error),
            SyncError::Address { .. } => {
                return Self::usage(error).hint(format!(
                    "it should look like {EXAMPLE}, with any @ / ? # in a password percent-encoded"
                ));
            }
            SyncError::Unreachable { .. } => {
                "check the address, and that the server is running; raw works without it meanwhile"
            }
            SyncError::Tls { .. } => {
                "for a certificate of your own add ?sslrootcert=FILE; sslmode=require skips the check, and sslmode=disable encryption too"
            }
            SyncError::Lost { .. } => "nothing is lost; sync again to go on from there",
            SyncError::Refused { code, detail, .. } => match code.as_str() {
                "28P01" | "28000" => {
                    "check the role, and give its password in PGPASSWORD, the URL or ~/.pgpass (mode 600)"
                }
                "3D000" => "create that database first",
                "42501" if detail.contains("for database") => {
                    "have the database's owner grant this role CONNECT, and run: raw sessions sync URL --set-up"
                }
                "42501" => "have the database's owner run: raw sessions sync URL --set-up",
                "25006" => "that server only reads; name the primary, or add --pull",
                _ => "nothing is lost; sync again once that is cleared",
            },
            SyncError::NewerRemote { .. } => "upgrade raw",
            SyncError::Unexpected { .. } => {
                "drop the schema raw_sessions there, and each store fills it again as it syncs"
            }
        };
        match error {
            SyncError::Store(error) => error.into(),
            error => Self::runtime(error).hint(hint),
        }
    }
}
