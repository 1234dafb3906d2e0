//! Telling that two URLs name one repository.

use url::Url;

/// The host and path of a Git URL, in lower case, such as `github.com/acme/app`.
///
/// The scheme, user, password, port and `.git` are dropped, as they differ between clones or are secret. The result is
/// `None` for a relative path, and for a URL that may have a password in its path.
pub(crate) fn normalised_url(url: &str) -> Option<String> {
    // Git reads `helper::URL` as that URL, and `user@host:path` as SSH.
    let url =
        url.split_once("::").filter(|(helper, _)| !helper.contains(['/', '['])).map_or(url, |(_, url)| url);
    let url = match url.split_once(':') {
        Some((host, path)) if !path.starts_with("//") => Url::parse(&format!("ssh://{host}/{path}")).ok()?,
        Some(_) => Url::parse(url).ok()?,
        None => Url::from_file_path(url).ok()?,
    };
    let path = url.path().trim_matches('/').trim_end_matches(".git").trim_end_matches('/');
    // A password with a `/` in it is parsed as a part of the path.
    if path.contains('@') {
        return None;
    }
    Some(format!("{}/{path}", url.host_str().unwrap_or_default()).to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_write_one_remote_gives_the_same_url() {
        for url in [
            "https://github.com/acme/app",
            "https://github.com/acme/app.git/",
            "https://GitHub.com/Acme/App.git",
            "https://ann:hunter2@github.com/acme/app.git",
            "git@github.com:acme/app.git",
            "github.com:/acme/app",
            "ssh://git@github.com:2222/acme/app.git",
            "gcrypt::https://github.com/acme/app.git",
        ] {
            assert_eq!(normalised_url(url).as_deref(), Some("github.com/acme/app"), "{url}");
        }
    }

    #[test]
    fn the_colons_of_an_ipv6_address_are_not_taken_for_a_helper() {
        assert_eq!(normalised_url("ssh://git@[2001:db8::1]/app.git").as_deref(), Some("[2001:db8::1]/app"));
    }

    #[test]
    #[cfg(unix)] // On Windows these paths are not absolute.
    fn a_local_remote_is_known_by_its_absolute_path() {
        for url in ["/srv/git/app.git", "/srv/git/app/.git", "file:///srv/git/app.git"] {
            assert_eq!(normalised_url(url).as_deref(), Some("/srv/git/app"), "{url}");
        }
        assert_eq!(normalised_url("../app.git"), None);
    }

    #[test]
    fn a_url_whose_password_would_be_read_as_its_path_is_dropped() {
        assert_eq!(normalised_url("https://ann:12/34@example.com/app.git"), None);
        assert_eq!(normalised_url("ann:hunter2@example.com:app.git"), None);
    }
}
