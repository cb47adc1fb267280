# Fish completion for git anchors, git-anchors and anchors.

function __git_anchors_offers
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    while set -q words[1]; and not string match -qr '(^|/)(git-)?anchors$' -- $words[1]
        set -e words[1]
    end
    set -l offers (git-anchors completions fish -- $words[2..] "$current" 2>/dev/null)
    if set -q offers[1]
        printf '%s\n' $offers
    else
        __fish_complete_path "$current"
    end
end

complete -c git-anchors -c anchors -f -a '(__git_anchors_offers)'
complete -c git -f -n '__fish_seen_subcommand_from anchors' -a '(__git_anchors_offers)'
