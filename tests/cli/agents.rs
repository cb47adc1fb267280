//! Coding agents' hooks, with payloads in each one's format.

use serde_json::{Value, json};

use crate::harness::Repo;

const POLICY: &str = "invariants:
  - { name: frozen, untouched: test.py }
  - { name: schema, layer: assent, clause: Approved, paths: '*.sql' }
grants: [{ open_pr: { requires: assent } }, { deploy: { requires: assent, shell: 'make deploy*' } }]
assent: { transport: cli }
";

struct Agent {
    name: &'static str,
    repo: Repo,
}

fn agents() -> impl Iterator<Item = Agent> {
    ["claude", "codex", "gemini"].into_iter().map(|name| {
        let repo = Repo::unborn("");
        repo.write("test.py", "assert works\n");
        Agent { name, repo: repo.adopt(POLICY) }
    })
}

impl Agent {
    /// Starts the hook elsewhere, as an agent may.
    fn send(&self, payload: &str) -> Option<Value> {
        let ran = self.repo.at("../home").with_body(&format!("hook agent {}", self.name), payload).exits(0);
        assert_eq!(ran.said, ran.stdout, "nothing goes to stderr");
        (!ran.stdout.is_empty()).then(|| serde_json::from_str(&ran.stdout).unwrap())
    }

    fn event(&self, names: [&str; 2], mut payload: Value) -> Option<Value> {
        payload["hook_event_name"] = names[usize::from(self.name == "gemini")].into();
        (payload["session_id"], payload["cwd"]) = ("s".into(), self.repo.dir.to_str().into());
        self.send(&payload.to_string())
    }

    /// The reason for a denial.
    fn before(&self, tool: &str, input: &Value) -> Option<String> {
        let reply =
            self.event(["PreToolUse", "BeforeTool"], json!({ "tool_name": tool, "tool_input": input }))?;
        let inner = &reply["hookSpecificOutput"];
        let (decision, reason) = if self.name == "gemini" {
            (&reply["decision"], &reply["reason"])
        } else {
            (&inner["permissionDecision"], &inner["permissionDecisionReason"])
        };
        assert_eq!(decision, "deny");
        Some(reason.as_str().unwrap().to_owned())
    }

    fn shell(&self, command: &str) -> Option<String> {
        self.before(
            if self.name == "gemini" { "run_shell_command" } else { "Bash" },
            &json!({ "command": command }),
        )
    }

    fn edit(&self, path: &str) -> Option<String> {
        match self.name {
            "claude" => self
                .before("Write", &json!({ "file_path": self.repo.dir.join(path), "content": "x\ny\nz\n" })),
            "codex" => self.before(
                "apply_patch",
                &json!({ "command": format!("*** Begin Patch\n*** Update File: {path}\n*** End Patch\n") }),
            ),
            _ => self.before("replace", &json!({ "file_path": path, "old_string": "a", "new_string": "b" })),
        }
    }

    fn after(&self) -> Option<String> {
        let reply = self.event(["PostToolUse", "AfterTool"], json!({ "tool_name": "Bash" }))?;
        Some(
            (if self.name == "claude" {
                &reply["reason"]
            } else {
                &reply["hookSpecificOutput"]["additionalContext"]
            })
            .as_str()
            .unwrap()
            .to_owned(),
        )
    }

    /// The reason to go on.
    fn stop(&self, repeated: bool) -> Option<String> {
        let reply = self.event(["Stop", "AfterAgent"], json!({ "stop_hook_active": repeated }))?;
        assert_eq!(reply.get("decision")?, if self.name == "gemini" { "deny" } else { "block" });
        Some(reply["reason"].as_str().unwrap().to_owned())
    }
}

#[test]
fn before_an_action_the_forbidden_is_denied_and_the_rest_passes_in_silence() {
    for agent in agents() {
        agent.repo.ok("ln -s test.py alias.py");
        for path in ["test.py", "sub/../test.py", "alias.py"] {
            assert!(agent.edit(path).unwrap().contains("untouched"), "{path}");
        }
        assert!(agent.edit(".git/refs/anchors/runs").is_some());
        for (command, reason) in [
            ("git commit --no-verify -m x", "hooks"),
            ("git update-ref refs/anchors/runs HEAD", "ledger"),
            ("echo 0 > .git/refs/anchors/runs", "ledger"),
            ("git push && gh pr create --fill", "act open_pr"),
            ("make deploy-prod", "act deploy"),
        ] {
            assert!(agent.shell(command).unwrap().contains(reason), "{command}");
        }
        let allowed = [
            "git commit -m x",
            "git log refs/anchors/runs",
            "make test 2>&1",
            "git anchors act open_pr -- gh pr create",
        ];
        assert_eq!(
            allowed
                .iter()
                .find_map(|command| agent.shell(command))
                .or(agent.edit("a.txt"))
                .or(agent.after())
                .or(agent.stop(false)),
            None
        );
    }
}

#[test]
fn after_an_action_the_agent_is_told_what_broke_however_it_was_done() {
    for agent in agents() {
        agent.repo.ok("echo pass >test.py");
        assert!(agent.after().unwrap().contains("test.py: changed") && agent.stop(false).is_some());
        assert_eq!(agent.edit("test.py"), None, "it may put the file back");
        agent.repo.ok("git restore test.py");
        assert_eq!(agent.after(), None);
    }
}

#[test]
fn a_change_that_needs_assent_stops_further_edits_until_it_is_undone_or_answered() {
    for agent in agents() {
        agent.repo.write("a.sql", "create\n");
        assert!(agent.after().unwrap().contains("git anchors assent"));
        assert!(
            agent.edit("a.txt").is_some()
                && agent.shell("sed -i s/a/b/ a.txt").is_some()
                && agent.shell("rm a.sql a.txt").is_some()
        );
        assert_eq!(agent.shell("git diff && rm a.sql").or(agent.stop(false)), None);
        agent.repo.ok("rm a.sql");
        assert_eq!(agent.edit("a.txt"), None);
        agent.repo.write("a.sql", "create\n");
        agent.after().unwrap();
        agent.repo.allow("git anchors assent");
        assert_eq!(agent.edit("a.txt").or(agent.after()), None);
    }
}

#[test]
fn at_stop_the_agent_is_held_to_its_run_a_bounded_number_of_times() {
    for agent in agents() {
        agent
            .repo
            .with_body("anchor r", "{goal: g, criteria: [{run: 'true'}, {layer: assent, clause: Fine}]}")
            .result(0);
        assert!(agent.stop(false).unwrap().contains("git anchors prove r"));
        assert_eq!((0..20).filter_map(|_| agent.stop(true)).count(), 4);
        assert!(agent.stop(false).is_some(), "a new turn is held again");
        agent.repo.ok("git anchors prove r");
        assert_eq!(agent.stop(true), None, "only a person can proceed");
    }
}

#[test]
fn the_holders_model_is_learnt_and_may_not_judge() {
    let agent = agents().next().unwrap();
    agent.repo.write(".anchors.yml", "judge: { api: ollama, model: big-5 }");
    agent.event(["SessionStart"; 2], json!({ "model": "big-5-20260101" }));
    agent.repo.ok("git anchors anchor r --goal g --criterion c");
    agent.repo.anchors("judge --run r").refused("InvalidJudge");
}

#[test]
fn an_unreadable_payload_or_a_broken_policy_gets_a_reply_and_can_be_repaired() {
    for agent in agents() {
        for payload in ["", "{", "[]", r#"{"hook_event_name": 7}"#] {
            assert!(
                agent.send(payload).unwrap()["systemMessage"].as_str().unwrap().contains("could not read")
            );
        }
        agent.repo.write(".anchors.yml", "gates: [{ nmae: x }]");
        assert!(
            agent.after().unwrap().contains(".anchors.yml:1")
                && agent.edit("a.txt").is_some()
                && agent.stop(false).is_some()
        );
        assert_eq!(agent.edit(".anchors.yml").or(agent.shell("git restore .anchors.yml")), None);
    }
}

#[test]
fn init_merges_into_the_agents_settings_and_uninstall_leaves_them_as_they_were() {
    for (Agent { name, repo }, file) in
        agents().zip([".claude/settings.json", ".codex/hooks.json", ".gemini/settings.json"])
    {
        let own = json!({ "theme": "dark", "hooks": { "SessionStart": [{ "hooks": [{ "type": "command", "command": "own" }] }] } });
        repo.sneak(file, &format!("{own:#}\n"));
        repo.ok(&format!("git anchors init --agent {name} && git anchors init --agent {name}"));
        let settings: Value = serde_json::from_str(&repo.read(file)).unwrap();
        assert_eq!(settings["hooks"]["SessionStart"].as_array().unwrap().len(), 2);
        repo.run(&format!(
            "echo junk | {}",
            settings["hooks"]["SessionStart"][1]["hooks"][0]["command"].as_str().unwrap()
        ))
        .exits(0)
        .says("systemMessage");
        repo.run("git status --short -uall").says("skills/anchors/SKILL.md").says("agents/anchors-validator");
        assert_eq!(repo.ok("git anchors uninstall >/dev/null && git status --short"), "");
        repo.write(file, "{ // a comment\n}");
        repo.anchors(&format!("init --agent {name}")).refused("InvalidConfig");
    }
}

#[test]
fn uninstall_adds_nothing_to_settings_that_only_mention_our_hook() {
    let repo = Repo::with_policy(POLICY);
    let settings = json!({ "permissions": { "allow": ["Bash(git-anchors hook agent claude)"] } });
    repo.write(".claude/settings.json", &format!("{settings:#}\n"));
    repo.ok("git anchors uninstall");
    assert_eq!(repo.read(".claude/settings.json"), format!("{settings:#}\n"));
}
