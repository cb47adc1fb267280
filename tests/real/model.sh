#!/usr/bin/env bash
# The `openai` back end against a real server with a tiny model. Needs curl and jq.
#
#   model.sh LAUNCHER DIR
#
# `LAUNCHER DIR PORT` must become a llama.cpp server on that loopback port, with a context of
# at most 8192 tokens and a model too small to judge. It may keep its downloads in DIR.
# Such a model repeats itself until it is cut off, so no verdict is expected.
# shellcheck source-path=SCRIPTDIR
if (($# != 2)); then
  echo "usage: model.sh LAUNCHER DIR" >&2
  exit 2
fi
launcher=$(realpath -- "$1") cache=$(realpath -m -- "$2") callers_home=$HOME
source "$(dirname "$0")/world.sh"

port=$(free_port)
serve env HOME="$callers_home" "$launcher" "$cache" "$port"
await 900 curl -fs -o /dev/null "http://127.0.0.1:$port/health"

# judge ARGUMENT…: keeps the envelope in $SAID, and the exit in $code.
judge() {
  code=0
  git anchors judge --json "$@" >"$SAID" 2>"$WORLD/progress" || code=$?
}
holds() { jq -e ".result | $1" "$SAID" >/dev/null || fail "not true: $1"; }

repository judged
cat >.anchors.yml <<END
judge:
  api: openai
  url: http://127.0.0.1:$port/v1
  model: tiny
  price: { input: 3, output: 15 }
  parallel: 1
  max_tokens: 64
bounds: { cost: 5 }
gates:
  - { name: greets, paths: "*.txt", rubric: [The text is a greeting.] }
END
write short.txt "Hello, and welcome."
seq 10000 >long.txt
adopt
ok git anchors anchor work --goal "Be judged" --run true

step "a real call is made, and what it spent is recorded"
judge short.txt
holds '.calls == 1 and .cost > 0'
ok git anchors log --text short.txt
grep -qE 'spent [1-9][0-9]* input and [1-9][0-9]* output tokens' "$SAID" || fail "no spending in the log"

step "a prompt that is too long is an error"
judge long.txt
same "$code" 3
holds '[.verdicts[].state] == ["error"]'
says "exceeds the available context"

step "calibration rejects the model"
judge --calibrate --gate spellcheck
holds '.accepted == false and (.examples | length) == 4 and .cost > 0'
same "$code" 1
jq -c '.result | del(.examples)' "$SAID"
