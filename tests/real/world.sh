# shellcheck shell=bash
# Sourced by each script here: a scratch home and folder, cleanup, and assertions.

set -euo pipefail

# shellcheck disable=SC2034  # for the scripts that source this
HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
WORLD=$(cd "$(mktemp -d)" && pwd -P)
SAID=$WORLD/said
servers=()

cleanup() {
  for pid in "${servers[@]}"; do
    kill "$pid" 2>/dev/null || true
    wait "$pid" 2>/dev/null || true
  done
  rm -rf "$WORLD"
}
trap cleanup EXIT

# Nothing of the caller's repository, forge or build may leak in, but its toolchain must be found.
unset "${!GIT_@}" "${!GITHUB_@}" "${!GITLAB_@}" "${!CI@}" "${!XDG_@}" "${!ANCHORS_@}" CARGO_TARGET_DIR VIRTUAL_ENV
unset "${!CLAUDE@}" "${!CODEX_@}" "${!COPILOT_@}" "${!CURSOR_@}" "${!GEMINI_@}"
export RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup}
export HOME=$WORLD/home NO_COLOR=1 GIT_CONFIG_NOSYSTEM=1 GIT_TERMINAL_PROMPT=0 GIT_CEILING_DIRECTORIES=$WORLD
mkdir "$HOME"
cd "$WORLD"
git config --global user.name Tester
git config --global user.email tester@example.com
git config --global init.defaultBranch main

step() { echo "[${SECONDS}s] $*"; }

fail() {
  echo "FAILED at line ${BASH_LINENO[-2]} of $0: $*" >&2
  [[ ! -s $SAID ]] || sed 's/^/  | /' "$SAID" >&2
  exit 1
}

# exits CODE COMMAND…: keeps the command's stdout and stderr in $SAID.
exits() {
  local code=0
  "${@:2}" >"$SAID" 2>&1 || code=$?
  ((code == $1)) || fail "\`${*:2}\` exited with $code, not $1"
}
ok() { exits 0 "$@"; }
says() { grep -qF -- "$1" "$SAID" || fail "no \`$1\` in the output"; }
omits() { ! grep -qF -- "$1" "$SAID" || fail "\`$1\` in the output"; }
same() { [[ $1 == "$2" ]] || fail "\`$1\` is not \`$2\`"; }

# write PATH LINE…
write() {
  mkdir -p "$(dirname "$1")"
  printf '%s\n' "${@:2}" >"$1"
}

# Enters a new repository.
repository() {
  git init -q "$WORLD/$1"
  cd "$WORLD/$1"
}

# Commits everything, and then installs the hooks.
adopt() {
  git add -A
  ok git commit -m first
  ok git anchors init
}

free_port() { python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }
listens() { (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# Starts a server that lasts until the script ends.
serve() {
  "$@" >>"$WORLD/servers.log" 2>&1 &
  servers+=($!)
}

# await SECONDS COMMAND…: waits until the command finds the last server ready.
await() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    if ((SECONDS > deadline)) || ! kill -0 "${servers[-1]}" 2>/dev/null; then
      SAID=$WORLD/servers.log fail "the server did not come up"
    fi
    sleep 0.2
  done
}
