//! Each back end, against a scripted server on loopback or a scripted program.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::{Repo, column, quote};

/// A status, headers and a body. Status 0 never answers.
type Response = (u16, Vec<(&'static str, &'static str)>, String);

/// An `Authorization` header and a body.
type Request = (Option<String>, Value);

pub struct Server {
    pub url: String,
    pub requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn new(respond: impl Fn(usize, &Value) -> Response + Send + 'static) -> Self {
        Self::on("127.0.0.1", respond)
    }

    fn on(host: &str, respond: impl Fn(usize, &Value) -> Response + Send + 'static) -> Self {
        let server = tiny_http::Server::http((host, 0)).unwrap();
        let (url, requests) = (format!("http://{}", server.server_addr()), Arc::new(Mutex::new(Vec::new())));
        let seen = requests.clone();
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for (number, mut request) in server.incoming_requests().enumerate() {
                let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
                let key = request
                    .headers()
                    .iter()
                    .find(|header| header.field.equiv("authorization"))
                    .map(|header| header.value.to_string());
                let (status, headers, reply) = respond(number, &body);
                seen.lock().unwrap().push((key, body));
                let headers = headers
                    .into_iter()
                    .map(|(name, value)| tiny_http::Header::from_bytes(name, value).unwrap());
                let response = headers.fold(
                    tiny_http::Response::from_string(reply).with_status_code(status),
                    tiny_http::Response::with_header,
                );
                if status == 0 { unanswered.push(request) } else { drop(request.respond(response)) }
            }
        });
        Self { url, requests }
    }

    pub fn calls(&self) -> usize {
        self.requests.lock().unwrap().len()
    }
}

pub fn answers(items: usize, holds: bool, citation: &str) -> Value {
    let answer = |item| json!({ "item": item, "citation": citation, "explanation": "So it is.", "holds": holds, "remediation": "Reword it." });
    json!({ "answers": (1..=items).map(answer).collect::<Vec<_>>() })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    Normal,
    Cut,
    Refused,
    Unknown,
}

/// What `api` sends when its model says `answers` and stops so.
pub fn reply(api: &str, answers: &Value, stop: Stop) -> String {
    let (text, word) =
        (answers.to_string(), |words: [&'static str; 3]| *words.get(stop as usize).unwrap_or(&"novel"));
    let anthropic = word(["end_turn", "max_tokens", "refusal"]);
    let reply = match api {
        "openai" => {
            let message = json!({ "content": text, "refusal": (stop == Stop::Refused).then_some("No.") });
            json!({ "choices": [{ "finish_reason": word(["stop", "length", "stop"]), "message": message }], "usage": { "prompt_tokens": 500, "completion_tokens": 50 } })
        }
        "anthropic" => {
            json!({ "stop_reason": anthropic, "content": [{ "type": "thinking" }, { "type": "text", "text": text }] })
        }
        "ollama" => {
            json!({ "done": stop != Stop::Refused, "done_reason": word(["stop", "length", "stop"]), "message": { "content": text } })
        }
        "claude" => {
            json!({ "is_error": false, "subtype": "success", "stop_reason": anthropic, "structured_output": answers })
        }
        "codex" => {
            let end = if stop == Stop::Normal { "turn.completed" } else { "turn.failed" };
            return format!(
                "{}\n{}",
                json!({ "type": "item.completed", "item": { "type": "agent_message", "text": text } }),
                json!({ "type": end })
            );
        }
        _ => return if stop == Stop::Normal { text } else { text[..text.len() - 2].to_owned() },
    };
    reply.to_string()
}

fn replies(api: &str) -> Vec<(String, &'static str)> {
    let pass = answers(1, true, "plain words");
    let mut replies = vec![
        (reply(api, &pass, Stop::Normal), "passed"),
        (reply(api, &answers(1, false, "plain words"), Stop::Normal), "failed"),
        (reply(api, &answers(1, true, "invented words"), Stop::Normal), "error"),
        (reply(api, &answers(1, true, " "), Stop::Normal), "error"),
        (reply(api, &answers(0, true, ""), Stop::Normal), "error"),
        (reply(api, &answers(2, true, "plain words"), Stop::Normal), "error"),
        ("<html>".to_owned(), "error"),
    ];
    replies.extend([Stop::Cut, Stop::Refused, Stop::Unknown].map(|stop| (reply(api, &pass, stop), "error")));
    replies.push((" ".repeat(2 << 20) + &replies[0].0, "error"));
    replies
}

/// Judges new content with `settings`, and checks that only a pass passes the gate.
#[track_caller]
fn judge(repo: &Repo, settings: &str, expected: &str) -> String {
    repo.write(
        ".anchors.yml",
        &format!(
            "judge: {{ model: m, {settings} }}\ngates: [{{ name: clear, rubric: It is clear, paths: b.txt }}]"
        ),
    );
    repo.ok("echo plain words >>b.txt");
    let ran = repo.anchors("judge");
    let (said, code) = (
        ran.said.clone(),
        ["passed", "failed", "", "error"].iter().position(|state| *state == expected).unwrap(),
    );
    assert_eq!(column(&ran.result(code.try_into().unwrap())["verdicts"], "state"), expected);
    assert_eq!(repo.anchors("check").stdout.contains(r#""state":"passed""#), expected == "passed");
    said
}

#[test]
fn over_http_only_a_whole_and_cited_pass_is_a_pass() {
    let repo = Repo::with_policy("gates: []");
    for api in ["openai", "anthropic", "ollama"] {
        let scripted = |responses: Vec<Response>, expected: &str, calls: usize| {
            let timeout = if responses[0].0 == 0 { "300ms" } else { "60s" };
            let server = Server::new(move |number, _| responses[number.min(responses.len() - 1)].clone());
            judge(&repo, &format!("api: {api}, url: '{}', timeout: {timeout}", server.url), expected);
            assert_eq!(server.calls(), calls, "{api}");
            server.requests.lock().unwrap()[0].1.clone()
        };
        for (index, (body, expected)) in replies(api).into_iter().enumerate() {
            // These are the model's own mistakes, which a second call may put right.
            let calls = if (2..=5).contains(&index) { 2 } else { 1 };
            scripted(vec![(200, vec![], body)], expected, calls);
        }
        let (pass, busy) =
            ((200, vec![], replies(api).remove(0).0), (429, vec![("retry-after", "0")], String::new()));
        let quota = if api == "anthropic" {
            r#"{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}"#
        } else {
            r#"{"error":{"type":"insufficient_quota"}}"#
        };
        scripted(vec![busy.clone()], "error", 4);
        scripted(vec![(429, vec![("retry-after", "3600")], String::new())], "error", 1);
        scripted(vec![(429, vec![], quota.to_owned())], "error", 1);
        scripted(
            vec![(400, vec![], r#"{"error":{"type":"exceed_context_size_error","code":400}}"#.to_owned())],
            "error",
            1,
        );
        scripted(vec![(307, vec![("location", "/elsewhere")], String::new())], "error", 1);
        scripted(vec![(0, vec![], String::new())], "error", 1);
        let request = scripted(vec![busy, pass], "passed", 2);
        match api {
            "openai" => assert!(
                request["temperature"] == 0 && request["response_format"]["json_schema"]["strict"] == true
            ),
            "anthropic" => assert!(
                request.get("temperature").is_none()
                    && request["output_config"]["format"]["schema"].is_object()
            ),
            _ => assert!(
                request["truncate"] == false
                    && request["shift"] == false
                    && request["options"]["num_ctx"].is_number()
            ),
        }
    }
}

#[test]
fn from_a_program_only_a_whole_and_cited_pass_is_a_pass() {
    let repo = Repo::with_policy("gates: []");
    for api in ["claude", "codex", "command"] {
        let settings = if api == "command" {
            "api: command, command: command-judge".to_owned()
        } else {
            format!("api: {api}")
        };
        let program = format!("../bin/{}", api.replace("command", "command-judge"));
        let script =
            |body: &str| repo.script(&program, &format!("[ \"$1\" != mcp ] || exec echo []; {body}"));
        script("grep -q 'plain words' && cat $WORLD/reply");
        for (body, expected) in replies(api) {
            repo.write("../reply", &body);
            judge(&repo, &settings, expected);
        }
        let pass = quote(&replies(api).remove(0).0);
        for problem in ["429 rate limited", "quota exhausted", "prompt is too long"] {
            script(&format!("printf %s {pass}; echo '{problem}' >&2; exit 1"));
            assert!(judge(&repo, &settings, "error").contains(problem));
        }
        script(&format!("printf %s {pass}; sleep 600"));
        assert!(judge(&repo, &format!("{settings}, timeout: 300ms"), "error").contains("timed out"));
    }
    repo.script("../bin/claude", "cat $WORLD/reply");
    repo.write(
        "../reply",
        &replies("claude").remove(0).0.replace(r#""is_error":false"#, r#""is_error":true"#),
    );
    judge(&repo, "api: claude", "error");
}

#[test]
fn a_model_that_takes_no_temperature_is_asked_again_without() {
    let server = Server::new(|_, request| match request.get("temperature") {
        Some(_) => (400, vec![], r#"{"error":{"message":"Unsupported value: 'temperature'"}}"#.to_owned()),
        None => (200, vec![], replies("openai").remove(0).0),
    });
    let repo = Repo::with_policy("gates: []");
    judge(&repo, &format!("api: openai, url: '{}'", server.url), "passed");
    assert!(repo.ledger_text().contains(r#""sampled":true"#));
}

#[test]
fn a_key_goes_only_to_its_vendor_or_to_the_users_own_url() {
    let repo = Repo::with_policy("gates: []");
    let configure = |settings: &str| {
        repo.write(
            ".anchors.yml",
            &format!(
                "judge: {{ model: m, {settings} }}\ngates: [{{ name: g, rubric: Clear, paths: a.txt }}]"
            ),
        );
    };
    let keys = "OPENAI_API_KEY=k1 ANTHROPIC_API_KEY=k2";
    for (settings, to, sends_key) in [
        ("api: openai", "https://api.openai.com/v1/chat/completions", true),
        ("api: anthropic", "https://api.anthropic.com/v1/messages", true),
        ("api: ollama", "http://127.0.0.1:11434/api/chat", false),
        (
            "api: openai, url: 'https://api.openai.com.example/v1'",
            "https://api.openai.com.example/v1/chat/completions",
            false,
        ),
        ("api: anthropic, url: 'https://api.openai.com/v1'", "https://api.openai.com/v1/v1/messages", false),
    ] {
        configure(settings);
        let call =
            &repo.run(&format!("{keys} git anchors judge a.txt --dry-run --json")).result(0)["calls"][0];
        assert_eq!((&call["to"], &call["sends_key"]), (&to.into(), &sends_key.into()));
    }
    configure("api: openai");
    repo.anchors("judge a.txt").refused("InvalidJudge").says("OPENAI_API_KEY");
    let server = Server::new(|_, _| (401, vec![], r#"{"error":{"message":"k1 is wrong"}}"#.to_owned()));
    configure(&format!("api: openai, url: '{}'", server.url));
    repo.run(&format!("{keys} git anchors judge a.txt")).exits(3).says("ANCHORS_JUDGE_URL");
    repo.run(&format!("{keys} ANCHORS_JUDGE_URL={} git anchors judge a.txt", server.url))
        .exits(3)
        .omits("k1");
    let sent: Vec<_> = server.requests.lock().unwrap().iter().map(|(key, _)| key.clone()).collect();
    assert_eq!(sent, [None, Some("Bearer k1".to_owned())]);
}

#[test]
fn a_call_takes_the_proxy_of_its_scheme_and_never_goes_round_it() {
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = proxy.local_addr().unwrap();
    let (sender, greetings) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut connection in proxy.incoming().flatten() {
            let mut greeting = [0; 64];
            let length = std::io::Read::read(&mut connection, &mut greeting).unwrap();
            sender.send(greeting[..length].to_vec()).unwrap();
        }
    });
    // Only the usual address of loopback is reached without a proxy.
    let server = Server::on("127.0.0.2", |_, _| (200, vec![], replies("openai").remove(0).0));
    let repo = Repo::with_policy(&format!(
        "judge: {{ api: openai, model: m, url: '{}' }}\ngates: [{{ name: g, rubric: Clear, paths: b.txt }}]",
        server.url
    ));
    repo.write("b.txt", "plain words\n");

    for (variables, greeting) in [
        (format!("http_proxy=http://{address}"), &b"POST http://127.0.0.2:"[..]),
        (format!("ALL_PROXY=socks5://{address}"), &[5]),
    ] {
        repo.run(&format!("{variables} git anchors judge")).exits(3);
        assert!(greetings.try_iter().last().unwrap().starts_with(greeting), "{variables}");
    }
    assert_eq!(server.calls(), 0);
    repo.ok(&format!("HTTPS_PROXY=http://{address} git anchors judge"));
    assert_eq!((server.calls(), greetings.try_iter().count()), (1, 0));
}

#[test]
fn a_deployment_of_azure_gets_its_query_and_its_header() {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let repo = Repo::with_policy(
        "judge: { api: openai, model: m }\ngates: [{ name: g, rubric: Clear, paths: b.txt }]",
    );
    repo.write("b.txt", "plain words\n");
    let url = format!("http://{}/deployments/d?api-version=1", server.server_addr());
    let judging = repo.spawn(&format!("OPENAI_API_KEY=key ANCHORS_JUDGE_URL='{url}' git anchors judge"));

    let request = server.recv_timeout(std::time::Duration::from_mins(1)).unwrap().unwrap();
    assert_eq!(request.url(), "/deployments/d/chat/completions?api-version=1");
    assert!(request.headers().iter().any(|header| header.field.equiv("api-key") && header.value == "key"));
    request.respond(tiny_http::Response::from_string(replies("openai").remove(0).0)).unwrap();
    crate::harness::Ran::of(judging).exits(0);
}
