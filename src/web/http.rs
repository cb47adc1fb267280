//! Requests and replies, and the checks that keep other sites out.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::Result;
use tiny_http::{Header, Request, Response};

use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::model::refusal::Kind;
use crate::ui::html;

const MAX_FORM_BYTES: usize = 1 << 20;

/// The fields of a query string or a posted form.
pub(super) struct Fields(pub BTreeMap<String, String>);

impl Fields {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    pub fn of_body(request: &mut Request) -> Result<Self> {
        let mut body = Vec::new();
        request.as_reader().take(MAX_FORM_BYTES as u64 + 1).read_to_end(&mut body)?;
        if body.len() > MAX_FORM_BYTES {
            return Err(Kind::TooLarge
                .because("that is more than 1 MiB of text")
                .suggest("shorten it")
                .into());
        }
        Ok(Self::parse(&body))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    /// The top of the worktree, if there is none.
    pub fn path(&self) -> RepoPath {
        serde_json::from_value(self.text("path").into()).unwrap_or_default()
    }

    pub fn page(&self) -> usize {
        self.text("page").parse().unwrap_or(1)
    }
}

pub(super) enum Reply {
    Page(u16, String),
    Json(u16, serde_json::Value),
    Redirect(String),
}

impl Reply {
    pub fn send(self, request: Request) {
        let (status, body, header_name, header_value) = match self {
            Self::Page(status, page) => (status, page, "Content-Type", "text/html; charset=utf-8".to_owned()),
            Self::Json(status, json) => {
                (status, json.to_string(), "Content-Type", "application/json".to_owned())
            }
            Self::Redirect(location) => (303, String::new(), "Location", location),
        };
        let mut response =
            Response::from_data(body).with_status_code(status).with_chunked_threshold(usize::MAX);
        for (name, value) in [
            (header_name, header_value.as_str()),
            ("Content-Security-Policy", &format!("{}; frame-ancestors 'none'", html::content_policy())),
            ("Referrer-Policy", "same-origin"),
            ("X-Content-Type-Options", "nosniff"),
            ("Cache-Control", "no-store"),
        ] {
            if let Ok(header) = Header::from_bytes(name, value) {
                response.add_header(header);
            }
        }
        // A browser that has gone away is no reason to stop.
        let _ = request.respond(response);
    }
}

/// Another site can point its own name at the loopback address, so only our two names are accepted.
pub(super) fn is_same_origin(request: &Request, port: u16) -> bool {
    let is_our_host = |host: &str| host == format!("127.0.0.1:{port}") || host == format!("localhost:{port}");
    if !header_value(request, "Host").is_some_and(is_our_host) {
        return false;
    }
    match header_value(request, "Origin") {
        Some(origin) => origin.strip_prefix("http://").is_some_and(is_our_host),
        None => true,
    }
}

/// Compares digests, so that the time it takes reveals nothing about the token.
pub(super) fn has_token(query: &Fields, token: &str) -> bool {
    Digest::of(&query.text("token")) == Digest::of(&token)
}

/// The page's script sends forms itself, and shows the outcome in place.
pub(super) fn is_from_script(request: &Request) -> bool {
    header_value(request, "Accept") == Some("application/json")
}

fn header_value<'r>(request: &'r Request, name: &'static str) -> Option<&'r str> {
    let header = request.headers().iter().find(|header| header.field.equiv(name))?;
    Some(header.value.as_str())
}
