#!/usr/bin/env bash
# With a stray file about, gates run in the kept copy. With each real toolchain they must give a clean clone's
# verdict there, and change nothing of the user's: also offline, and with a home folder that cannot be written.
# Needs uv, poetry, python3 with venv, node, npm, pnpm, yarn 4, cargo, go, make, cmake, cc and unshare.
#
#   toolchains.sh [CASE…]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/projects.sh"

# Every file of the user's, with its times. A hard link to one would show too.
users_files() {
  find "$WORLD/$CASE" "$WORLD/caches/poetry/virtualenvs" -name .git -prune -o -type f -printf '%p %s %T@ %C@ %n\n' \
    -o -printf '%p %l\n' 2>/dev/null | sort || true
}

# hook CODE COMMAND…: the command exits so, after gates that ran in the copy.
hook() {
  users_files >"$WORLD/before"
  exits "$@"
  says "running in the kept copy"
  users_files | diff "$WORLD/before" - >"$WORLD/changed" || SAID=$WORLD/changed fail "the user's files changed"
}

# Without a network, and with a home folder that cannot be written.
confined() {
  # shellcheck disable=SC2016  # for the inner shell
  TMPDIR=$WORLD/tmp unshare --map-root-user --net --mount sh -c 'mount --bind -o ro "$HOME" "$HOME" && "$@"' sh "$@"
}

# decides [WRAPPER]: good content passes, and a bad staged file fails although the worktree is fixed and built.
decides() {
  put "good-$RANDOM" && git add "$SOURCE"
  hook 0 "$@" git commit -m good

  put bad-staged && git add "$SOURCE"
  hook 1 "$@" git commit -m bad
  put good-unstaged
  ok sh -c "$SHOW"
  says "good-unstaged $OLD"
  hook 1 "$@" git commit -m bad
  says "│ bad-staged $OLD"
  git restore --staged --worktree "$SOURCE"

  git rm -q "$NEEDED"
  hook 1 "$@" git commit -m deleted
  says "✗ gate  letter  exit"
  git restore --staged --worktree "$NEEDED"
}

# Branches from a teammate: one needs the new version, and the other has it and needs the old one.
pushes_other_dependencies() {
  git clone -q . "$WORLD/$CASE.teammate"
  (
    cd "$WORLD/$CASE.teammate"
    git switch -qc needs-old
    depend_on "$NEW"
    git commit -qam "Change the dependency"
    git switch -qc needs-new
    write version "$NEW"
    git commit -qam "Use it"
  )
  git fetch -q "$WORLD/$CASE.teammate" needs-old:needs-old needs-new:needs-new
  hook 0 git push origin needs-new
  hook 1 git push origin needs-old
  says " $NEW"
  says "✗ gate  letter  exit 1"
  put good-again && git add "$SOURCE"
  hook 0 git commit -m good
}

# A disk that fills up while the dependencies are copied.
full_disk() {
  repository full
  write .gitignore node_modules
  write .anchors.yml 'gates: [{ name: gate, run: test -s node_modules/big }]'
  adopt
  mkdir node_modules "$WORLD/small"
  head -c 3000000 /dev/zero >node_modules/big
  write notes.txt stray
  # shellcheck disable=SC2016  # for the inner shell
  XDG_CACHE_HOME=$WORLD/small ok unshare --map-root-user --mount sh -ec '
    mount -t tmpfs -o size=1m none "$XDG_CACHE_HOME"
    git anchors check --staged || echo "exit $?"
    mount -o remount,size=10m "$XDG_CACHE_HOME"
    git anchors check --staged'
  says "No space left on device"
  says XDG_CACHE_HOME
  says "exit 3"
  says "✓ gate"
}

# The copy starts with the dependencies that the user has built, and with nothing of the project's own.
built_crates() {
  repository crates
  CASE=crates case_cargo
  write .anchors.local.yml 'gates: [{ name: build, run: cargo build --verbose --color never }]'
  write notes.txt stray
  ok git anchors check --staged --gate build --verbose
  says "running in the kept copy"
  says "Fresh itoa"
  says "Compiling app"
}

mkdir "$WORLD/tmp"
step "a full disk"
full_disk
step "crates that are built already"
built_crates
(($#)) || set -- "${TOOLCHAINS[@]}" nested
for CASE; do
  step "$CASE"
  repository "$CASE"
  "case_$CASE"
  write notes.txt stray
  decides
  pushes_other_dependencies
  step "$CASE, offline and with a read-only home"
  decides confined
done
