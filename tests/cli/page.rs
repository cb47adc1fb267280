//! The local page, over plain HTTP. `tests/real/browser.py` drives it in a browser.

use std::io::{Read, Write};

use crate::agent::Agent;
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
        self.send(&format!("GET {}", self.address(path)), &format!("Host: {}", self.host), "")
    }

    fn post(&self, path: &str, form: &str) -> String {
        let headers = format!("Host: {0}\r\nOrigin: http://{0}", self.host);
        self.send(&format!("POST {}", self.address(path)), &headers, form)
    }

    fn address(&self, path: &str) -> String {
        format!("{path}{}{}", if path.contains('?') { '&' } else { '?' }, self.token)
    }

    fn request_id(&self) -> String {
        self.get("/").split_once("name=\"id\" value=\"").unwrap().1[..64].to_owned()
    }

    fn answer(&self, id: &str, answer: &str) -> String {
        self.post("/", &format!("id={id}&answer={answer}"))
    }
}

fn repo(transport: &str) -> Repo {
    let repo = Repo::with_policy(&format!(
        "{SCHEMA}assent: {{ transport: {transport} }}\ngrants: [{{ deploy: {{ requires: assent }} }}]\ngates: [{{ name: look, review: {{ ask: Good? }} }}]"
    ))
    .published();
    repo.sneak("a.sql", "create <table>\n");
    repo
}

fn is_asking(repo: &Repo, occasion: &str) -> bool {
    repo.run("ls .git/anchors/requests").stdout.contains(occasion)
}

#[test]
fn a_push_waits_for_the_answer_on_the_page() {
    for (answer, outcome) in [("yes", "allowed by"), ("no&reason=Needs+an+index", "Needs an index")] {
        let repo = repo("web");
        let page = Page::of(&repo);
        let push = repo.spawn("git push");
        wait_until(|| is_asking(&repo, "push-"));
        assert!(page.get("/").contains("create &lt;table&gt;"));
        assert!(page.answer(&page.request_id(), answer).contains(" 303 "));
        assert_eq!(Ran::of(push).says(outcome).code == 0, answer == "yes");
        assert!(!repo.read("../stdout").contains("token"), "the token goes only to the terminal");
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
    repo.ok("echo x >'<script>' && echo y >'<script>2' && echo '<script>' >due && git anchors review '<script>' --findings '<script>' && git anchors anchor r --goal '<script>' --criterion c");
    let page = Page::of(&repo);
    let exported = repo.ok("git anchors map --html ../map.html >/dev/null && cat ../map.html");
    assert!(!exported.contains("<form") && !exported.contains("http:"));
    for html in [
        "/",
        "/runs",
        "/run?name=r",
        "/map",
        "/reviews?path=",
        "/findings",
        "/file?path=due",
        "/find?text=script",
    ]
    .map(|path| page.get(path))
    .into_iter()
    .chain([exported])
    {
        assert!(html.contains("&lt;script&gt;") && html.matches("<script").count() == 1, "{html}");
    }
}

#[test]
fn a_yes_on_an_old_page_releases_no_agent_and_proves_no_criterion() {
    let repo = repo("web");
    let page = Page::of(&repo);
    repo.write("../payload", r#"{"hook_event_name": "PostToolUse", "tool_name": "Bash", "model": "big"}"#);
    let hook = repo.spawn("git-anchors hook agent claude <../payload");
    wait_until(|| is_asking(&repo, "action-"));
    assert!(
        page.get("/").contains("Asked by agent:anthropic/big") && page.get("/").contains(">main</a> in repo")
    );
    let id = page.request_id();
    repo.write("a.sql", "drop everything\n");
    assert!(page.answer(&id, "yes").contains("Nothing was recorded"));
    Ran::of(hook).says("waits for a person");
    assert!(Agent::new("claude", &repo).edit("a.txt").is_some());
    assert!(page.answer(&page.request_id(), "yes").contains(" 303 "));

    repo.with_body("anchor r", "{goal: g, criteria: [{layer: assent, clause: Fine}]}").exits(0);
    let evidence = repo.spawn("git anchors evidence r c1");
    wait_until(|| is_asking(&repo, "criterion-"));
    let id = page.request_id();
    repo.write("a.txt", "more\n");
    assert!(page.answer(&id, "yes").contains("Nothing was recorded"));
    Ran::of(evidence).exits(3);
    assert!(page.get("/").contains("more</div>"));
}

#[test]
fn a_no_is_lifted_on_the_page_or_on_a_terminal_while_the_page_is_open() {
    for is_on_page in [true, false] {
        let repo = repo("both");
        let page = Page::of(&repo);
        page.answer(&page.request_id(), "no&reason=Not+yet");
        assert!(page.get("/").contains("You refused this: Assent to") && page.get("/").contains("Not yet"));
        if is_on_page {
            assert!(page.answer(&page.request_id(), "yes").contains(" 303 "));
        } else {
            let mut terminal = repo.terminal("git anchors assent");
            terminal.exp_string("[y/N] ").unwrap();
            page.get("/waiting");
            terminal.send_line("y").unwrap();
            terminal.exp_string("allowed").unwrap();
        }
        repo.ok("git push");
    }
}

#[test]
fn the_request_of_an_act_ends_with_it_unless_nobody_was_there_to_ask() {
    let repo = repo("web");
    repo.ok("git reset -q --hard origin/main");
    repo.run("git anchors act deploy -- touch ran").exits(3);
    let page = Page::of(&repo);
    page.answer(&page.request_id(), "yes");
    repo.ok("git anchors act deploy -- touch ran && rm ran");

    let mut act = repo.spawn("exec git-anchors act deploy -- touch ran");
    wait_until(|| is_asking(&repo, "grant-"));
    let id = page.request_id();
    act.kill().unwrap();
    act.wait().unwrap();
    assert!(page.answer(&id, "yes").contains("Nothing was recorded"));
    drop(page);
    repo.run("git anchors act deploy -- touch ran").exits(3);
    assert!(!repo.has("ran"));
}

#[test]
fn ending_one_of_two_equal_acts_leaves_the_other_waiting() {
    let repo = repo("web");
    repo.ok("git reset -q --hard origin/main");
    let page = Page::of(&repo);
    let requests = || repo.ok("ls .git/anchors/requests 2>/dev/null | wc -l");
    let first = repo.spawn("exec git-anchors act deploy -- touch ran");
    wait_until(|| requests() == "1");
    let mut second = repo.spawn("exec git-anchors act deploy -- touch ran");
    wait_until(|| requests() == "2");
    second.kill().unwrap();
    second.wait().unwrap();
    page.answer(&page.request_id(), "yes");
    Ran::of(first).exits(0);
    drop(page);
    repo.run("git anchors act deploy -- touch ran").exits(3);
}

#[test]
fn an_assent_that_is_due_in_another_worktree_is_shown() {
    let repo = repo("web");
    repo.ok("git worktree add -q ../other -b other && git reset -q --hard origin/main");
    assert!(Page::of(&repo).get("/").contains("Assent to"));
}

#[test]
fn a_look_at_the_page_does_not_stand_in_for_a_commands_reading() {
    let repo = repo("web");
    repo.ok("git anchors review a.sql --diff && echo unseen >>a.sql");
    Page::of(&repo).get("/file?path=a.sql");
    repo.ok("git anchors review a.sql --diff --by agent:v/other");
    repo.anchors("review a.sql --by agent:v/m").refused("StaleSnapshot");
    repo.ok("git anchors review a.sql --diff && git anchors review a.sql --by agent:v/m");
}

#[test]
fn a_broken_policy_is_shown_and_not_taken_for_nothing_to_do() {
    let repo = repo("web");
    let page = Page::of(&repo);
    repo.write(".anchors.yml", "gates: [{ nmae: x }]");
    let overview = page.get("/");
    assert!(overview.contains(".anchors.yml:1") && !overview.contains("Nothing waits"), "{overview}");
    assert!(page.get("/file?path=.anchors.yml").contains("nmae"));
}

#[test]
fn a_review_on_the_page_is_of_the_content_that_was_shown() {
    let repo = repo("web");
    let page = Page::of(&repo);
    let file = "/file?path=a.sql&gate=look";
    let blob = repo.ok("git hash-object a.sql");
    assert!(page.get(file).contains(&blob));
    repo.write("a.sql", "create <table>\nunseen\n");
    assert!(page.post(file, &format!("blob={blob}")).contains("has changed since it was shown"));
    repo.anchors("review a.sql").refused("StaleSnapshot");

    let blob = repo.ok("git hash-object a.sql");
    assert!(page.post(file, &format!("blob={blob}&line-2=Why%0D%0AMore&finding=")).contains(" 303 "));
    let finding = &repo.anchors("findings").result(0)["findings"][0];
    assert_eq!(
        (&finding["line"], &finding["title"], &finding["detail"]),
        (&2.into(), &"Why".into(), &"More".into())
    );
}

#[test]
fn an_export_says_what_it_is_of_and_a_folders_holds_nothing_else() {
    let repo = repo("web");
    repo.write("lib/in.txt", "inside\n");
    repo.write("out.txt", "outside\n");
    repo.ok("git anchors review lib/in.txt out.txt --findings '### 1. Near in.txt:1\n### 2. Far out.txt'");
    repo.ok("git anchors anchor r --goal Elsewhere --criterion c");
    let commit = repo.ok("git rev-parse --short=7 HEAD");
    let export =
        |folder: &str| repo.run(&format!("git anchors map {folder} --html ../map.html && cat ../map.html"));
    export(".")
        .says("Branch <code>main</code>")
        .says(&commit)
        .says("Exported <time")
        .says("Elsewhere")
        .says("outside");
    export("lib")
        .says("Near")
        .says("inside")
        .omits("out.txt")
        .omits("outside")
        .omits("Elsewhere")
        .omits("a.sql");
}
