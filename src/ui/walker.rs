//! Taking a reviewer through the targets that are due.

use anyhow::Result;

use super::output::print_paged;
use super::page::{BOLD, DIM, PLAIN, Page};
use super::terminal::Tty;
use crate::model::refusal::Kind;
use crate::model::report::DueTarget;
use crate::model::text;

pub enum Choice {
    Reviewed { findings: Option<String> },
    Skip,
    Quit,
}

pub struct Walker {
    tty: Tty,
    pager: Option<String>,
    editor: Option<String>,
}

impl Walker {
    pub fn new(pager: Option<String>, editor: Option<String>) -> Result<Self> {
        Ok(Self { tty: Tty::require()?, pager, editor })
    }

    pub fn review(&mut self, target: &DueTarget, diff: &str, place: (usize, usize)) -> Result<Choice> {
        let (mut page, mut question) = (Page::default(), Page::default());
        page.end();
        page.diff(diff);
        print_paged(&page, || self.pager.clone())?;
        question
            .put(BOLD, format!("({}/{}) {}", place.0, place.1, target.path))
            .line(DIM, format!("  {}", target.gate));
        question.line(PLAIN, &target.ask);
        loop {
            match self
                .tty
                .prompt(&question, "[r]eviewed, nothing found  [f]indings  [s]kip  [q]uit: ", &|| false)
                .as_deref()
            {
                None | Some("q") => return Ok(Choice::Quit),
                Some("s") => return Ok(Choice::Skip),
                Some("r") => return Ok(Choice::Reviewed { findings: None }),
                Some("f") => match self.edit(target)? {
                    findings @ Some(_) => return Ok(Choice::Reviewed { findings }),
                    None => self.tty.show("No findings were written.\n")?,
                },
                Some(_) => {}
            }
        }
    }

    fn edit(&self, target: &DueTarget) -> Result<Option<String>> {
        let no_editor = || {
            Kind::Usage.because("no editor is set").suggest("set one: git config --global core.editor NAME")
        };
        let editor = self.editor.as_ref().ok_or_else(no_editor)?;
        let help = format!(
            "<!-- {}: {}\nGive each finding a heading, as in \"### 1. title\". Leave this empty to go back. \
             -->\n",
            target.path, target.ask
        );
        let file = tempfile::Builder::new().prefix("FINDINGS-").suffix(".md").tempfile()?;
        std::fs::write(file.path(), format!("\n\n{help}"))?;
        let mut shell = std::process::Command::new("/bin/sh");
        shell
            .args(["-c", &format!("{editor} \"$@\""), "sh"])
            .arg(file.path())
            .stdin(self.tty.share()?)
            .stdout(self.tty.share()?);
        let is_saved = shell.status()?.success();
        let written =
            text::decode(&std::fs::read(file.path())?, "the findings")?.replace(help.trim_end(), "");
        Ok(Some(written).filter(|written| is_saved && !written.trim().is_empty()))
    }
}
