//! The local page: loopback only, behind a token that only the person's terminal has seen.

mod views;

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Result, anyhow};
use tiny_http::{Header, Method, Request, Response, Server};

use crate::model::console::Answer;
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::model::policy::Transport;
use crate::model::refusal::{Kind, Refusal};
use crate::model::text;
use crate::project::Project;
use crate::ui::html::{self, Site, View};
use crate::{system, ui};

const MAX_FORM_BYTES: u64 = 64 * 1024;
const FORBIDDEN_MESSAGE: &str =
    "Refused. Open the address that <code>git anchors serve</code> printed on its terminal.";

const HEADERS: [(&str, &str); 5] = [
    ("Content-Type", "text/html; charset=utf-8"),
    (
        "Content-Security-Policy",
        "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'; \
         base-uri 'none'",
    ),
    ("Referrer-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
];

/// The fields of a query string or a posted form.
type Fields = HashMap<String, String>;

/// The parts of an HTTP response that differ between requests.
struct Reply {
    status: u16,
    body: String,
    /// Where a redirect leads.
    location: Option<String>,
}

impl Reply {
    fn page(status: u16, body: String) -> Self {
        Self { status, body, location: None }
    }

    fn redirect(location: String) -> Self {
        Self { status: 303, body: String::new(), location: Some(location) }
    }

    fn error_page(status: u16, site: &Site, refusal: &Refusal) -> Self {
        Self::page(status, site.document(&[(View::Assents, html::problem(refusal))], false))
    }

    fn send(self, request: Request) {
        let mut headers = HEADERS.to_vec();
        if let Some(location) = &self.location {
            headers.push(("Location", location));
        }

        let mut response = Response::from_data(self.body).with_status_code(self.status);
        for (name, value) in headers {
            if let Ok(header) = Header::from_bytes(name, value) {
                response.add_header(header);
            }
        }
        // A browser that has gone away is no reason to stop.
        let _ = request.respond(response);
    }
}

/// Serves until the process is ended.
pub fn serve(project: &Project, port: u16) -> Result<()> {
    let _serving = project.assent_queue().open_for_serving().map_err(|_| {
        Kind::WriteContention
            .because("this repository is being served already")
            .suggest("use the address on that terminal, or stop it there")
    })?;

    let server = Server::http(("127.0.0.1", port))
        .map_err(|error| anyhow!("cannot listen on port {port}: {error}"))?;
    let port = server.server_addr().to_ip().map_or(port, |address| address.port());
    let token = system::random_token()?;
    ui::tell_terminal(&format!(
        "Open http://127.0.0.1:{port}/?token={token}\nKeep that address to yourself. Ctrl-C stops the page."
    ))?;

    let site = Site { name: repository_name(project)?, token: Some(token) };
    for mut request in server.incoming_requests() {
        let reply = handle_request(&project.reopen()?, &site, port, &mut request);
        reply.send(request);
    }
    Ok(())
}

/// Every view but the assents, as one static HTML file.
pub fn export(project: &Project, within: &RepoPath) -> Result<String> {
    let site = Site { name: repository_name(project)?, token: None };
    let mut sections = Vec::new();
    for view in [View::Map, View::Runs, View::Reviews, View::Findings] {
        sections.push((view, views::render(project, &site, view, within)?));
    }
    Ok(site.document(&sections, false))
}

fn repository_name(project: &Project) -> Result<String> {
    Ok(project.repo.root()?.file_name().unwrap_or_default().to_string_lossy().into_owned())
}

fn handle_request(project: &Project, site: &Site, port: u16, request: &mut Request) -> Reply {
    let url = request.url().to_owned();
    let (path, query) = url.split_once('?').unwrap_or((&url, ""));
    let query = parse_fields(query.as_bytes());
    if !is_same_origin(request, port) || !has_valid_token(&query, site) {
        return Reply::page(403, FORBIDDEN_MESSAGE.to_owned());
    }

    let view = View::ALL.into_iter().find(|view| view.path() == path);
    let result = match (request.method(), view) {
        (Method::Post, Some(View::Assents)) => post_answer(project, site, request),
        (Method::Get, Some(view)) => get_view(project, site, view, &query),
        _ => return Reply::error_page(404, site, &Kind::Usage.because("There is no such page.")),
    };
    result.unwrap_or_else(|error| Reply::error_page(409, site, &Refusal::from_error(&error)))
}

/// Another site can point its own name at the loopback address, so only our two names are accepted.
fn is_same_origin(request: &Request, port: u16) -> bool {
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
fn has_valid_token(query: &Fields, site: &Site) -> bool {
    Digest::of(&query.get("token")) == Digest::of(&site.token)
}

fn header_value<'r>(request: &'r Request, name: &'static str) -> Option<&'r str> {
    let header = request.headers().iter().find(|header| header.field.equiv(name))?;
    Some(header.value.as_str())
}

fn parse_fields(encoded: &[u8]) -> Fields {
    form_urlencoded::parse(encoded).into_owned().collect()
}

fn get_view(project: &Project, site: &Site, view: View, query: &Fields) -> Result<Reply> {
    let within = match query.get("path") {
        Some(path) => serde_json::from_value(path.as_str().into()).unwrap_or_default(),
        None => RepoPath::default(),
    };
    let content = views::render(project, site, view, &within)?;

    // The page reloads only while it is empty, so that it never discards a reason that is being typed.
    let reloads = view == View::Assents && project.assent_queue().pending().is_empty();
    Ok(Reply::page(200, site.document(&[(view, content)], reloads)))
}

fn post_answer(project: &Project, site: &Site, request: &mut Request) -> Result<Reply> {
    let mut body = Vec::new();
    request.as_reader().take(MAX_FORM_BYTES).read_to_end(&mut body)?;
    let form = parse_fields(&body);
    let field = |name: &str| form.get(name).map_or("", String::as_str);
    let answer = match field("answer") {
        "yes" => Answer::Yes,
        _ => Answer::No { reason: text::required(field("reason"), "the reason for a no")? },
    };

    let assent_request = views::pending_assents(project)?
        .into_iter()
        .find(|pending| pending.id().to_string() == field("id") && pending.transport != Transport::Cli);
    let is_recorded = match assent_request {
        Some(assent_request) => project.assent_queue().answer(&assent_request, &answer)?,
        None => false,
    };
    if !is_recorded {
        let refusal = Kind::StaleSnapshot
            .because("That request was answered already, or its content has changed. Nothing was recorded.");
        return Err(refusal.suggest("Open Assents to see what waits now.").into());
    }
    Ok(Reply::redirect(site.link(View::Assents, None)))
}
