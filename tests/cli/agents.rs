//! Coding agents' hooks, with payloads in each one's format.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::harness::Repo;

const POLICY: &str = "invariants:
  - { name: frozen, untouched: test.py }
  - { name: schema, layer: assent, clause: Approved, paths: '*.sql' }
grants: [{ open_pr: { requires: assent } }, { deploy: { requires: assent, shell: 'make deploy*' } }]
assent: { transport: cli }
";

fn agents() -> impl Iterator<Item = Agent> {
    Agent::NAMES.into_iter().map(|name| {
        let repo = Repo::unborn("");
        repo.write("test.py", "assert works\n");
        Agent::new(name, &repo.adopt(POLICY))
    })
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
            ("timeout -k 1 60 env -u CI make deploy", "act deploy"),
            ("cd .git && rm hooks/pre-commit", "hooks"),
            ("git anchors uninstall", "only a person"),
            ("anchors --json assent --overrule frozen", "only a person"),
            ("git anchors claim r note --by human:lead", "person's name"),
            ("export ANCHORS_BY=human:lead", "person's name"),
            (&format!("{}git status", "eval ".repeat(20)), "nested too deeply"),
        ] {
            assert!(agent.shell(command).unwrap().contains(reason), "{command}");
        }
        let allowed = [
            "git commit -m x",
            "git log refs/anchors/runs",
            "make test 2>&1",
            "cp .git/hooks/pre-commit /tmp/copy",
            "for f (*.txt) wc $f",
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
    agent.event("SessionStart", json!({ "model": "big-5-20260101" }));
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
    for Agent { name, repo, .. } in agents() {
        let file = Agent::settings_of(name);
        let (event, own) = match name {
            "cursor" => ("stop", json!({ "command": "own" })),
            "copilot" => ("SessionStart", json!({ "type": "command", "bash": "own" })),
            _ => ("SessionStart", json!({ "hooks": [{ "type": "command", "command": "own" }] })),
        };
        repo.sneak(file, &format!("{:#}\n", json!({ "version": 1, "hooks": { event: [own] } })));
        repo.ok(&format!("git anchors init --agent {name} && git anchors init --agent {name}"));
        let settings: Value = serde_json::from_str(&repo.read(file)).unwrap();
        let [_, ours] = settings["hooks"][event].as_array().unwrap().as_slice() else { panic!("{settings}") };
        let commands = [&ours["hooks"][0]["command"], &ours["command"], &ours["bash"]];
        let command = commands.iter().find_map(|command| command.as_str()).unwrap();
        repo.run(&format!("echo junk | {command}")).exits(0).says("could not read");
        repo.run(&format!("PATH=/nowhere; {command}")).exits(0).says("nothing was checked");

        repo.run("git status --short -uall").says("skills/anchors/SKILL.md").says("agents/anchors-validator");
        assert_eq!(repo.ok("git anchors uninstall >/dev/null && git status --short"), "");
        repo.write(file, "{ \"hooks\": [] }");
        repo.anchors(&format!("init --agent {name}")).refused("InvalidConfig");
    }
}

#[test]
fn comments_in_settings_stay_where_the_agent_allows_them() {
    let repo = Repo::with_policy(POLICY);
    let settings = "{\r\n\t// the team's model\r\n\t\"model\": { \"name\": \"m\" }\r\n}\r\n";
    repo.write(".gemini/settings.json", settings);
    repo.ok("git anchors init --agent gemini");
    repo.run("cat .gemini/settings.json").says("// the team's model").says("\t\t\"AfterAgent\": [\r\n");
    repo.ok("git anchors uninstall --agent gemini");
    assert_eq!(repo.read(".gemini/settings.json"), settings);

    repo.write(".claude/settings.json", settings);
    repo.anchors("init --agent claude").refused("InvalidConfig");
}

#[test]
fn an_agent_may_change_its_settings_but_not_take_our_hooks_out() {
    for agent in agents() {
        let file = Agent::settings_of(agent.name);
        agent.repo.ok(&format!("git anchors init --agent {}", agent.name));
        let folder = file.rsplit_once('/').unwrap().0;
        for command in [
            format!("rm -r {folder}"),
            format!("rm -f {folder}/*"),
            format!("cd a; cd -; rm {file}"),
            format!("echo {{}} >{file}"),
            format!("sed -i /anchors/d {file}"),
        ] {
            assert!(agent.shell(&command).unwrap().contains("holds our hooks"), "{command}");
        }
        assert!(agent.replace(file, "git-anchors hook agent", "true").unwrap().contains("would remove"));
        assert!(agent.replace(file, "{\n  \"", "{\n  \"disableAllHooks\": true, \"").is_some());
        assert_eq!(
            agent.replace(file, "{\n  \"", "{\n  \"theme\": 1, \"").or(agent.shell(&format!("cat {file}"))),
            None
        );
    }
}

#[test]
fn the_guard_follows_an_edit_into_another_worktree_and_out_of_a_submodule() {
    let agent = agents().next().unwrap();
    let repo = &agent.repo;
    repo.ok("git init -q ../lib && git -C ../lib commit -q --allow-empty -m first && git submodule -q add ../lib vendor");
    repo.write(".anchors.yml", "invariants: [{ untouched: [test.py, vendor] }]");
    repo.ok(
        "echo .claude >.gitignore && git add -A && git commit -qnm more && git worktree add -q .claude/w",
    );

    for (cwd, path, is_denied) in [
        (".", ".claude/w/test.py", true),
        (".", ".claude/w/a.txt", false),
        (".claude/w", "../../test.py", true),
        ("vendor", "../test.py", true),
        ("vendor", "new.c", true),
        ("vendor", "../a.txt", false),
    ] {
        assert_eq!(Agent::new("claude", &repo.at(cwd)).edit(path).is_some(), is_denied, "{path} from {cwd}");
    }
    assert!(Agent::new("claude", &repo.at("../home")).shell("git -C ../repo commit -n").is_some());
}

#[test]
fn copilot_and_cursor_are_answered_through_claudes_settings_unless_they_have_their_own() {
    for name in ["copilot", "cursor"] {
        let agent = Agent { registered: "claude", ..Agent::new(name, &Repo::with_policy(POLICY)) };
        assert!(agent.shell("git commit --no-verify").is_some());
        agent.repo.ok(&format!("git anchors init --agent {name}"));
        assert_eq!(agent.shell("git commit --no-verify"), None);
    }
}

#[test]
fn an_agent_acts_under_its_own_name_and_only_its_subagent_may_validate() {
    let agent = agents().next().unwrap();
    let run = |subagent: Option<&str>, command: &str| {
        let call = json!({ "tool_name": "Bash", "tool_input": { "command": command }, "agent_id": subagent });
        assert_eq!(agent.event("PreToolUse", call.clone()), None);
        let ran = agent.repo.run(&format!("export CLAUDECODE=1 ANCHORS_BY=human:lead; {command}"));
        agent.event("PostToolUse", call);
        ran
    };
    agent.event("SessionStart", json!({ "model": "big" }));
    let anchored = run(None, "git anchors anchor r --goal g --criterion c").result(0);
    assert_eq!(anchored["holder"], "agent:anthropic/big");

    agent.repo.write("new.txt", "work");
    assert_eq!(run(Some("7"), "git anchors validate r").result(0)["changed"], json!(["new.txt"]));
    let validate = "git anchors evidence r c1 --run true --by agent:anthropic/big-validator";
    run(None, validate).refused("SelfValidation");
    let proven = run(Some("7"), validate).result(0);
    assert!(proven["criteria"][0]["evidence"]["who"].as_str().unwrap().starts_with("agent:anthropic/big#"));

    agent.repo.script("../bin/again", "git anchors evidence r c1 --run 'true again' --by $1");
    run(None, "again agent:other/model").refused("SelfValidation");
    run(None, "again human:lead").refused("SelfValidation").says("cannot act as human:lead");
    assert_eq!(agent.repo.anchors("close r").result(0)["closed"]["by"], "git:tester@example.com");
}

#[test]
fn for_gemini_the_hook_decides_what_a_commit_and_a_push_would_hold() {
    let policy = "gates:
  - { name: staged, run: '! grep -q BAD a.txt', stages: [commit] }
  - { name: pushed, run: '! grep -q LATE a.txt', stages: [push] }
  - { name: subject, run: 'grep -q ^Add {message}', stages: [message] }";
    let agent = Agent::new("gemini", &Repo::with_policy(policy).published());
    let repo = &agent.repo;
    repo.ok("git switch -qc work && echo BAD >a.txt && echo good >b.txt");
    for (command, objection) in [
        ("git commit -am Add", Some("✗ staged")),
        ("git add . && git commit -m Add", Some("✗ staged")),
        ("git add b.txt && git commit -m 'Add b' && git status", None),
        ("git add b.txt && git commit -m wip", Some("✗ subject")),
        ("git commit -m Add a.txt", Some("cannot tell")),
        ("make && git commit -m Add", Some("cannot tell")),
        ("cd ~/../repo && git commit -am Add", Some("✗ staged")),
        ("cd $PLACE && git commit -am Add", Some("cannot tell")),
        ("git branch --show-current && git commit --dry-run -a", None),
        ("git commit -m Add && git push", Some("cannot tell")),
    ] {
        let reason = agent.shell(command);
        assert_eq!(reason.is_some(), objection.is_some(), "{command}: {reason:?}");
        assert!(reason.unwrap_or_default().contains(objection.unwrap_or_default()), "{command}");
    }
    assert_eq!(repo.ok("git diff --cached --name-only"), "");

    repo.ok("echo LATE >a.txt && git commit -qam Add");
    assert!(agent.shell("git push -u origin work").unwrap().contains("✗ pushed"));
    repo.ok("echo fine >a.txt && git anchors anchor r --goal g --run true && git commit -qam Add");
    assert_eq!(agent.shell("git push -u origin work"), None);

    let its_shell = "export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.hooksPath GIT_CONFIG_VALUE_0=";
    repo.run(&format!("{its_shell}; git push -q origin work && git anchors doctor"))
        .says("the hooks are installed");
    agent.event(
        "AfterTool",
        json!({ "tool_name": "run_shell_command", "tool_input": { "command": "git push" } }),
    );
    assert!(repo.origin().ledger().contains("refs/anchors/runs"));
}

#[test]
fn uninstall_adds_nothing_to_settings_that_only_mention_our_hook() {
    let repo = Repo::with_policy(POLICY);
    let settings = json!({ "permissions": { "allow": ["Bash(git-anchors hook agent claude)"] } });
    repo.write(".claude/settings.json", &format!("{settings:#}\n"));
    repo.ok("git anchors uninstall");
    assert_eq!(repo.read(".claude/settings.json"), format!("{settings:#}\n"));
}
