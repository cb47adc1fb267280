#!/usr/bin/env bash
# The three guides in docs/ happen as they are written. Needs python3, jq, shellcheck and actionlint, and no network.
#
# Each guide is played from top to bottom, in a new repository:
#   - A block whose first line is `# PATH` is written to that file.
#   - In a `console` block, each `$ ` line is run, and must print the lines below it. `…` stands for any text.
#     It must fail if those lines say "blocked by", and succeed otherwise.
#   - A comment `<!-- tests/real/guides.sh: EVENT -->` calls our hook as Claude Code would.
#     After "the agent is sent back", the next `text` block is what the agent must be told.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/world.sh"

DOCS=$HERE/../../docs
# Python takes a file of the same size and second for the one that it compiled.
export PYTHONDONTWRITEBYTECODE=1

# shows TEXT: $SAID is TEXT, but for the times that gates took.
shows() {
  local pattern said
  pattern=$(sed -e 's/[][\\*?+@!()|]/\\&/g' -e 's/…/*/g' <<<"$1")
  said=$(sed -E 's/ +[0-9]+\.[0-9]s$//' "$SAID")
  # shellcheck disable=SC2053  # it is a pattern
  [[ $said == $pattern ]] || fail "the guide shows other output:"$'\n'"$1"$'\n'"but this was printed:"
}

# types COMMAND OUTPUT
types() {
  local code=0
  [[ $2 != *"blocked by"* ]] || code=1
  # The reader has a terminal, where text is the default.
  exits "$code" bash -c "${1/#git anchors /git anchors --text }" </dev/null
  shows "$2"
}

console_block() {
  local line command='' output=''
  for line in "$@"; do
    if [[ $line == '$ '* ]]; then
      [[ -z $command ]] || types "$command" "$output"
      command=${line#'$ '} output=''
    else
      output+=$line$'\n'
    fi
  done
  types "$command" "$output"
}

agent_hook() {
  jq -n --arg event "$1" --arg cwd "$PWD" '{hook_event_name: $event, session_id: "guide", cwd: $cwd}' >"$WORLD/event"
  ok git-anchors hook agent claude <"$WORLD/event"
}

agent_event() {
  case $1 in
  "the agent starts") agent_hook SessionStart && agent_hook UserPromptSubmit ;;
  "the agent is sent back")
    agent_hook Stop
    says '"decision":"block"'
    cp "$SAID" "$WORLD/reply"
    ok jq -r .reason "$WORLD/reply"
    ;;
  "the agent may stop") agent_hook Stop && shows '' ;;
  *) fail "\`$1\` is no event" ;;
  esac
}

# block LANGUAGE LINE…
block() {
  if [[ $1 == console ]]; then
    console_block "${@:2}"
  elif [[ $1 == text ]]; then
    shows "$(printf '%s\n' "${@:2}")"
  elif [[ $2 == '# '* ]]; then
    write "${2#'# '}" "${@:2}"
  else
    fail "the block that starts with \`$2\` would go untested"
  fi
}

# play NAME GUIDE: enters a new repository with a remote, and follows the guide there.
play() {
  repository "$1"
  ok git commit --allow-empty -m first
  git init -q --bare "$WORLD/$1.git"
  git remote add origin "$WORLD/$1.git"
  ok git push -u origin main

  local line language='' lines=() blocks=0
  while IFS= read -r -u 3 line; do
    if [[ -n $language && $line == '```' ]]; then
      block "$language" "${lines[@]}"
      language='' lines=() blocks=$((blocks + 1))
    elif [[ -n $language ]]; then
      lines+=("$line")
    elif [[ $line == '```'* ]]; then
      language=${line#'```'}
    elif [[ $line =~ ^'<!-- tests/real/guides.sh: '(.*)' -->'$ ]]; then
      agent_event "${BASH_REMATCH[1]}"
    fi
  done 3<"$2"
  same "$((blocks * 2))" "$(grep -c '```' "$2")"
}

step "replace your hook runner"
# The guide's shellcheck gate needs a file to check.
write "$WORLD/hooks/deploy.sh" '#!/bin/sh' 'echo deployed'
play hooks "$DOCS/replace-your-hook-runner.md"
same "$(git show HEAD:notes.txt)" 'Spaces follow.'

step "keep an agent honest"
play agent "$DOCS/keep-an-agent-honest.md"

step "enforce it in CI"
play ci "$DOCS/enforce-it-in-ci.md"
ok actionlint .github/workflows/anchors.yml

step "its workflow's command blocks that pull request in a shallow clone, and writes a summary"
ok git push origin shortcut
ok git clone --depth 1 --branch shortcut "file://$WORLD/ci.git" "$WORLD/runner"
cd "$WORLD/runner"
exits 1 env GITHUB_ACTIONS=true GITHUB_EVENT_NAME=pull_request GITHUB_BASE_REF=main GITHUB_STEP_SUMMARY="$WORLD/summary" \
  bash -c "$(sed -n 's/^ *- run: //p' .github/workflows/anchors.yml)"
says 'file=pay.py,line=1'
ok grep no-debugger "$WORLD/summary"

step "a guide that shows other output would be noticed"
sed 's/1 added line/2 added lines/' "$DOCS/enforce-it-in-ci.md" >"$WORLD/wrong.md"
if (play wrong "$WORLD/wrong.md") 2>"$WORLD/complaint"; then
  fail "the wrong guide passed"
fi
ok grep 'the guide shows other output' "$WORLD/complaint"
