//! The local page: loopback only, behind a token that only the person's terminal has seen.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Result, anyhow};
use tiny_http::{Header, Method, Request, Response, Server};

use crate::check::Scope;
use crate::model::console::Answer;
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::model::policy::Transport;
use crate::model::refusal::{Kind, Refusal};
use crate::model::text;
use crate::project::Project;
use crate::ui::html::{self, Site, View};
use crate::{inbox, reviews, runs, system, ui};

const MAX_FORM_BYTES: u64 = 64 * 1024;
/// Runs and diffs are shown in full up to this many.
const SHOWN: usize = 50;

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
    let site = Site { name: name_of(project)?, token: Some(token) };
    for mut request in server.incoming_requests() {
        let (status, body, location) = respond(&project.reopen()?, &site, port, &mut request);
        let headers = HEADERS.into_iter().chain(location.as_deref().map(|location| ("Location", location)));
        let headers = headers.filter_map(|(name, value)| Header::from_bytes(name, value).ok());
        // A browser that has gone away is no reason to stop.
        let _ = request
            .respond(headers.fold(Response::from_data(body).with_status_code(status), Response::with_header));
    }
    Ok(())
}

/// Everything but the assents, as one file that can do nothing.
pub fn export(project: &Project, within: &RepoPath) -> Result<String> {
    let site = Site { name: name_of(project)?, token: None };
    let views = [View::Map, View::Runs, View::Reviews, View::Findings]
        .map(|view| Ok((view, content(project, &site, view, within)?)));
    Ok(site.document(&views.into_iter().collect::<Result<Vec<_>>>()?, false))
}

fn name_of(project: &Project) -> Result<String> {
    Ok(project.repo.root()?.file_name().unwrap_or_default().to_string_lossy().into_owned())
}

fn respond(
    project: &Project,
    site: &Site,
    port: u16,
    request: &mut Request,
) -> (u16, String, Option<String>) {
    let header = |name: &'static str| {
        request
            .headers()
            .iter()
            .find(|header| header.field.equiv(name))
            .map(|header| header.value.to_string())
    };
    // Another name that resolves to loopback is another site's page at work.
    let is_ours = |host: &str| {
        [format!("127.0.0.1:{port}"), format!("localhost:{port}")].iter().any(|ours| ours == host)
    };
    let origin_is_ours =
        header("Origin").is_none_or(|origin| origin.strip_prefix("http://").is_some_and(is_ours));
    let url = request.url().to_owned();
    let (path, query) = url.split_once('?').unwrap_or((&url, ""));
    let query = fields(query.as_bytes());
    // Digests are compared, so that timing tells nothing of the token.
    if !header("Host").is_some_and(|host| is_ours(&host))
        || !origin_is_ours
        || Digest::of(&query.get("token")) != Digest::of(&site.token)
    {
        return (
            403,
            "Refused. Open the address that <code>git anchors serve</code> printed on its terminal."
                .to_owned(),
            None,
        );
    }
    let problem = |status, refusal: Refusal| {
        (status, site.document(&[(View::Assents, html::problem(&refusal))], false), None)
    };
    let served = match (request.method(), View::ALL.into_iter().find(|view| view.path() == path)) {
        (Method::Post, Some(View::Assents)) => {
            take_answer(project, request).map(|()| (303, String::new(), Some(site.link(View::Assents, None))))
        }
        (Method::Get, Some(view)) => {
            let within = query
                .get("path")
                .and_then(|path| serde_json::from_value(path.as_str().into()).ok())
                .unwrap_or_default();
            let is_idle = || view == View::Assents && project.assent_queue().pending().is_empty();
            content(project, site, view, &within)
                .map(|content| (200, site.document(&[(view, content)], is_idle()), None))
        }
        _ => return problem(404, Kind::Usage.because("There is no such page.")),
    };
    served.unwrap_or_else(|error| problem(409, Refusal::from_error(&error)))
}

fn fields(encoded: &[u8]) -> HashMap<String, String> {
    form_urlencoded::parse(encoded).into_owned().collect()
}

/// Brings the requests about the worktree up to date, so that none about earlier content is answered.
fn pending(project: &Project) -> Result<Vec<crate::assent::Request>> {
    if project.policies.on_disk().is_ok() {
        inbox::gather(project, &Scope::of(project, project.worktree_snapshot()?)?, false)?;
    }
    Ok(project.assent_queue().pending())
}

fn take_answer(project: &Project, request: &mut Request) -> Result<()> {
    let mut body = Vec::new();
    request.as_reader().take(MAX_FORM_BYTES).read_to_end(&mut body)?;
    let form = fields(&body);
    let field = |name: &str| form.get(name).map_or("", String::as_str);
    let answer = match field("answer") {
        "yes" => Answer::Yes,
        _ => Answer::No { reason: text::required(field("reason"), "the reason for a no")? },
    };
    let shown = pending(project)?
        .into_iter()
        .find(|request| request.id().to_string() == field("id") && request.transport != Transport::Cli);
    if shown.map(|request| project.assent_queue().answer(&request, &answer)).transpose()? != Some(true) {
        let refusal = Kind::StaleSnapshot
            .because("That request was answered already, or its content has changed. Nothing was recorded.");
        return Err(refusal.suggest("Open Assents to see what waits now.").into());
    }
    Ok(())
}

fn content(project: &Project, site: &Site, view: View, within: &RepoPath) -> Result<maud::Markup> {
    Ok(match view {
        View::Assents => html::assents(site, &pending(project)?),
        View::Runs => {
            let mut summaries = runs::summaries(project)?.0;
            summaries.reverse();
            summaries.sort_by_key(|summary| summary.closed);
            let tree = project.worktree_snapshot()?.tree;
            let shown =
                summaries.iter().take(SHOWN).filter_map(|summary| project.run_by_id(summary.id).transpose());
            let reports = shown
                .map(|run| run.and_then(|run| runs::report(project, &run, run.is_open().then_some(tree))));
            html::runs(&reports.collect::<Result<Vec<_>>>()?, summaries.len())
        }
        View::Map => html::map(site, &reviews::map(project, within.clone())?),
        View::Reviews => {
            let due = reviews::pending(project, None, std::slice::from_ref(within), None)?.targets;
            let diffs =
                due.iter().take(SHOWN).map(|target| reviews::diff(project, std::slice::from_ref(target)));
            html::reviews(&due, &diffs.collect::<Result<Vec<_>>>()?)
        }
        View::Findings => html::findings(&reviews::findings(project)?),
    })
}
