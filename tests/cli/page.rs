//! The local page, over plain HTTP. `tests/real/browser.py` drives it in a browser.

use std::io::{Read, Write};

use crate::assent::SCHEMA;
use crate::harness::{Ran, Repo, wait_until};

struct Page {
    host: String,
    token: String,
    _server: rexpect::session::PtySession,
}

impl Page {
    fn of(repo: &Repo) -> Self {
        let mut server = repo.terminal("exec git-anchors serve >../stdout 2>&1");
        let (_, address) = server.exp_regex("127.0.0.1:[0-9]+/\\?token=[0-9a-f]{32}").unwrap();
        let (host, token) = address.split_once("/?").unwrap();
        Self { host: host.to_owned(), token: token.to_owned(), _server: server }
    }

    fn send(&self, line: &str, headers: &str, body: &str) -> String {
        let mut stream = std::net::TcpStream::connect(&self.host).unwrap();
        write!(stream, "{line} HTTP/1.0\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
            .unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    fn get(&self, path: &str) -> String {
        self.send(&format!("GET {path}?{}", self.token), &format!("Host: {}", self.host), "")
    }

    fn request_id(&self) -> String {
        self.get("/").split_once("name=\"id\" value=\"").unwrap().1[..64].to_owned()
    }

    fn answer(&self, id: &str, answer: &str) -> String {
        self.send(
            &format!("POST /?{}", self.token),
            &format!("Host: {0}\r\nOrigin: http://{0}", self.host),
            &format!("id={id}&answer={answer}"),
        )
    }
}

fn repo(transport: &str) -> Repo {
    let repo = Repo::with_policy(&format!(
        "{SCHEMA}assent: {{ transport: {transport} }}\ngates: [{{ name: look, review: {{ ask: Good? }} }}]"
    ))
    .published();
    repo.sneak("a.sql", "create <table>\n");
    repo
}

fn is_pushing(repo: &Repo) -> bool {
    repo.run("ls .git/anchors/requests").stdout.contains("push-")
}

#[test]
fn a_push_waits_for_the_answer_on_the_page() {
    for (answer, outcome) in [("yes", "allowed by"), ("no&reason=Needs+an+index", "Needs an index")] {
        let repo = repo("web");
        let page = Page::of(&repo);
        let push = repo.spawn("git push");
        wait_until(|| is_pushing(&repo));
        assert!(page.get("/").contains("+create &lt;table&gt;"));
        assert!(page.answer(&page.request_id(), answer).contains(" 303 "));
        assert_eq!(Ran::of(push).says(outcome).code == 0, answer == "yes");
        assert_eq!(repo.read("../stdout"), "", "the token goes only to the terminal");
    }
}

#[test]
fn with_both_transports_the_first_answer_wins() {
    let repo = repo("both");
    let page = Page::of(&repo);
    let mut terminal = repo.terminal("git push");
    terminal.exp_string("[y/N] ").unwrap();
    let id = page.request_id();
    page.answer(&id, "yes");
    terminal.exp_string("exit=0").unwrap();
    assert!(page.answer(&id, "no&reason=late").contains(" 409 "));
}

#[test]
fn an_answer_is_bound_to_what_was_shown() {
    let repo = repo("web");
    let page = Page::of(&repo);
    let id = page.request_id();
    repo.write("a.sql", "drop everything\n");
    assert!(page.answer(&id, "yes").contains("Nothing was recorded"));
    assert_eq!(repo.ledger(), "");
}

#[test]
fn a_missing_token_and_a_foreign_host_or_origin_are_refused() {
    let repo = repo("web");
    repo.anchors("serve").refused("NobodyToAsk");
    let page = Page::of(&repo);
    let (Page { host, token, .. }, body) = (&page, format!("id={}&answer=yes", page.request_id()));
    for (query, headers) in [
        ("", format!("Host: {host}")),
        ("token=0", format!("Host: {host}")),
        (token, "Host: example.com".to_owned()),
        (token, format!("Host: {host}\r\nOrigin: http://example.com")),
        (token, format!("Host: {host}\r\nOrigin: null")),
    ] {
        for method in ["GET", "POST"] {
            assert!(
                page.send(&format!("{method} /?{query}"), &headers, &body).contains(" 403 "),
                "{method} {query} {headers}"
            );
        }
    }
    assert_eq!(repo.ledger(), "");
}

#[test]
fn ledger_text_and_file_names_stay_text() {
    let repo = repo("web");
    repo.ok("echo x >'<script>' && echo '<script>' >due && git anchors review '<script>' --findings '<script>' && git anchors anchor r --goal '<script>' --criterion c");
    let page = Page::of(&repo);
    let exported = repo.ok("git anchors map --html ../map.html >/dev/null && cat ../map.html");
    assert!(!exported.contains("<form") && !exported.contains("http:"));
    for html in
        ["/runs", "/map", "/reviews", "/findings"].map(|path| page.get(path)).into_iter().chain([exported])
    {
        assert!(html.contains("&lt;script&gt;") && !html.contains("<script"), "{html}");
    }
}
