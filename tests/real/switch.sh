#!/usr/bin/env bash
# Switching from the real hook runners: each check runs once, also after their next install, and `uninstall` undoes it.
# Needs npm, prek and pre-commit, and in NEW_GIT the folder of a git from 2.54 on. npm downloads the runners.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/world.sh"

# A check that notes each start, and fails on the word BAD; and a fixer.
write "$WORLD/bin/lint" '#!/bin/sh' "echo ran >>$WORLD/ran" '! grep BAD "$@"'
write "$WORLD/bin/format" '#!/bin/sh' 'sed -i s/ugly/neat/ "$@"'
chmod +x "$WORLD"/bin/*
export PATH=$WORLD/bin:$PATH

begin() {
  step "$1"
  repository "$1"
  write .gitignore node_modules
  write a.js fine
}

# package DEPENDENCY KEYS
package() {
  write package.json "{ \"private\": true, \"devDependencies\": { $1 }, $2 }"
}

commits() {
  : >"$WORLD/ran"
  write a.js "ugly $RANDOM"
  ok git commit -am good
  same "$(wc -l <"$WORLD/ran")" 1
  same "$(git show HEAD:a.js | cut -c-4)" neat
  write a.js BAD
  exits 1 git commit -am bad
  says 'blocked by lint'
  git checkout -q HEAD a.js
}

# switches COMMAND…: the command is the runner's own install.
switches() {
  ok "$@"
  git add -A
  ok git commit --no-verify -m first
  git tag before
  ok git anchors init
  omits 'not carried over'
  git add -A
  ok git commit -m switch
  commits
  if [[ $1 == npm ]]; then
    ok "$@"
    write a.js BAD
    exits 1 git commit -am bad
    commits
  fi
  ok git anchors doctor

  write a.js BAD
  ok git commit -anm sneaked
  exits 1 git anchors verify --base HEAD~
  git reset -q --hard HEAD~

  ok git anchors uninstall
  same "$(git diff --name-only before | xargs)" '.anchors.yml a.js'
  write a.js BAD
  exits 1 git commit -am bad
  omits 'blocked by'
}

for tool in prek pre-commit; do
  begin "$tool"
  write .pre-commit-config.yaml 'repos:' '- repo: local' '  hooks:' \
    '  - { id: format, name: format, entry: format, language: system, types: [javascript] }' \
    "  - { id: lint, name: lint, entry: lint, language: system, files: '^(?!b).*[.]js$' }"
  switches "$tool" install
  ok grep "$tool run lint" .anchors.yml
done

staged='"lint-staged": { "*.js": ["format", "lint"] }'
begin husky
package '"husky": "9", "lint-staged": "17"' "\"scripts\": { \"prepare\": \"husky\" }, $staged"
write .husky/pre-commit 'npx lint-staged'
switches npm install

begin simple-git-hooks
package '"simple-git-hooks": "2", "lint-staged": "17"' \
  "\"scripts\": { \"prepare\": \"simple-git-hooks\" }, \"simple-git-hooks\": { \"pre-commit\": \"npx lint-staged\" }, $staged"
switches npm install

begin lefthook
package '"lefthook": "2"' '"scripts": { "prepare": "lefthook install --force" }'
write lefthook.yml 'pre-commit:' '  jobs:' \
  '    - { name: format, run: "format {staged_files}", glob: "*.js", stage_fixed: true }' \
  '    - { name: lint, run: "lint {staged_files}", glob: "*.js" }'
switches npm install

step "while lefthook has the hooks, no push goes unchecked and no unstaged edit is lost"
git checkout -q HEAD . && git clean -qfd
git clone -q --bare . "$WORLD/lefthook.git"
git remote add origin "$WORLD/lefthook.git"
ok git push -u origin main
git switch -qc bad && write a.js BAD && ok git commit -anm bad && git switch -q main
write .anchors.local.yml 'gates: [{ name: pushed, forbid: BAD, stages: [push] }]'
ok npm install
exits 1 git push origin bad
says 'blocked by pushed'
ok npm install
write a.js ugly && git add a.js && write a.js 'ugly, and not staged' && echo unstaged >>.gitignore
git commit -m partial >"$SAID" 2>&1 || true
ok grep 'not staged' a.js
ok grep unstaged .gitignore

begin "another tool's hooks folder, with a git that has hooks in its configuration"
export PATH=${NEW_GIT:?}:$PATH
write theirs/pre-commit '#!/bin/sh' "touch $WORLD/theirs"
chmod +x theirs/pre-commit
git config core.hooksPath theirs
write .anchors.yml 'gates:' '  - { name: format, paths: "*.js", run: "format {files}", fix: "format {files}", autofix: true }' \
  '  - { name: lint, paths: "*.js", run: "lint {files}" }'
adopt
rm "$WORLD/theirs"
commits
ok test -e "$WORLD/theirs"
same "$(git status --porcelain)" ''
ok git anchors doctor
git init -q --bare "$WORLD/origin.git"
write a.js BAD
ok git commit -anm sneaked
exits 1 git push "$WORLD/origin.git" main
says 'blocked by lint'
git config hook.anchors-pre-push.enabled false
exits 1 git anchors doctor
says pre-push
ok git anchors uninstall
exits 1 git config --get-regexp 'hook[.].*'
