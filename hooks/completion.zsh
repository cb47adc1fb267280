#compdef git-anchors anchors
# Zsh completion. Git's own finds this by the name of the program.

local -a offers
offers=(${(f)"$(git-anchors completions zsh -- "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
offers=("${(@)offers//:/\\:}")
offers=("${(@)offers/$'\t'/:}")
_describe -V value offers || _files
