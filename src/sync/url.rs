//! Splitting a PostgreSQL URL into libpq's options.
//!
//! A general URL parser will not do, as these URLs may have a user with no host, or a list of hosts.
//! No error repeats a value, because a mistyped password can end up in any of them.

use percent_encoding::percent_decode_str;

use super::SyncError;

/// The options that `url` gives, by libpq's names. Where a name comes twice, the later value holds.
pub(super) fn split(url: &str) -> Result<Vec<(String, String)>, SyncError> {
    let rest = without_scheme(url.trim()).ok_or(malformed("it is not a PostgreSQL URL"))?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    // A stray `/`, `?` or `#` in a password makes the rest of it look like something that may be shown.
    if database.contains('@') || url.contains('#') {
        return Err(malformed("it has an @ or a # out of place"));
    }
    let (login, servers) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));

    let mut hosts = Vec::new();
    let mut ports = Vec::new();
    for server in servers.split(',') {
        let (host, port) = split_server(server)?;
        hosts.push(host);
        ports.push(port);
    }

    let mut options = Vec::new();
    for (name, value) in [
        ("user", user),
        ("password", password),
        ("host", &hosts.join(",")),
        ("port", &ports.join(",")),
        ("dbname", database),
    ] {
        if !value.is_empty() {
            options.push((name.to_owned(), decode(value)?));
        }
    }
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').ok_or(malformed("one of its options has no value"))?;
        if name.contains('@') {
            return Err(malformed("it has an @ or a # out of place"));
        }
        // A `?` or `;` typed for an `&` would hide the next option, which may be the password, in this value.
        if value.contains('=') && name == "options" {
            return Err(SyncError::bad_option(name, "has an = in its value", "write that as %3D"));
        }
        if value.contains('=') && name != "password" {
            return Err(malformed("one of its options has a second =, so an & may be missing"));
        }
        options.push((decode(name)?, decode(value)?));
    }
    Ok(options)
}

fn without_scheme(url: &str) -> Option<&str> {
    let (scheme, rest) = url.split_once("://")?;
    matches!(scheme.to_ascii_lowercase().as_str(), "postgres" | "postgresql").then_some(rest)
}

/// The host and port of `host:port`, either of which may be empty.
fn split_server(server: &str) -> Result<(String, &str), SyncError> {
    if !server.starts_with('[') {
        let (host, port) = server.split_once(':').unwrap_or((server, ""));
        return Ok((host.to_owned(), port));
    }
    let end = server.find(']').ok_or(malformed("an IPv6 address in it has no closing ]"))?;
    let (host, rest) = server.split_at(end + 1);
    let port = match rest.strip_prefix(':') {
        Some(port) => port,
        None if rest.is_empty() => "",
        None => return Err(malformed("an IPv6 address in it is followed by something other than a port")),
    };
    // Stores have saved their remotes' names with the address in brackets, and in its shortest form.
    let host = url::Host::parse(host).map_or(host.to_owned(), |host| host.to_string());
    Ok((host, port))
}

fn decode(text: &str) -> Result<String, SyncError> {
    match percent_decode_str(text).decode_utf8() {
        Ok(text) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(malformed("a %-escape in it is %00 or is not UTF-8")),
    }
}

fn malformed(reason: &'static str) -> SyncError {
    SyncError::Address { reason }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_becomes_the_option_that_libpq_makes_of_it() {
        for (url, expected) in [
            ("postgresql://", ""),
            ("postgres://ann:pw@db:6432/history", "user=ann password=pw host=db port=6432 dbname=history"),
            ("postgres://ann@/db?host=/run/postgresql", "user=ann dbname=db host=/run/postgresql"),
            ("postgres://%2Frun%2Fpostgresql/db", "host=/run/postgresql dbname=db"),
            ("postgres://:5433", "port=5433"),
            ("postgres://one:1,two,[0:0::1]:3", "host=one,two,[::1] port=1,,3"),
            ("postgres://a%40b:p%2F:w@db", "user=a@b password=p/:w host=db"),
            ("postgres://ann:p@w@db", "user=ann password=p@w host=db"),
            ("postgres://?user=a+b@c&options=-c%20x%3D1&", "user=a+b@c options=-c x=1"),
        ] {
            let options = split(url).unwrap();
            let pairs = Vec::from_iter(options.iter().map(|(name, value)| format!("{name}={value}")));
            assert_eq!(pairs.join(" "), expected, "{url}");
        }
    }

    #[test]
    fn a_malformed_url_is_refused_with_its_fault() {
        for (url, fault) in [
            ("host=db", "not a PostgreSQL URL"),
            ("mysql://db", "not a PostgreSQL URL"),
            ("postgres://ann:12/34@db", "out of place"),
            ("postgres://ann:12#34@db", "out of place"),
            ("postgres://ann:12?34@db/x?sslmode=require", "out of place"),
            ("postgres://db?sslmode", "has no value"),
            ("postgres://db?sslrootcert=ca.crt?password=pw", "second ="),
            ("postgres://db?options=-c%20x=1", "options has an ="),
            ("postgres://[::1/db", "no closing ]"),
            ("postgres://[::1]5432/db", "other than a port"),
            ("postgres://db/a%00b", "%00"),
            ("postgres://db/%ff", "not UTF-8"),
        ] {
            let error = split(url).unwrap_err().to_string();
            assert!(error.contains(fault), "{url}: {error}");
        }
    }
}
