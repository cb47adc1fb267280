//! What a person records on the page. Each of these calls the same code as its command.

use anyhow::Result;

use super::files;
use super::http::Fields;
use crate::inbox::{self, Inbox};
use crate::model::console::Answer;
use crate::model::policy::Transport;
use crate::model::refusal::Kind;
use crate::model::text::{self, counted};
use crate::project::Project;
use crate::reviews;
use crate::ui::html::{Link, Site, View};

/// What was recorded, and where to go on.
pub(super) struct Done {
    pub message: String,
    pub next: Link,
}

pub(super) fn perform(
    project: &Project,
    site: &Site,
    view: View,
    query: &Fields,
    form: &Fields,
) -> Result<Done> {
    match view {
        View::Report => Ok(Done { message: answer(project, form)?, next: site.link(View::Report) }),
        View::File => review(project, site, query, form),
        View::Finding => {
            let reason = text::required(form.text("reason"), "the reason")?;
            let finding = reviews::dismiss(project, query.text("id"), &reason)?.finding;
            Ok(Done { message: format!("Dismissed: {}", finding.title), next: site.link(View::Findings) })
        }
        _ => Err(Kind::Usage.because("Nothing can be recorded at this address.").into()),
    }
}

fn answer(project: &Project, form: &Fields) -> Result<String> {
    let answer = match form.text("answer") {
        "yes" => Answer::Yes,
        _ => Answer::No { reason: text::required(form.text("reason"), "the reason for a no")? },
    };
    let mut items = Inbox::read(project)?.items.into_iter();
    let item = items.find(|item| {
        item.request.id().to_string() == form.text("id") && item.request.transport != Transport::Cli
    });
    // A no can be lifted, but not given twice.
    let item = item.filter(|item| item.refusal.is_none() || answer == Answer::Yes);
    if let Some(item) = item
        && inbox::answer(project, &item, &answer)?
    {
        let verb = if answer == Answer::Yes { "allowed" } else { "refused" };
        let question = &item.request.question;
        let command = if item.request.purpose.is_action() {
            format!(" ({})", text::shorten(&question.shown, 80))
        } else {
            String::new()
        };
        return Ok(format!("You {verb} this: {}{command}", question.title));
    }
    let message =
        "That request was answered or withdrawn already, or its content has changed. Nothing was recorded.";
    Err(Kind::StaleSnapshot.because(message).into())
}

fn review(project: &Project, site: &Site, query: &Fields, form: &Fields) -> Result<Done> {
    let path = query.path();
    let targets = reviews::targets(project, std::slice::from_ref(&path), query.get("gate"))?;
    if targets.iter().any(|target| target.blob.to_string() != form.text("blob")) {
        return Err(reviews::changed_since_seen(&path)
            .suggest("reload the page to read it again; your findings stay")
            .into());
    }

    let mut findings = Vec::new();
    for (name, text) in form.0.iter().filter(|(_, text)| !text.trim().is_empty()) {
        let line = name.strip_prefix("line-").and_then(|line| line.parse().ok());
        if line.is_some() || name == "finding" {
            for mut finding in reviews::place_findings(Some(text), &targets)? {
                finding.line = line.or(finding.line);
                findings.push(finding);
            }
        }
    }
    findings.sort_by_key(|finding| finding.line);

    // Its place among the files that are due is known only until it is recorded.
    let next = files::next(project, site, query)?;
    reviews::record(project, targets, &findings)?;
    let found =
        if findings.is_empty() { "nothing found".to_owned() } else { counted(findings.len(), "finding") };
    Ok(Done { message: format!("Reviewed {path}, with {found}."), next })
}
