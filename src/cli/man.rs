use std::io::Write;

use anyhow::Result;

use crate::model::report::PlainReport;
use crate::system;

/// Print the manual page, or install it so that `git anchors --help` finds it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors man --install")]
pub struct Args {
    /// Write it to `share/man`, beside the folder that holds this program
    #[arg(long)]
    install: bool,
}

pub fn run(args: &Args, definition: clap::Command) -> Result<PlainReport> {
    let page = render_page(definition)?;
    if !args.install {
        return Ok(PlainReport { text: String::from_utf8(page)? });
    }

    let program = std::env::current_exe()?;
    let install_prefix = program.ancestors().nth(2).unwrap_or(&program);
    let file = install_prefix.join("share/man/man1/git-anchors.1");
    system::replace_file(&file, &page, 0o644)?;
    Ok(PlainReport { text: format!("Wrote {}\n", file.display()) })
}

fn render_page(definition: clap::Command) -> Result<Vec<u8>> {
    let mut definition = definition.disable_help_subcommand(true);
    definition.build();

    let mut page = Vec::new();
    let manual = clap_mangen::Man::new(definition.clone());
    manual.render_title(&mut page)?;
    manual.render_name_section(&mut page)?;
    manual.render_synopsis_section(&mut page)?;
    manual.render_options_section(&mut page)?;

    for command in definition.get_subcommands_mut() {
        let help = escape_roff(&help_without_global_options(command));
        writeln!(page, ".SH {}\n.nf\n{help}\n.fi", command.get_name().to_uppercase())?;
    }
    Ok(page)
}

/// The page lists the global options once, at its top.
fn help_without_global_options(command: &mut clap::Command) -> String {
    let full_help = command.render_long_help().to_string();
    let help = full_help.split("\nGlobal options:").next().unwrap_or_default();
    let examples = command.get_after_help().map_or_default(ToString::to_string);
    format!("{help}\n{examples}")
}

fn escape_roff(text: &str) -> String {
    text.replace('\\', r"\e").replace('-', r"\-").replace('\'', r"\(aq").replace("\n.", "\n\\&.")
}
