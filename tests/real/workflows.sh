#!/usr/bin/env bash
# The GitHub workflows in docs/ci.md and packaging/ pass actionlint. Needs actionlint.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/world.sh"

manual=$HERE/../../docs/ci.md
awk '
  /^## /     { github = ($0 == "## GitHub Actions") }
  /^```/     { file = (github && $0 == "```yaml") ? "workflow-" (++count) ".yml" : ""; next }
  file != "" { print >file }
' "$manual"
workflows=(workflow-*.yml)
same "${#workflows[@]}" "$(grep -c '^jobs:' "$manual")"

step "${#workflows[@]} workflows pass"
ok actionlint "${workflows[@]}"

step "so does the release's"
ok actionlint "$HERE/../../packaging/release.yml"

step "a mistake would be noticed"
sed 's/runs-on/run-on/' workflow-1.yml >broken.yml
exits 1 actionlint broken.yml
says run-on
