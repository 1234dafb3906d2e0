//! Who may talk to the dashboard. It can run commands, so every request is checked.

use std::sync::{Arc, Mutex};

use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, AUTHORIZATION, COOKIE, HOST, ORIGIN, SET_COOKIE};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};

use super::lock;
use super::reply::Refusal;

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(super) struct Guard {
    port: u16,
    token: String,
    /// A token that works once, for the command line that starts a browser. Other users can read that line.
    launch_token: Mutex<Option<String>>,
}

impl Guard {
    pub(super) fn new(port: u16) -> Self {
        Self { port, token: new_token(), launch_token: Mutex::default() }
    }

    pub(super) fn url(&self) -> String {
        self.url_with(&self.token)
    }

    pub(super) fn launch_url(&self) -> String {
        self.url_with(lock(&self.launch_token).insert(new_token()))
    }

    fn url_with(&self, token: &str) -> String {
        format!("http://127.0.0.1:{}/?token={token}", self.port)
    }

    /// Browsers share cookies between ports, so the port is part of the cookie's name.
    fn cookie_prefix(&self) -> String {
        format!("raw_token_{}=", self.port)
    }

    fn is_token(&self, offered: &str) -> bool {
        are_equal(offered, &self.token)
    }

    fn redeem_launch_token(&self, offered: &str) -> bool {
        lock(&self.launch_token).take_if(|token| are_equal(offered, token)).is_some()
    }

    /// Checks a request's host, origin and token. Returns whether the token was in the URL, and so needs a
    /// cookie.
    fn admit(&self, request: &Request) -> Result<bool, Refusal> {
        let header = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let host = header(HOST.as_str()).unwrap_or_default();
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        if !matches!(name, "127.0.0.1" | "localhost") || port != self.port.to_string() {
            return Err(Refusal::new(StatusCode::FORBIDDEN, "the Host header does not name this server"));
        }
        // Another port on this machine is the same site, and would be sent the cookie.
        let is_foreign_fetch = request.uri().path().starts_with("/api/")
            && header("sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none"));
        if is_foreign_fetch
            || header(ORIGIN.as_str()).is_some_and(|origin| origin.strip_prefix("http://") != Some(host))
        {
            return Err(Refusal::new(StatusCode::FORBIDDEN, "the request comes from another origin"));
        }

        let prefix = self.cookie_prefix();
        let cookies = header(COOKIE.as_str())
            .unwrap_or_default()
            .split(';')
            .filter_map(|cookie| cookie.trim().strip_prefix(&prefix));
        let bearer = header(AUTHORIZATION.as_str()).and_then(|value| value.strip_prefix("Bearer "));
        let mut in_address = request
            .uri()
            .query()
            .unwrap_or_default()
            .split('&')
            .filter_map(|pair| pair.strip_prefix("token="));
        let is_in_address = in_address.any(|token| self.is_token(token) || self.redeem_launch_token(token));
        if is_in_address || cookies.chain(bearer).any(|token| self.is_token(token)) {
            return Ok(is_in_address);
        }
        Err(Refusal::new(
            StatusCode::UNAUTHORIZED,
            "the token is missing or wrong: open the address that `raw dashboard` printed",
        ))
    }
}

fn new_token() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Compares hashes, so that the time it takes says nothing about the token.
fn are_equal(offered: &str, token: &str) -> bool {
    Sha256::digest(offered) == Sha256::digest(token)
}

fn accepts_html(request: &Request) -> bool {
    request.headers().get(ACCEPT).is_some_and(|accepted| accepted.as_bytes().starts_with(b"text/html"))
}

pub(super) async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (mut response, sets_cookie) = match guard.admit(&request) {
        Ok(sets_cookie) => (next.run(request).await, sets_cookie),
        Err(refusal) if refusal.status == StatusCode::UNAUTHORIZED && accepts_html(&request) => {
            (super::assets::locked_out(), false)
        }
        Err(refusal) => (refusal.into_response(), false),
    };
    let cookie = format!("{}{}; HttpOnly; SameSite=Strict; Path=/", guard.cookie_prefix(), guard.token);
    let headers = response.headers_mut();
    if sets_cookie && let Ok(cookie) = HeaderValue::try_from(cookie) {
        headers.append(SET_COOKIE, cookie);
    }
    for (name, value) in HEADERS {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
