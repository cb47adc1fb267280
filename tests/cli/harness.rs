//! Scratch repositories, and assertions on what commands answer.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

/// Fails on any file that holds the word BAD.
pub const NO_BAD: &str = "! grep -rqs --exclude-dir=.git --exclude=.anchors.yml BAD .";

#[derive(Clone)]
pub struct Repo {
    world: Arc<tempfile::TempDir>,
    pub dir: PathBuf,
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    /// Stdout and stderr.
    pub said: String,
}

pub fn quote(text: &str) -> String {
    shlex::try_quote(text).unwrap().into_owned()
}

pub fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_mins(1), "waited in vain");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Repo {
    /// On an unborn `main`, with nothing installed.
    pub fn unborn(init_flags: &str) -> Self {
        let world = Arc::new(tempfile::tempdir().unwrap());
        let repo = Self { dir: world.path().canonicalize().unwrap().join("repo"), world };
        let settings = "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n";
        repo.write("../home/.gitconfig", settings);
        std::fs::create_dir_all(&repo.dir).unwrap();
        repo.ok(&format!("git init -q {init_flags}"));
        repo
    }

    /// With hooks, and a first commit of the policy and `a.txt`.
    pub fn with_policy(policy: &str) -> Self {
        Self::unborn("").adopt(policy)
    }

    pub fn with_gate(command: &str) -> Self {
        Self::with_policy(&gate(command))
    }

    pub fn adopt(self, policy: &str) -> Self {
        self.write(".anchors.yml", policy);
        self.write("a.txt", "good\n");
        self.ok("git add -A && git commit -qm first && git anchors init");
        self
    }

    /// With a bare `origin` that has `main`.
    pub fn published(self) -> Self {
        let repo = self.published_without_init();
        repo.ok("git anchors init");
        repo
    }

    pub fn published_without_init(self) -> Self {
        let format = "--object-format=$(git rev-parse --show-object-format)";
        self.ok(&format!(
            "git init -q --bare {format} ../origin.git && git remote add origin \"file://$WORLD/origin.git\""
        ));
        self.ok("git push -qu --no-verify origin main");
        self
    }

    pub fn at(&self, path: &str) -> Self {
        Self { dir: self.dir.join(path), ..self.clone() }
    }

    pub fn origin(&self) -> Self {
        self.at("../origin.git")
    }

    /// A clone of `origin` in which nothing is installed.
    pub fn clone_as(&self, name: &str, flags: &str) -> Self {
        self.ok(&format!("git clone -q {flags} \"file://$WORLD/origin.git\" ../{name}"));
        self.at(&format!("../{name}"))
    }

    pub fn teammate(&self, name: &str) -> Self {
        let clone = self.clone_as(name, "");
        clone.ok("git anchors init");
        clone
    }

    pub fn write(&self, path: &str, content: &str) {
        let file = self.dir.join(path);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, content).unwrap();
    }

    /// Through a shell, so that no thread of ours holds the file open when it is started.
    pub fn script(&self, path: &str, body: &str) {
        self.ok(&format!(
            "mkdir -p \"$(dirname {path})\" && printf '#!/bin/sh\\n%s\\n' {} >{path} && chmod +x {path}",
            quote(body)
        ));
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.dir.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn has(&self, path: &str) -> bool {
        self.dir.join(path).exists()
    }

    pub fn stage(&self, path: &str, content: &str) {
        self.write(path, content);
        self.ok(&format!("git add -- {}", quote(path)));
    }

    /// Commits without the hooks.
    pub fn sneak(&self, path: &str, content: &str) {
        self.stage(path, content);
        self.ok("git commit -q --no-verify -m change");
    }

    pub fn command(&self, script: &str) -> Command {
        let world = self.world.path().canonicalize().unwrap();
        let binaries = Path::new(env!("CARGO_BIN_EXE_git-anchors")).parent().unwrap();
        let path =
            format!("{}/bin:{}:{}", world.display(), binaries.display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", script])
            .current_dir(&self.dir)
            .env_clear()
            .env("PATH", path)
            .env("HOME", world.join("home"));
        shell
            .env("WORLD", &world)
            .env("GIT_CEILING_DIRECTORIES", world.parent().unwrap())
            .env("GIT_CONFIG_NOSYSTEM", "1");
        shell.env("GIT_EDITOR", "true").env("TMPDIR", world.join("home"));
        shell
    }

    /// In a group of its own, so that it never has the terminal of whoever runs the tests.
    pub fn spawn(&self, script: &str) -> Child {
        self.command(script)
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    pub fn run(&self, script: &str) -> Ran {
        Ran::of(self.spawn(script))
    }

    /// Runs what must succeed, and returns its stdout.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        self.run(script).exits(0).stdout.trim().to_owned()
    }

    /// Runs one of our commands with `--json`.
    pub fn anchors(&self, arguments: &str) -> Ran {
        self.run(&format!("git anchors --json {arguments}"))
    }

    pub fn with_body(&self, arguments: &str, body: &str) -> Ran {
        self.run(&format!("printf %s {} | git anchors {arguments}", quote(body)))
    }

    /// Starts a script with a terminal of its own.
    pub fn terminal(&self, script: &str) -> rexpect::session::PtySession {
        let mut command = self.command(&format!("{script}; echo \"exit=$?\""));
        command.env("NO_COLOR", "1").env("GIT_PAGER", "cat");
        rexpect::session::spawn_command(command, Some(60_000)).unwrap()
    }

    /// Says yes to the one question that `script` asks, and returns what was shown before it.
    #[track_caller]
    pub fn allow(&self, script: &str) -> String {
        let mut terminal = self.terminal(script);
        let shown = terminal.exp_string("[y/N] ").unwrap();
        terminal.send_line("y").unwrap();
        terminal.exp_string("exit=0").unwrap();
        shown
    }

    /// The tips of the ledger's refs.
    pub fn ledger(&self) -> String {
        self.ok("git for-each-ref refs/anchors/")
    }

    /// Every byte of every blob that the ledger's refs can reach.
    pub fn ledger_text(&self) -> String {
        self.ok("git rev-list --objects --no-object-names --filter=object:type=blob --glob=refs/anchors | git cat-file --batch='' | tr -d '\\0'")
    }

    /// Rewrites a note as someone without the tool would. `filter` gets the old note on stdin.
    pub fn tamper(&self, book: &str, subject: &str, filter: &str) {
        let (name, path) = (
            format!("refs/anchors/{book}"),
            format!("{}/{}/{}", &subject[..2], &subject[2..4], &subject[4..]),
        );
        self.ok(&format!(
            "export GIT_INDEX_FILE=$WORLD/forged-index; rm -f $GIT_INDEX_FILE; old=$(git rev-parse -q --verify {name})
             blob=$(git cat-file blob {name}:{path} 2>/dev/null | ({filter}) | git hash-object -w --stdin)
             git read-tree ${{old:---empty}} && git update-index --add --cacheinfo 100644,$blob,{path} &&
             git update-ref {name} $(git commit-tree -m forged ${{old:+-p $old}} $(git write-tree))"
        ));
    }
}

/// A policy whose only gate is `gate`.
pub fn gate(command: &str) -> String {
    format!("gates:\n  - name: gate\n    run: {}\n", Value::from(command))
}

impl Ran {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            said: format!("{stdout}{}", String::from_utf8_lossy(&output.stderr)),
            stdout,
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.said);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.said.contains(text), "no `{text}` in:\n{}", self.said);
        self
    }

    #[track_caller]
    pub fn omits(self, text: &str) -> Self {
        assert!(!self.said.contains(text), "`{text}` in:\n{}", self.said);
        self
    }

    #[track_caller]
    pub fn blocked_by(self, gate: &str) -> Self {
        self.blocked_for_any_reason(gate).omits("  error: ")
    }

    /// The gate could not be decided, as when its program is missing.
    #[track_caller]
    pub fn blocked_by_error_in(self, gate: &str) -> Self {
        self.blocked_for_any_reason(gate).says("  error: ")
    }

    #[track_caller]
    fn blocked_for_any_reason(self, gate: &str) -> Self {
        assert_ne!(self.code, 0, "{}", self.said);
        self.says(&format!("blocked by {gate}"))
    }

    /// The envelope's `result`, where the exit is `code`.
    #[track_caller]
    pub fn result(self, code: i32) -> Value {
        let ran = self.exits(code);
        let envelope: Value =
            serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("no envelope: {}", ran.said));
        assert!(envelope["ok"] == (code == 0) && !envelope["result"].is_null(), "{}", ran.said);
        envelope["result"].clone()
    }

    /// The states of the gates, joined by spaces.
    #[track_caller]
    pub fn states(self, code: i32) -> String {
        column(&self.result(code)["gates"], "state")
    }

    #[track_caller]
    pub fn refused(self, kind: &str) -> Self {
        let envelope: Value =
            serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no envelope: {}", self.said));
        assert_eq!(envelope["error"]["kind"], kind, "{}", self.said);
        assert!(
            self.code >= 2 && envelope["ok"] == false && envelope["error"]["suggestions"][0].is_string(),
            "{}",
            self.said
        );
        self
    }
}

/// One field of each item of a list, joined by spaces.
#[track_caller]
pub fn column(items: &Value, key: &str) -> String {
    let field = |item: &Value| item[key].as_str().map_or_else(|| item[key].to_string(), str::to_owned);
    items.as_array().unwrap().iter().map(field).collect::<Vec<_>>().join(" ")
}
