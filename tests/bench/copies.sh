#!/usr/bin/env bash
# What a stray file adds to a commit, with real toolchains. Needs what tests/real/toolchains.sh does, and prek.
#
#   copies.sh [CASE…]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../real/projects.sh"

ROUNDS=11

# Edits the source, and prints the microseconds that its commit takes.
commit() {
  put "good-$RANDOM$RANDOM" && git add "$SOURCE"
  # Python goes by whole seconds, and nobody commits twice in one.
  sleep 1
  local start=${EPOCHREALTIME/./}
  ok git commit -m edit
  echo $((${EPOCHREALTIME/./} - start))
}

median() { sort -n "$1" | sed -n "$((ROUNDS / 2 + 1))p"; }

# row NAME OURS OTHER GOAL: the medians of two files of times, and their ratio.
row() {
  awk -v name="$1" -v ours="$(median "$2")" -v other="$(median "$3")" -v goal="$4" 'BEGIN {
    printf "| %s | %.0f | %.0f | %.2f× | %s× %s |\n", name, ours / 1000, other / 1000, ours / other, goal,
      ours / other <= goal ? "met" : "**missed**" }'
}

later_commits() {
  repository "$CASE"
  "case_$CASE"
  rm -f "$WORLD"/*.times
  for round in $(seq 0 $ROUNDS); do
    local kept=$WORLD
    ((round > 0)) || kept=$WORLD/home
    commit >>"$kept/worktree.times"
    omits "kept copy"
    write notes.txt stray
    commit >>"$kept/copy.times"
    says "kept copy"
    rm notes.txt
  done
  row "$CASE" "$WORLD/copy.times" "$WORLD/worktree.times" 1.25
}

# cargo_project NAME: built, with dependencies that take a while to build.
cargo_project() {
  repository "$1"
  SOURCE=src/lib.rs FORMAT='#[derive(serde::Serialize)] pub struct A; #[test] fn a() { anyhow::anyhow!("WORD").to_string(); }'
  write Cargo.toml '[package]' 'name = "app"' 'edition = "2021"' '[dependencies]' 'anyhow = "1"' \
    'serde = { version = "1", features = ["derive"] }'
  write .gitignore target
  write .anchors.yml 'gates: [{ name: tests, run: cargo test -q }]'
  write .pre-commit-config.yaml 'repos: [{ repo: local, hooks: [{ id: tests, name: tests, language: system,' \
    '  entry: cargo test -q, pass_filenames: false }] }]'
  put first
  ok cargo test
  git add -A
  ok git commit -m first
  write notes.txt stray
}

first_commit() {
  cargo_project with-prek && ok prek install
  cargo_project with-anchors && ok git anchors init
  for _ in $(seq $ROUNDS); do
    cd "$WORLD/with-prek" && commit >>"$WORLD/prek.first"
    rm -rf "$HOME/.cache/git-anchors"
    cd "$WORLD/with-anchors" && commit >>"$WORLD/anchors.first"
    says "kept copy"
  done
  row "cargo, with serde and anyhow" "$WORLD/anchors.first" "$WORLD/prek.first" 2
}

echo '| first commit with a stray file | ours, ms | prek | ratio | goal |'
echo '|---|---|---|---|---|'
first_commit
echo
echo '| later commits | in the copy, ms | in the worktree | ratio | goal |'
echo '|---|---|---|---|---|'
(($#)) || set -- "${TOOLCHAINS[@]}"
for CASE; do
  later_commits
done
