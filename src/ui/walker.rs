//! Taking a reviewer through the targets that are due.

use anyhow::Result;

use super::output::print_paged;
use super::page::{BOLD, DIM, PLAIN, Page};
use super::terminal::Tty;
use crate::model::refusal::Kind;
use crate::model::report::DueTarget;
use crate::model::text;

const CHOICES: &str = "[r]eviewed, nothing found  [f]indings  [s]kip  [q]uit: ";

/// What the reviewer decided about one target.
pub enum Choice {
    Reviewed { findings: Option<String> },
    Skip,
    Quit,
}

/// An interactive review on the controlling terminal.
pub struct InteractiveReview {
    tty: Tty,
    /// The shell command that shows diffs.
    pager: Option<String>,
    /// The shell command that findings are written in.
    editor: Option<String>,
}

impl InteractiveReview {
    pub fn new(pager: Option<String>, editor: Option<String>) -> Result<Self> {
        Ok(Self { tty: Tty::require()?, pager, editor })
    }

    /// Shows `diff` and asks what to do. `place` is the target's number, and how many there are.
    pub fn review(&mut self, target: &DueTarget, diff: &str, place: (usize, usize)) -> Result<Choice> {
        let mut page = Page::default();
        page.end();
        page.diff(diff);
        print_paged(&page, || self.pager.clone())?;

        let (number, total) = place;
        let mut question = Page::default();
        question.put(BOLD, format!("({number}/{total}) {}", target.path));
        question.line(DIM, format!("  {}", target.gate));
        question.line(PLAIN, &target.ask);

        loop {
            let answer = self.tty.prompt(&question, CHOICES, &|| false);
            match answer.as_deref() {
                None | Some("q") => return Ok(Choice::Quit),
                Some("s") => return Ok(Choice::Skip),
                Some("r") => return Ok(Choice::Reviewed { findings: None }),
                Some("f") => {
                    if let Some(findings) = self.edit_findings(target)? {
                        return Ok(Choice::Reviewed { findings: Some(findings) });
                    }
                    self.tty.show("No findings were written.\n")?;
                }
                Some(_) => {}
            }
        }
    }

    /// Opens the editor. `None` if it failed, or if the reviewer wrote nothing.
    fn edit_findings(&self, target: &DueTarget) -> Result<Option<String>> {
        let Some(editor) = &self.editor else {
            let refusal = Kind::Usage
                .because("no editor is set")
                .suggest("set one: git config --global core.editor NAME");
            return Err(refusal.into());
        };

        let help = format!(
            "<!-- {}: {}\nGive each finding a heading, as in \"### 1. title\". Leave this empty to go back. \
             -->\n",
            target.path, target.ask
        );
        let file = tempfile::Builder::new().prefix("FINDINGS-").suffix(".md").tempfile()?;
        std::fs::write(file.path(), format!("\n\n{help}"))?;

        let status = std::process::Command::new("/bin/sh")
            .args(["-c", &format!("{editor} \"$@\""), "sh"])
            .arg(file.path())
            .stdin(self.tty.share()?)
            .stdout(self.tty.share()?)
            .status()?;

        let edited = text::decode(&std::fs::read(file.path())?, "the findings")?;
        let findings = edited.replace(help.trim_end(), "");
        if !status.success() || findings.trim().is_empty() {
            return Ok(None);
        }
        Ok(Some(findings))
    }
}
