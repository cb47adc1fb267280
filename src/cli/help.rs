//! The list of commands in `-h`, grouped by what one wants to do.

use std::fmt::Write;

struct Group {
    heading: &'static str,
    commands: &'static [&'static str],
}

const GROUPS: [Group; 6] = [
    Group { heading: "Check your changes", commands: &["init", "check", "fix", "verify", "doctor"] },
    Group {
        heading: "Prove a piece of work",
        commands: &["anchor", "prove", "status", "close", "amend", "claim"],
    },
    Group { heading: "Validate somebody else's work", commands: &["validate", "evidence", "fail", "set"] },
    Group {
        heading: "Review and approve",
        commands: &[
            "report", "serve", "review", "findings", "resolve", "dismiss", "map", "judge", "assent", "act",
        ],
    },
    Group { heading: "Share and inspect the records", commands: &["sync", "log", "redact"] },
    Group { heading: "Set up", commands: &["completions", "man", "schema", "hook", "uninstall"] },
];

/// clap can only list commands under one heading.
pub(super) fn with_groups(definition: clap::Command) -> clap::Command {
    let styles = definition.get_styles();
    let header = styles.get_header();
    let literal = styles.get_literal();
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for Group { heading, commands } in GROUPS {
        let _ = write!(template, "\n{header}{heading}:{header:#}\n");
        for name in commands {
            let about = definition.find_subcommand(name).and_then(clap::Command::get_about);
            let _ =
                writeln!(template, "  {literal}{name:11}{literal:#}  {}", about.cloned().unwrap_or_default());
        }
    }
    let _ = write!(template, "\n{header}Options:{header:#}\n{{options}}{{after-help}}");
    definition.help_template(template)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_is_in_one_group() {
        let mut grouped: Vec<&str> = GROUPS.iter().flat_map(|group| group.commands).copied().collect();
        let definition = crate::cli::definition();
        let mut commands: Vec<&str> = definition.get_subcommands().map(clap::Command::get_name).collect();
        grouped.sort_unstable();
        commands.sort_unstable();
        assert_eq!(grouped, commands);
    }
}
