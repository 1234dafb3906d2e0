//! Finding a role's password in the options, or in libpq's password file.

use std::fs;

use super::address::{Address, SOCKET_FOLDERS, Server};
use crate::sys::files;

/// The password for `server`, or why there is none. That is no error yet, as the server may not ask for one.
pub(super) fn find(address: &Address, server: &Server) -> Result<String, String> {
    if let Some(password) = address.options.get("password") {
        return Ok(password.to_owned());
    }
    let path = address.options.file("passfile", ".pgpass").ok_or("none was given")?;
    let unreadable = |error| format!("{} cannot be read: {error}", path.display());
    if files::is_open_to_others(&fs::metadata(&path).map_err(unreadable)?) {
        return Err(format!("{} is ignored, because other users have access to it", path.display()));
    }
    let file = fs::read(&path).map_err(unreadable)?;

    let host = server.host();
    let mut hosts = vec![host.as_str()];
    // libpq looks up a socket in its default folder as `localhost`. On Linux, `/var/run` is a link to `/run`.
    if SOCKET_FOLDERS.contains(&host.as_str()) || host == "/run/postgresql" {
        hosts.push("localhost");
    }
    let port = server.port.to_string();
    let Address { database, user, .. } = address;
    look_up(&String::from_utf8_lossy(&file), &hosts, &port, database, user)
        .ok_or_else(|| format!("{} has none for {host}:{port}:{database}:{user}", path.display()))
}

/// The password on the first matching line. Each line is `host:port:database:user:password`.
fn look_up(file: &str, hosts: &[&str], port: &str, database: &str, user: &str) -> Option<String> {
    for line in file.lines().filter(|line| !line.starts_with('#')) {
        if let [its_host, its_port, its_database, its_user, password, ..] = fields(line).as_slice()
            && hosts.iter().any(|host| its_host.matches(host))
            && its_port.matches(port)
            && its_database.matches(database)
            && its_user.matches(user)
        {
            return Some(password.text.clone()).filter(|password| !password.is_empty());
        }
    }
    None
}

#[derive(Default)]
struct Field {
    text: String,
    has_escape: bool,
}

impl Field {
    fn matches(&self, value: &str) -> bool {
        self.text == value || self.text == "*" && !self.has_escape
    }
}

/// Splits a line at its colons. A backslash makes the next character an ordinary one.
fn fields(line: &str) -> Vec<Field> {
    let mut fields = Vec::new();
    let mut field = Field::default();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => {
                field.text.push(characters.next().unwrap_or('\\'));
                field.has_escape = true;
            }
            _ => field.text.push(character),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_matching_line_gives_the_password() {
        for (file, password) in [
            ("\\:\\:1:5432:history:ann:one", Some("one")),
            ("#*:*:*:*:one\n\nshort:line\n*:*:*:bob:two\n*:*:*:*:three\r\n*:*:*:*:four", Some("three")),
            ("*:*:*:*:a\\:b\\\\c :ignored", Some("a:b\\c ")),
            ("*:*:\\*:*:one", None),
            ("*:5433:*:*:one", None),
            ("*:*:*:*:\n*:*:*:*:two", None),
        ] {
            assert_eq!(look_up(file, &["::1"], "5432", "history", "ann").as_deref(), password, "{file}");
        }
    }
}
