//! The hint that the user gets for each way that a sync can fail.

use crate::front::problem::Problem;
use crate::sync::{Refusal, SyncError};

pub(super) const EXAMPLE: &str = "postgres://USER@HOST/DATABASE";
const PASSWORD_HINT: &str =
    "check the role, and give its password in PGPASSWORD, the URL or ~/.pgpass (mode 600)";

impl From<SyncError> for Problem {
    fn from(error: SyncError) -> Self {
        let hint = match error {
            SyncError::Store(error) => return error.into(),
            SyncError::Declined => return Self::runtime(error),
            SyncError::Address { .. } => {
                return Self::usage(error).hint(format!(
                    "it should look like {EXAMPLE}, with any @ / ? # & in a password percent-encoded"
                ));
            }
            SyncError::BadOption { ref remedy, .. } => return Self::usage(&error).hint(remedy),
            SyncError::Unreachable { .. } => {
                "check the address, and that the server is running; raw works without it meanwhile"
            }
            SyncError::Tls { .. } => {
                "name the server's authority with sslrootcert=FILE (by default ~/.postgresql/root.crt), or the public ones with sslrootcert=system; with neither, sslmode=require skips the check, and sslmode=disable encryption too"
            }
            SyncError::FlawedCertificate { .. } => {
                "sign it again with `openssl x509 -req -extfile FILE`, where FILE has the lines basicConstraints=CA:FALSE and subjectAltName=DNS:HOST"
            }
            SyncError::NoChannelBinding { .. } => {
                "it needs TLS, a SCRAM password and a server or pooler that supports it; otherwise replace it with sslmode=verify-full"
            }
            SyncError::NoPassword { .. } => PASSWORD_HINT,
            SyncError::Login { .. } => {
                "raw logs in with a password or a client certificate; check the role's method in pg_hba.conf"
            }
            SyncError::Lost { .. } => "nothing is lost; sync again to go on from there",
            SyncError::Refused { cause, .. } => match cause {
                Refusal::ClientCertificate => "name one with sslcert=FILE and sslkey=FILE",
                Refusal::HostRules => {
                    "check the role, the database and sslmode, or have the server's pg_hba.conf admit them"
                }
                Refusal::Password => PASSWORD_HINT,
                Refusal::PoolerOptions => {
                    "this pooler does not pass options on; remove options from the URL, and unset PGOPTIONS"
                }
                Refusal::StatementPooling => {
                    "a sync needs transactions; use a pool in transaction or session mode"
                }
                Refusal::NoPooledDatabase => "use a database that the pooler lists",
                Refusal::NoDatabase => "create that database first",
                Refusal::MayNotConnect => {
                    "have the database's owner grant this role CONNECT, and run: raw sessions sync URL --set-up"
                }
                Refusal::NoPrivilege => "have the database's owner run: raw sessions sync URL --set-up",
                Refusal::ReadOnly => "that server only reads; name the primary, or add --pull",
                Refusal::Other => "nothing is lost; sync again once that is cleared",
            },
            SyncError::NoOriginals { .. } => {
                "have the database's owner run: raw sessions sync URL --set-up --originals"
            }
            SyncError::NewerRemote { .. } => "upgrade raw",
            SyncError::Unexpected { .. } => {
                "drop the schema raw_sessions there, and each store fills it again as it syncs"
            }
        };
        Self::runtime(error).hint(hint)
    }
}
