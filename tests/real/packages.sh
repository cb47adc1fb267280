#!/usr/bin/env bash
# The Linux packages install and work outside the checkout, on a PATH without Rust.
# Needs maturin, ziglang, uv, pipx, npm and pnpm. PROFILE=dist builds them as a release does.
# shellcheck source-path=SCRIPTDIR
project=$(cd "$(dirname "$0")/../.." && pwd)
dist=$project/target/packages
target=$(uname -m)-unknown-linux-gnu
rm -rf "$dist"
"$project/packaging/build" "$target" "$dist" "${PROFILE:-dev}" >/dev/null || exit 1
source "$(dirname "$0")/world.sh"

mkdir tools
for tool in git node npm npx pnpm uv pipx; do
  ln -s "$(command -v "$tool")" tools/
done
ln -s "$(python3 -c 'import sys; print(sys._base_executable)')" tools/python3
BARE=$WORLD/tools:/usr/bin:/bin
export PATH=$BARE
exits 1 command -v cargo rustc git-anchors

# A new repository, in which the installed program blocks a commit although only git is on PATH.
blocks() {
  write .anchors.yml 'gates: [{ use: check-json }]'
  "$@" >"$SAID" 2>&1 || fail "\`$*\` failed"
  write broken.json '{'
  git add .anchors.yml broken.json
  exits 1 env PATH=/usr/bin:/bin "$WORLD/tools/git" commit -m broken
  says 'blocked by check-json'
  same "$(head -c 4 "$(git config anchors.binary)" | tail -c 3)" ELF
}

step "pip"
ok python3 -m venv venv
ok venv/bin/pip install --no-index "$dist"/*.whl
repository pip
blocks "$WORLD/venv/bin/anchors" init

step "uv tool"
ok env UV_TOOL_BIN_DIR="$WORLD/uv-bin" uv tool install --offline "$dist"/*.whl
repository uv
blocks env PATH="$WORLD/uv-bin:$BARE" git anchors init

step "pipx"
ok env PIPX_BIN_DIR="$WORLD/pipx-bin" pipx install "$dist"/*.whl
repository pipx
blocks env PATH="$WORLD/pipx-bin:$BARE" git anchors init

native=$(echo "$dist"/git-anchors-linux-*.tgz)
packages="\"$(basename "$native" | cut -d- -f1-4)\": \"file:$native\""
for manager in pnpm npm; do
  step "$manager: a clone gets its hooks from the install step"
  repository "$manager"
  write package.json "{ \"scripts\": { \"prepare\": \"git-anchors init --hooks-only\" }, \"devDependencies\": { $packages } }"
  blocks "$manager" install --offline
  # pnpm has had the platform's package alone. npm also gets the one that is to be published as git-anchors.
  packages+=", \"git-anchors\": \"file:$(echo "$dist"/git-anchors-[0-9]*.tgz)\""
done
exits 2 node node_modules/git-anchors/launcher.js check --gate none
says 'there is no gate'

step "that install step also works where there is no repository"
mkdir "$WORLD/container"
cp package.json "$WORLD/container"
cd "$WORLD/container"
ok npm install --offline

step "the GitHub Action's step"
repository action
sed -n '/run: |/,$s/^        //p' "$project/packaging/action/action.yml" >"$WORLD/step.sh"
action() {
  URL=$1 GITHUB_ACTION_PATH=$project/packaging/action GITHUB_PATH=$WORLD/added RUNNER_TEMP=$WORLD/runner bash -e "$WORLD/step.sh"
}
ok action "file://$dist"
blocks env PATH="$(cat "$WORLD/added"):$BARE" git anchors init

step "a damaged archive is refused"
mkdir "$WORLD/damaged"
cp "$dist"/*.tar.gz* "$WORLD/damaged"
echo >>"$WORLD/damaged/git-anchors-$target.tar.gz"
exits 1 action "file://$WORLD/damaged"
says 'is damaged'
