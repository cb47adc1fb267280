//! The local page: loopback only, behind a token that only the person's terminal has seen.

mod actions;
mod export;
mod files;
mod findings;
mod http;
mod views;

use anyhow::{Result, anyhow};
use maud::Markup;
use serde_json::json;
use tiny_http::{Method, Request};

pub use self::export::export;
use self::http::{Fields, Reply};
use self::views::{branch_of, has_file, name_of};
use crate::model::path::RepoPath;
use crate::model::refusal::{Kind, Refusal};
use crate::project::Project;
use crate::ui::html::{self, Frame, OtherWorktree, Site, View, worktree_key};
use crate::{system, ui};

const FORBIDDEN_MESSAGE: &str =
    "Refused. Open the address that <code>git anchors serve</code> printed on its terminal.";

struct Server<'a> {
    /// The worktree that it was started in.
    home: &'a Project,
    port: u16,
    token: String,
    /// What was just recorded, until the next page has said so.
    notice: Option<String>,
}

/// Serves until the process is ended.
pub fn serve(project: &Project, port: u16) -> Result<()> {
    project.repo.root()?;
    let _serving = project.assent_queue().open_for_serving().map_err(|_| {
        Kind::WriteContention
            .because("this repository is being served already, with all its worktrees")
            .suggest("use the address on that terminal, or stop it there")
    })?;

    let socket = std::net::TcpListener::bind(("127.0.0.1", port))
        .map_err(|error| anyhow!("cannot listen on port {port}: {error}"))?;
    // Otherwise a page waits 40 ms for the browser to acknowledge its headers.
    rustix::net::sockopt::set_tcp_nodelay(&socket, true)?;
    let port = socket.local_addr()?.port();
    let listener = tiny_http::Server::from_listener(socket, None).map_err(|error| anyhow!(error))?;
    let token = system::random_token()?;
    ui::tell_terminal(&format!(
        "Open http://127.0.0.1:{port}/?token={token}\nKeep that address to yourself. Ctrl-C stops the page."
    ))?;

    let mut server = Server { home: project, port, token, notice: None };
    for mut request in listener.incoming_requests() {
        server.handle(&mut request).send(request);
    }
    Ok(())
}

impl Server<'_> {
    fn handle(&mut self, request: &mut Request) -> Reply {
        let url = request.url().to_owned();
        let (path, query) = url.split_once('?').unwrap_or((&url, ""));
        let query = Fields::parse(query.as_bytes());
        if !http::is_same_origin(request, self.port) || !http::has_token(&query, &self.token) {
            return Reply::Page(403, FORBIDDEN_MESSAGE.to_owned());
        }
        let Some(view) = View::at(path) else {
            return self.problem(request, 404, &Kind::Usage.because("There is no such page."));
        };
        self.answer(request, view, &query)
            .unwrap_or_else(|error| self.problem(request, 409, &Refusal::from_error(&error)))
    }

    fn answer(&mut self, request: &mut Request, view: View, query: &Fields) -> Result<Reply> {
        let project = self.open_worktree(query.get("worktree"))?;
        let name = name_of(&project)?;
        let has_file = |path: &RepoPath| has_file(&project, path);
        let worktree =
            if query.get("worktree").is_some() { Some(worktree_key(project.repo.root()?)) } else { None };
        let site = Site { name: &name, token: Some(&self.token), worktree, has_file: &has_file };

        if *request.method() == Method::Post {
            let done = actions::perform(&project, &site, view, query, &Fields::of_body(request)?)?;
            let is_from_script = http::is_from_script(request);
            // The script says how an answer came out on the request's own card.
            if !is_from_script || view != View::Report {
                self.notice = Some(done.message.clone());
            }
            return Ok(if is_from_script {
                Reply::Json(200, json!({ "message": done.message, "location": done.next.to_string() }))
            } else {
                Reply::Redirect(done.next.to_string())
            });
        }

        match view {
            View::Waiting => Ok(Reply::Json(200, views::waiting(&project)?)),
            View::Next => Ok(Reply::Redirect(files::next(&project, &site, query)?.to_string())),
            _ => {
                let notice = if view == View::Find { None } else { self.notice.take() };
                let (status, page) = match views::render(&project, &site, view, query) {
                    Ok(page) => (200, page),
                    Err(error) => (409, views::Page::new(view, html::problem(&Refusal::from_error(&error)))),
                };
                let frame =
                    Frame { notice, current: Some(page.section), ..frame(&project, site, &page.title) };
                Ok(Reply::Page(status, frame.around(&page.content)))
            }
        }
    }

    fn open_worktree(&self, key: Option<&str>) -> Result<Project> {
        let own = self.home.repo.root()?.to_owned();
        let Some(key) = key else { return self.home.open_worktree(&own) };
        let mut tops = self.home.worktree.others().into_iter().chain([own]);
        let Some(top) = tops.find(|top| worktree_key(top).short() == key) else {
            return Err(Kind::NotARepository
                .because("That worktree is gone.")
                .suggest("Open the report, and choose another.")
                .into());
        };
        self.home.open_worktree(&top)
    }

    fn problem(&self, request: &Request, status: u16, refusal: &Refusal) -> Reply {
        if http::is_from_script(request) {
            return Reply::Json(status, json!({ "message": refusal.in_full() }));
        }
        let name = name_of(self.home).unwrap_or_default();
        let site = Site { name: &name, token: Some(&self.token), worktree: None, has_file: &|_| false };
        let content: Markup = html::problem(refusal);
        Reply::Page(status, frame(self.home, site, "Problem").around(&content))
    }
}

fn frame<'a>(project: &Project, site: Site<'a>, title: &'a str) -> Frame<'a> {
    let describe =
        |top: &std::path::PathBuf| OtherWorktree { key: worktree_key(top), name: top.display().to_string() };
    let other_worktrees = project.worktree.others().iter().map(describe).collect();
    Frame {
        site,
        title,
        views: &View::MAIN,
        current: None,
        branch: branch_of(project),
        other_worktrees,
        notice: None,
    }
}
