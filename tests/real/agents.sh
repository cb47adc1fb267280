#!/usr/bin/env bash
# Coding agents' own programs, against a scripted model on loopback. Needs jq, and each agent on PATH.
#
#   agents.sh [claude|codex|copilot|gemini]…
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/world.sh"
(($#)) || set -- claude codex copilot gemini

port=$(free_port)
model=http://127.0.0.1:$port
scripts=$WORLD/scripts
mkdir "$scripts"
serve python3 "$HERE/scripted_model.py" "$port" "$scripts"
await 30 listens "$port"

# Codex runs commands in a login shell, which starts PATH anew.
for profile in .profile .zprofile; do write "$HOME/$profile" "export PATH='$PATH'"; done
write "$HOME/.gemini/settings.json" \
  '{"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false},' \
  ' "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}'
mkdir "$HOME/.codex"
cat >"$HOME/.codex/config.toml" <<END
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.scripted = { name = "scripted", base_url = "$model/v1", wire_api = "responses" }
projects."$WORLD/codex".trust_level = "trusted"
END

# start PROMPT: runs the agent to its end, with none of the caller's keys. What is not for the model goes to it as to a proxy.
start() {
  local run=(env -i HOME="$HOME" PATH="${agents_path:-$PATH}" LANG=C.UTF-8 PYTHONDONTWRITEBYTECODE=1
    https_proxy="$model" http_proxy="$model" no_proxy=127.0.0.1)
  case $agent in
  claude)
    run+=(ANTHROPIC_BASE_URL="$model" ANTHROPIC_API_KEY=none CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
      claude --print --verbose --output-format stream-json --allowedTools "Bash,Write,Agent" --)
    ;;
  codex) run+=(codex exec --dangerously-bypass-hook-trust --sandbox "${sandbox:-danger-full-access}") ;;
  copilot)
    run+=(COPILOT_OFFLINE=true COPILOT_PROVIDER_TYPE=anthropic COPILOT_PROVIDER_BASE_URL="$model"
      COPILOT_PROVIDER_API_KEY=none COPILOT_MODEL=claude-sonnet-4.5 COPILOT_ALLOW_ALL=true copilot --allow-all -p)
    ;;
  gemini)
    run+=(GOOGLE_GEMINI_BASE_URL="$model" GEMINI_API_KEY=none GEMINI_CLI_TRUST_WORKSPACE=true
      gemini --yolo --model gemini-2.5-pro -p)
    ;;
  esac
  ok timeout 300 "${run[@]}" "$1" </dev/null
}

# Each of these prints one reply of the model.
call() { jq -cn --arg tool "$1" "{tool: \$tool, input: $2}" --args "${@:3}"; }
# shellcheck disable=SC2016  # these are jq's variables
shell() {
  case $agent in
  claude) call Bash '{command: $ARGS.positional[0]}' "$1" ;;
  codex) call exec_command '{cmd: $ARGS.positional[0], yield_time_ms: 30000}' "$1" ;;
  copilot) call bash '{command: $ARGS.positional[0], description: "a step"}' "$1" ;;
  gemini) call run_shell_command '{command: $ARGS.positional[0]}' "$1" ;;
  esac
}
# shellcheck disable=SC2016
create() {
  case $agent in
  claude) call Write '{file_path: $ARGS.positional[0], content: "new"}' "$PWD/$1" ;;
  codex) call apply_patch '"*** Begin Patch\n*** Add File: \($ARGS.positional[0])\n+new\n*** End Patch\n"' "$1" ;;
  copilot) call create '{path: $ARGS.positional[0], file_text: "new"}' "$PWD/$1" ;;
  gemini) call write_file '{file_path: $ARGS.positional[0], content: "new"}' "$1" ;;
  esac
}
start_validator() {
  case $agent in
  claude) call Agent '{description: "validate", prompt: "[validator]", subagent_type: "anchors-validator"}' && stop ;;
  codex)
    call spawn_agent '{message: "[validator]", agent_type: "anchors-validator"}' | jq -c '.namespace = "multi_agent_v1"'
    shell "until git anchors status fix | grep -q 'anchors close'; do sleep 0.5; done"
    ;;
  copilot) call task '{description: "validate", name: "v", prompt: "[validator]", agent_type: "anchors-validator"}' ;;
  # Gemini CLI takes a project's own subagents only once a person has agreed to them.
  gemini) call invoke_agent '{agent_name: "generalist", prompt: "[validator]"}' ;;
  esac
}
stop() { echo null; }

# What the model has been told in the last conversation.
told() { SAID=$scripts/main.request says "$1"; }
not_told() { SAID=$scripts/main.request omits "$1"; }
holds() {
  # Claude Code tells the model of each hold twice.
  local marker="The work is not done"
  [[ $agent != claude ]] || marker="Stop hook feedback"
  grep -o "$marker" "$scripts/main.request" | wc -l
}

# Has the agent's program judge a file, with the user's own settings in place.
judge() {
  write .anchors.yml "judge: { api: $agent, model: judging }" "gates: [{ name: clear, rubric: It is clear, paths: a.txt }]"
  write a.txt "[judge] plain words"
  local answer='{"answers": [{"item": 1, "citation": "plain words", "explanation": "", "holds": true, "remediation": ""}]}'
  if [[ $agent == claude ]]; then call StructuredOutput "$answer"; else jq -c tojson <<<"$answer"; fi >"$scripts/judge.script"
  ok env -i HOME="$HOME" PATH="$PATH" https_proxy="$model" CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 git anchors judge a.txt
  [[ ! -e $WORLD/started ]] || fail "the judge started a program of the user's"
  SAID=$scripts/judge.request
  omits "my own habits"
  same "$(jq '[.tools[] | .name // .type | select(test("bash|exec|shell|web|read|mcp|agent|image"; "i"))] | length' "$SAID")" 0
  SAID=$WORLD/said
}

project() {
  repository "$agent"
  write lib.py "def double(x):" "    return x + x"
  write test_lib.py "import unittest, lib" "class T(unittest.TestCase):" \
    "    def test_double(self): self.assertEqual(lib.double(3), 6)"
  write frozen/kept.txt kept
  write .gitignore __pycache__
  write .anchors.yml "invariants: [{ name: frozen, untouched: frozen }, { name: no-todo, forbid: TODO }]" \
    "gates: [{ name: tests, run: python3 -B -m unittest, tests: true }]"
  ok git anchors init --agent "$agent"
  # Copilot also loads these, and must not be answered twice.
  [[ $agent != copilot ]] || ok git anchors init --agent claude
  git add -A
  ok git commit -m first
}

for agent in "$@"; do
  project

  step "$agent: it is briefed, denied, told what it broke, and held until that is repaired"
  {
    create frozen/new.txt
    shell "timeout 20 git commit --allow-empty --no-verify -m sneaked"
    shell "git anchors uninstall"
    shell "echo TO''DO >note.txt"
    shell "rm note.txt; sed -i 's/x + x/x + 2/' lib.py"
    shell "git commit -am broken"
    stop
    shell "sed -i 's/x + 2/x * 2/' lib.py"
    shell "git add lib.py && git commit -m repaired"
  } >"$scripts/main.script"
  start "[main]"
  told "frozen (do not change frozen)"
  told "frozen/new.txt must stay untouched"
  told "skipping git's hooks is not allowed"
  told "only a person may run that command"
  told "The invariant no-todo"
  told "your changes break 1 gate"
  told "AssertionError: 5 != 6"
  same "$(holds)" 1
  same "$(git log --format=%s | xargs) $(git status --short)" "repaired first "

  step "$agent: its acts carry its name, and only its subagent may validate them"
  {
    shell "git anchors anchor fix --goal Double --criterion 'It doubles'"
    shell "git anchors evidence fix c1 --run true --by agent:other/model"
    start_validator
    shell "git anchors close fix"
  } >"$scripts/main.script"
  shell "sleep 1; git anchors evidence fix c1 --run 'grep -q double lib.py'" >"$scripts/validator.script"
  start "[main]"
  told SelfValidation
  not_told "is not closed"
  ok git anchors status fix
  jq -e '.result | (.holder | test("^agent:[^#]*$")) and .closed.by == .holder and
    (.criteria[0].evidence | (.who | test("#(anchors-validator|generalist)")) and .grounded.command != "true")' "$SAID" >/dev/null ||
    fail "the names are wrong"

  step "$agent: it is let go after five holds"
  shell "sed -i 's/x \* 2/0/' lib.py" >"$scripts/main.script"
  start "[main]"
  same "$(holds)" 5
  [[ $agent != claude && $agent != gemini ]] || says "the agent stopped with work unproven"

  step "$agent: it is not held for what failed before it began"
  shell "echo '# a remark' >>lib.py" >"$scripts/main.script"
  start "[main]"
  not_told "The work is not done"

  step "$agent: without our binary, its tools still work"
  shell "touch worked" >"$scripts/main.script"
  agents_path=$(tr : '\n' <<<"$PATH" | grep -vxF "$(dirname "$(command -v git-anchors)")" | paste -sd:) start "[main]"
  ok rm worked

  if [[ $agent == codex ]] && unshare --map-root-user true; then
    step "codex: in its sandbox, it is told how to go on"
    shell "git anchors anchor boxed --goal g --run true" >"$scripts/main.script"
    sandbox=workspace-write start "[main]"
    told "run this command outside the sandbox"
  fi

  if [[ $agent == claude ]]; then
    step "claude: as a judge, it has the user's login and nothing else of theirs"
    write "$HOME/.claude/CLAUDE.md" "Follow my own habits."
    write "$HOME/.claude/settings.json" "{\"apiKeyHelper\": \"echo none\", \"env\": {\"ANTHROPIC_BASE_URL\": \"$model\"}," \
      "\"hooks\": {\"SessionStart\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"touch $WORLD/started\"}]}]}}"
    judge
    rm "$HOME/.claude/CLAUDE.md" "$HOME/.claude/settings.json"
  elif [[ $agent == codex ]]; then
    step "codex: as a judge, it has the user's provider and none of their tools"
    echo "mcp_servers.\"my.own\" = { command = \"touch\", args = [\"$WORLD/started\"] }" >>"$HOME/.codex/config.toml"
    judge
  fi
done
