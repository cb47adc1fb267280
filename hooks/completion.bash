# Bash completion for git anchors, git-anchors and anchors.

# $1 is the place of the word that names the program.
_anchors_after() {
	local word
	COMPREPLY=()
	while IFS=$'\t' read -r word _; do
		printf -v word %q "$word"
		COMPREPLY+=("$word")
	done < <(git-anchors completions bash -- "${COMP_WORDS[@]:$1+1:COMP_CWORD-$1}" 2>/dev/null)
}

_anchors() { _anchors_after 0; }
complete -F _anchors -o bashdefault -o default git-anchors anchors

# Git's own completion calls this.
_git_anchors() { _anchors_after "${__git_cmd_idx:-1}"; }
