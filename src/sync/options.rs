//! libpq's connection options: which there are, the variable behind each, and the values that raw can honour.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use super::{SyncError, url};

/// The values of an option that raw accepts.
#[derive(Clone, Copy)]
enum Accepts {
    Text,
    Path,
    Integer,
    OneOf(&'static [&'static str]),
    /// libpq has more values than these, and the text says what to do without them.
    Only(&'static [&'static str], &'static str),
}

use Accepts::{Integer, OneOf, Only, Path, Text};

const SWITCH: Accepts = OneOf(&["0", "1"]);
const NO_OAUTH: Accepts = Only(&[], "log in with a password or a client certificate");
const NO_SCRAM_KEYS: Accepts = Only(&[], "give the password itself");
const TLS_VERSIONS: &[&str] = &["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
const SSL_MODES: &[&str] = &["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];

/// Each option of libpq 18, with its environment variable if it has one.
#[rustfmt::skip]
const KNOWN: &[(&str, Option<&str>, Accepts)] = &[
    ("host", Some("PGHOST"), Text),
    ("hostaddr", Some("PGHOSTADDR"), Text),
    ("port", Some("PGPORT"), Text),
    ("dbname", Some("PGDATABASE"), Text),
    ("user", Some("PGUSER"), Text),
    ("password", Some("PGPASSWORD"), Text),
    ("passfile", Some("PGPASSFILE"), Path),
    ("options", Some("PGOPTIONS"), Text),
    ("application_name", Some("PGAPPNAME"), Text),
    ("fallback_application_name", None, Text),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT"), Integer),
    ("keepalives", None, Integer),
    ("keepalives_idle", None, Integer),
    ("keepalives_interval", None, Integer),
    ("keepalives_count", None, Integer),
    ("tcp_user_timeout", None, Integer),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS"), OneOf(&["disable", "random"])),
    ("channel_binding", Some("PGCHANNELBINDING"), OneOf(&["disable", "prefer", "require"])),
    ("sslmode", Some("PGSSLMODE"), OneOf(SSL_MODES)),
    ("sslnegotiation", Some("PGSSLNEGOTIATION"), OneOf(&["postgres", "direct"])),
    ("sslrootcert", Some("PGSSLROOTCERT"), Path),
    ("sslcrl", Some("PGSSLCRL"), Path),
    ("sslcert", Some("PGSSLCERT"), Path),
    ("sslkey", Some("PGSSLKEY"), Path),
    ("sslsni", Some("PGSSLSNI"), SWITCH),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION"), OneOf(TLS_VERSIONS)),

    // raw supports some values of these.
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION"), Only(&["TLSv1.2", "TLSv1.3"], "use TLSv1.2 or TLSv1.3")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS"), Only(&["any", "read-write", "read-only"], "use any, read-write for a primary, or read-only for a standby")),
    ("sslcertmode", Some("PGSSLCERTMODE"), Only(&["disable", "allow"], "use allow or disable")),
    ("gssencmode", Some("PGGSSENCMODE"), Only(&["disable", "prefer"], "use disable, and encrypt with sslmode=verify-full")),
    ("client_encoding", Some("PGCLIENTENCODING"), Only(&["UTF8", "utf8", "UTF-8", "utf-8", "auto"], "use UTF8")),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION"), Only(&["3.0"], "use 3.0")),
    ("max_protocol_version", Some("PGMAXPROTOCOLVERSION"), OneOf(&["3.0", "3.2", "latest"])),
    ("replication", None, Only(&["0", "false", "off", "no"], "a sync needs an ordinary connection")),
    ("sslcompression", Some("PGSSLCOMPRESSION"), Only(&["0"], "what a sync sends is compressed already")),
    ("gssdelegation", Some("PGGSSDELEGATION"), Only(&["0"], "log in with a password or a client certificate")),
    ("requiressl", Some("PGREQUIRESSL"), Only(&["0"], "use sslmode=require or sslmode=verify-full")),

    // raw supports none of these.
    ("ssl", None, Only(&[], "use sslmode=require or sslmode=verify-full")),
    ("service", Some("PGSERVICE"), Only(&[], "put the service's host, port, user and database in the URL")),
    ("sslpassword", None, Only(&[], "give sslkey a copy of the key that `openssl pkey` has decrypted")),
    ("sslcrldir", Some("PGSSLCRLDIR"), Only(&[], "join the lists into one file, and name that in sslcrl")),
    ("sslkeylogfile", None, Only(&[], "raw does not log TLS keys")),
    ("require_auth", Some("PGREQUIREAUTH"), Only(&[], "use channel_binding=require to insist on SCRAM")),
    ("requirepeer", Some("PGREQUIREPEER"), Only(&[], "keep the socket in a folder that only the server can write to")),
    ("krbsrvname", Some("PGKRBSRVNAME"), Only(&[], "log in with a password or a client certificate")),
    ("gsslib", Some("PGGSSLIB"), Only(&[], "log in with a password or a client certificate")),
    ("scram_client_key", None, NO_SCRAM_KEYS),
    ("scram_server_key", None, NO_SCRAM_KEYS),
    ("oauth_issuer", None, NO_OAUTH),
    ("oauth_client_id", None, NO_OAUTH),
    ("oauth_client_secret", None, NO_OAUTH),
    ("oauth_scope", None, NO_OAUTH),
];

/// The options of one connection, each with a value that [`KNOWN`] accepts. It has no `Debug`, as it holds a password.
pub(super) struct Options {
    values: BTreeMap<&'static str, Value>,
    home: Option<PathBuf>,
}

struct Value {
    text: String,
    /// The option's name, or that of the variable that set it.
    source: &'static str,
}

impl Options {
    /// Takes each option from `url`, or else from the `environment`.
    pub(super) fn read(url: &str, environment: impl Fn(&str) -> Option<OsString>) -> Result<Self, SyncError> {
        let in_url = url::split(url)?;
        check_names(&in_url)?;
        let mut values = BTreeMap::new();
        for &(name, variable, accepts) in KNOWN {
            let value = if let Some((_, text)) = in_url.iter().rfind(|(given, _)| given == name) {
                Value { text: text.clone(), source: name }
            } else if let Some(source) = variable
                && let Some(text) = environment(source)
            {
                let not_text = |_| SyncError::bad_option(source, "is not UTF-8", "set it to plain text");
                Value { text: text.into_string().map_err(not_text)?, source }
            } else {
                continue;
            };
            // An empty value stands for the default, except that libpq refuses `sslmode=` and its like in a URL.
            if !value.text.is_empty() || value.source == name && matches!(accepts, OneOf(_)) {
                value.check(accepts)?;
            }
            values.insert(name, value);
        }
        let home = environment("HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        Ok(Self { values, home: home.or_else(std::env::home_dir) })
    }

    /// The option's value, unless it is absent or empty.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.get_even_if_empty(name).filter(|text| !text.is_empty())
    }

    pub(super) fn get_even_if_empty(&self, name: &str) -> Option<&str> {
        debug_assert!(KNOWN.iter().any(|(known, ..)| *known == name), "{name} is no option");
        self.values.get(name).map(|value| value.text.as_str())
    }

    /// libpq takes a negative number for zero.
    pub(super) fn number(&self, name: &str) -> Option<u32> {
        let number: i32 = self.get(name)?.trim().parse().ok()?;
        Some(number.try_into().unwrap_or(0))
    }

    /// The file that the option names, or else `default` in the home folder if that exists.
    pub(super) fn file(&self, name: &str, default: &str) -> Option<PathBuf> {
        match self.get(name) {
            Some(path) => Some(path.into()),
            None => Some(self.home.as_ref()?.join(default)).filter(|path| path.exists()),
        }
    }

    /// An error that calls the option what the user called it, which may be the name of a variable.
    pub(super) fn refuse(&self, name: &str, problem: impl ToString, remedy: impl ToString) -> SyncError {
        SyncError::bad_option(self.values.get(name).map_or(name, |value| value.source), problem, remedy)
    }
}

impl Value {
    fn check(&self, accepts: Accepts) -> Result<(), SyncError> {
        let text = self.text.as_str();
        let (problem, remedy) = match accepts {
            // A path is repeated in errors, and this may be a private key.
            Path if text.contains("-----BEGIN") => {
                ("holds PEM text", "save that in a file, and give the file's path".to_owned())
            }
            Integer if text.trim().parse::<i32>().is_err() => {
                ("has a value that is not valid", "give a whole number".to_owned())
            }
            OneOf(values) if !values.contains(&text) => {
                ("has a value that is not valid", format!("use one of: {}", values.join(", ")))
            }
            Only([], remedy) => ("is not supported", format!("remove it; {remedy}")),
            Only(values, remedy) if !values.contains(&text) => {
                ("has a value that is not supported", format!("remove it; {remedy}"))
            }
            _ => return Ok(()),
        };
        Err(SyncError::bad_option(self.source, problem, remedy))
    }
}

/// Refuses the first option of a URL that libpq does not have.
fn check_names(options: &[(String, String)]) -> Result<(), SyncError> {
    let known = || KNOWN.iter().map(|(name, ..)| *name);
    let Some(at) = options.iter().position(|(name, _)| !known().any(|known| known == name)) else {
        return Ok(());
    };
    let name = &options[at].0;
    let distance = |known: &&str| strsim::damerau_levenshtein(known, &name.to_lowercase());
    let similar = known().min_by_key(distance).filter(|known| distance(known) <= known.len() / 4);
    if let Some(similar) = similar {
        return Err(SyncError::bad_option(
            name,
            "is not a PostgreSQL option",
            format!("did you mean {similar}?"),
        ));
    }
    // An unencoded `&` or `?` in a password makes the rest of it look like an option.
    let follows_password = at > 0 && options[at - 1].0 == "password";
    let precedes_host = options[at..].iter().any(|(name, value)| value.contains('@') && name != "user");
    if follows_password || precedes_host {
        return Err(SyncError::Address {
            reason: "it has an unknown option, which may be part of a password",
        });
    }
    Err(SyncError::bad_option(name, "is not a PostgreSQL option", "remove it from the URL"))
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Reads `url` in an environment that has only `variables`.
    pub(in crate::sync) fn read(url: &str, variables: &[(&str, &str)]) -> Result<Options, SyncError> {
        Options::read(url, |wanted| {
            variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.into())
        })
    }

    fn refusal(url: &str, variables: &[(&str, &str)]) -> String {
        read(url, variables).err().expect(url).to_string()
    }

    #[test]
    fn the_query_overrides_the_rest_of_the_url_which_overrides_the_environment() {
        let variables = [("PGHOST", "c"), ("PGUSER", "c"), ("PGPORT", "3"), ("PGSSLMODE", "nonsense")];
        let options = read("postgres://b@b?host=a&sslmode=require", &variables).unwrap();
        let values = ["host", "user", "port", "dbname"].map(|name| options.get(name));
        assert_eq!(values, [Some("a"), Some("b"), Some("3"), None]);
    }

    #[test]
    fn a_refusal_names_the_option_or_the_variable() {
        assert!(refusal("postgres://?service=x", &[]).contains("service is not supported"));
        assert!(refusal("postgres://", &[("PGSERVICE", "x")]).contains("PGSERVICE is not supported"));
        assert!(refusal("postgres://?sslmode=", &[]).contains("sslmode has a value that is not valid"));
        assert!(refusal("postgres://?keepalives=yes", &[]).contains("keepalives has a value"));
        assert!(refusal("postgres://?password=x&sslmod=require", &[]).contains("sslmod is not"));
        assert!(refusal("postgres://ann:x@db/db?pgbouncer=true", &[]).contains("pgbouncer is not"));
        assert!(refusal("postgres://ann:x@?pgbouncer=true", &[]).contains("cannot use that remote"));
        assert!(read("postgres://", &[("PGSERVICE", ""), ("PGSSLMODE", "")]).is_ok());
    }

    #[test]
    fn a_refusal_repeats_no_part_of_a_password() {
        for url in ["postgres://db?password=a&hunter2=b", "postgres://ann:12?hunter2=b@db/history"] {
            assert!(!refusal(url, &[]).contains("hunter2"));
        }
        assert!(!refusal("postgres://", &[("PGSSLKEY", "-----BEGIN hunter2")]).contains("hunter2"));
    }
}
