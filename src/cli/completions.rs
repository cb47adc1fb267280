use anyhow::Result;
use clap_complete::Shell;

use crate::model::report::PlainReport;

/// Print the completions for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors completions fish > ~/.config/fish/conf.d/git-anchors.fish")]
pub struct Args {
    /// The shell
    shell: Shell,
}

/// Git's completion for bash calls `_git_anchors`, with git's own words in front.
const AFTER_GIT_IN_BASH: &str = r#"
complete -F _anchors -o bashdefault -o default git-anchors
_git_anchors() {
    local first=${__git_cmd_idx:-1}
    local COMP_WORDS=(anchors "${COMP_WORDS[@]:first+1}") COMP_CWORD=$((COMP_CWORD - first))
    _anchors anchors "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD-1]}"
}
"#;

const AFTER_GIT_IN_FISH: &str = "complete -c anchors --wraps git-anchors
complete -c git -f -n '__fish_seen_subcommand_from anchors' -a '(__fish_git_complete_custom_command anchors)'
";

pub fn run(args: &Args) -> Result<PlainReport> {
    let generate = |name: &str| {
        let mut script = Vec::new();
        clap_complete::generate(args.shell, &mut super::definition(), name, &mut script);
        String::from_utf8(script)
    };
    // zsh finds a subcommand of git's by the name of its program.
    let text = match args.shell {
        Shell::Bash => generate("anchors")? + AFTER_GIT_IN_BASH,
        Shell::Zsh => {
            generate("git-anchors")?.replacen("#compdef git-anchors", "#compdef git-anchors anchors", 1)
        }
        Shell::Fish => generate("git-anchors")? + AFTER_GIT_IN_FISH,
        _ => generate("anchors")?,
    };
    Ok(PlainReport { text })
}
