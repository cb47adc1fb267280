#!/usr/bin/env bash
# With real tools, gates in the kept copy see the index, and the user's environment keeps seeing the worktree.
# Needs cargo, node, npm, pnpm, python3 with venv, uv, git-lfs and prek. pip and uv download setuptools.
#
#   copies.sh [CASE…]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/world.sh"

# index_decides FILE FORMAT COMMAND…: the command prints the word that FORMAT puts in FILE.
# The gate runs that command, and fails unless the word starts with "good".
index_decides() {
  local file=$1 format=$2 command=("${@:3}")
  put() { write "$file" "${format/WORD/$1}"; }
  write .anchors.yml 'gates:' '  - name: gate' "    run: ${command[*]} | sed s/^/saw:/ | tee /dev/stderr | grep -q ^saw:good"
  write .gitignore target node_modules .venv __pycache__ '*.egg-info'
  put good-first
  adopt
  ok "${command[@]}"
  says good-first

  put bad-staged && git add "$file" && put good-unstaged
  exits 1 git commit -m bad
  says "blocked by gate"
  says saw:bad-staged
  ok "${command[@]}"
  says good-unstaged

  put good-staged && git add "$file" && put bad-unstaged
  ok git commit -m good
  says "✓ gate"
  ok "${command[@]}"
  says bad-unstaged
  same "$(git status --porcelain)" " M $file"
}

case_cargo() {
  write Cargo.toml '[package]' 'name = "app"' 'edition = "2021"'
  write src/main.rs 'fn main() { println!("{}", app::word()); }'
  ok cargo generate-lockfile --offline
  index_decides src/lib.rs 'pub fn word() -> String { "WORD".into() }' cargo run -q --offline
}

# workspace TOOL VERSION: `app` depends on `lib`, which the tool links into node_modules.
workspace() {
  write packages/lib/package.json '{ "name": "lib", "version": "1.0.0" }'
  write packages/app/package.json \
    "{ \"name\": \"app\", \"scripts\": { \"start\": \"node index.js\" }, \"dependencies\": { \"lib\": \"$2\" } }"
  write packages/app/index.js 'console.log(require("lib"));'
  ok "$1" install --offline
  index_decides packages/lib/index.js 'module.exports = "WORD";' "$1" --silent "${@:3}" start
}

case_npm() {
  write package.json '{ "private": true, "workspaces": ["packages/*"] }'
  workspace npm 1.0.0 --workspace app
}

case_pnpm() {
  write package.json '{ "private": true }'
  write pnpm-workspace.yaml 'packages: [packages/*]'
  workspace pnpm 'workspace:*' --filter app
}

# package FOLDER: its launcher, `show`, finds it only through the install, never through the current folder.
package() {
  write pyproject.toml '[project]' 'name = "pkg"' 'version = "1"' 'scripts = { show = "pkg:show" }' \
    '[build-system]' 'requires = ["setuptools>=64"]' 'build-backend = "setuptools.build_meta"'
  write "$1/__init__.py" ''
}
module='def show(): print("WORD")'

# editable FOLDER ENVIRONMENT
editable() {
  package "$1"
  ok python3 -m venv "$2"
  ok "$2/bin/pip" install --editable .
}

case_venv_src() {
  editable src/pkg .venv
  index_decides src/pkg/__init__.py "$module" .venv/bin/show
}

case_venv_flat() {
  editable pkg .venv
  index_decides pkg/__init__.py "$module" .venv/bin/show
}

# outside FOLDER
outside() {
  editable "$1" "$PWD.venv"
  # shellcheck source=/dev/null
  source "$PWD.venv/bin/activate"
  index_decides "$1/__init__.py" "$module" show
  deactivate
}
case_outside_src() { outside src/pkg; }
case_outside_flat() { outside pkg; }

case_uv() {
  package src/pkg
  ok uv sync --no-managed-python
  index_decides src/pkg/__init__.py "$module" uv run -q show
  # `uv run` would repair an environment that led to the copy.
  write src/pkg/__init__.py "${module/WORD/bad-again}" && git add src
  write src/pkg/__init__.py "${module/WORD/good-in-the-worktree}"
  exits 1 git commit -m bad
  ok .venv/bin/show
  says good-in-the-worktree
}

case_lfs() {
  git init -q --bare ../lfs.git
  git remote add origin "file://$WORLD/lfs.git"
  ok git lfs install --local
  ok git lfs track '*.bin'
  cp .git/hooks/pre-push ../lfs-pre-push
  uploads() {
    ok git push origin main
    ok grep -rqx "$1" ../lfs.git/lfs/objects
  }
  index_decides data.bin WORD cat data.bin
  ok git cat-file blob HEAD:data.bin
  says "oid sha256:"
  uploads good-staged

  ok git anchors uninstall
  ok cmp .git/hooks/pre-push ../lfs-pre-push
  ok git commit -am "Without the gate"
  uploads bad-unstaged
}

case_prek() {
  write .pre-commit-config.yaml 'repos:' '  - repo: local' '    hooks:' \
    '      - { id: no-bad, name: no-bad, language: pygrep, entry: bad, files: \.txt$ }' \
    '      - { id: some-good, name: some-good, language: system, entry: grep good, files: \.txt$ }'
  write .anchors.yml 'gates: [{ name: pre-commit, run: "prek run --files {files}" }]'
  write a.txt good-first
  adopt

  write a.txt bad-staged && git add a.txt && write a.txt good-unstaged
  exits 1 git commit -m bad
  says "blocked by pre-commit"
  says a.txt:1:bad-staged
  same "$(cat a.txt)" good-unstaged

  write a.txt good-staged && git add a.txt && write a.txt bad-unstaged
  ok git commit -m good
  says "✓ pre-commit"
  same "$(cat a.txt)" bad-unstaged
}

case_prek_hook() {
  write .pre-commit-config.yaml 'repos: [{ repo: local, hooks: [{ id: theirs, name: theirs, language: pygrep, entry: ugly, files: txt }] }]'
  write .anchors.yml 'gates: [{ name: ours, forbid: bad }]'
  ok prek install
  adopt
  for _ in behind in-front; do
    ok git anchors doctor
    write a.txt bad && git add a.txt
    exits 1 git commit -m bad
    says "blocked by ours"
    write a.txt ugly && git add a.txt
    exits 1 git commit -m ugly
    write a.txt "good $RANDOM" && git add a.txt
    ok git commit -m good
    same "$(grep -c ^theirs "$SAID")" 1
    ok prek install
  done
}

(($#)) || set -- cargo npm pnpm venv_src venv_flat outside_src outside_flat uv lfs prek prek_hook
for name; do
  step "$name"
  repository "$name"
  "case_$name"
done
