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

pub fn run(args: &Args) -> Result<PlainReport> {
    let mut definition = super::definition().disable_help_subcommand(true);
    definition.build();
    let (manual, mut page) = (clap_mangen::Man::new(definition.clone()), Vec::new());
    manual.render_title(&mut page)?;
    manual.render_name_section(&mut page)?;
    manual.render_synopsis_section(&mut page)?;
    manual.render_options_section(&mut page)?;
    for command in definition.get_subcommands_mut() {
        let help = command.render_long_help().to_string();
        let help = help.split("\nGlobal options:").next().unwrap_or_default().to_owned()
            + "\n"
            + &command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let help =
            help.replace('\\', r"\e").replace('-', r"\-").replace('\'', r"\(aq").replace("\n.", "\n\\&.");
        writeln!(page, ".SH {}\n.nf\n{help}\n.fi", command.get_name().to_uppercase())?;
    }
    if !args.install {
        return Ok(PlainReport { text: String::from_utf8(page)? });
    }
    let program = std::env::current_exe()?;
    let file = program.ancestors().nth(2).unwrap_or(&program).join("share/man/man1/git-anchors.1");
    system::replace_file(&file, &page, 0o644)?;
    Ok(PlainReport { text: format!("Wrote {}\n", file.display()) })
}
