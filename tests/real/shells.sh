#!/usr/bin/env bash
# Completions in the real bash, zsh and fish, installed as docs/install.md says, after each name of the program.
# Needs zsh, fish, tmux and bash-completion.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/world.sh"

repository project
write .anchors.yml 'gates: [{ name: "unit tests", run: "true" }]'
write notes.md ''
adopt
ok git anchors anchor refund --goal 'Refund: once' --run true

mkdir -p ~/.local/share/bash-completion/completions ~/.config/fish/conf.d ~/functions
git anchors completions bash >~/.local/share/bash-completion/completions/git-anchors
ln -s git-anchors ~/.local/share/bash-completion/completions/anchors
git anchors completions zsh >~/functions/_git-anchors
git anchors completions fish >~/.config/fish/conf.d/git-anchors.fish
write ~/.bashrc 'source /usr/share/bash-completion/bash_completion'
# shellcheck disable=SC2016  # for zsh to expand
write ~/.zshrc 'fpath=(~/functions $fpath)' 'autoload -U compinit' 'compinit -u'
write ~/.config/fish/config.fish 'set -g fish_autosuggestion_enabled 0'
# Otherwise fish starts by reading every manual page.
mkdir -p ~/.local/share/fish/generated_completions

terminal() { tmux -S "$WORLD/tmux" "$@"; }
shows() { terminal capture-pane -p >"$SAID" && grep -qF -- "$1" "$SAID"; }
serve tmux -S "$WORLD/tmux" -f /dev/null -D
await 10 test -S "$WORLD/tmux"

# completes TYPED RESULT
completes() {
  terminal send-keys -l "$1"
  terminal send-keys Tab
  local deadline=$((SECONDS + 20))
  until shows "$2"; do
    ((SECONDS < deadline)) || fail "\`$1\` did not become \`$2\`"
    sleep 0.05
  done
  terminal send-keys C-u C-l
}

for shell in bash zsh fish; do
  step "$shell"
  terminal new-session -d -x 150 -c "$PWD" "$shell"
  for program in 'git anchors' git-anchors anchors; do
    completes "$program veri" "$program verify"
    completes "$program check --all" "$program check --all-files"
    completes "$program check --gate un" "$program check --gate unit\ tests"
    completes "$program prove re" "$program prove refund"
    completes "$program review no" "$program review notes.md"
  done
  terminal kill-session
done
