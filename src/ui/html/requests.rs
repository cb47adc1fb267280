//! What waits for a person's yes or no.

use maud::{Markup, html};

use super::{Site, View, badge, code, problem, time, worktree_key};
use crate::assent::Purpose;
use crate::inbox::{Inbox, Item};
use crate::model::id::Digest;
use crate::model::policy::Transport;
use crate::ui::page::visible;

/// What the script tells cards apart by. A request that was refused gets another card.
pub fn request_key(item: &Item) -> String {
    Digest::of(&(item.request.id(), &item.refusal)).short()
}

pub fn requests(site: &Site, inbox: &Inbox) -> Markup {
    html! {
        section #requests {
            h1 { "Waiting for you" }
            div #problems { @for refusal in &inbox.problems { (problem(refusal)) } }
            @if inbox.items.is_empty() && inbox.problems.is_empty() {
                p.empty { "Nothing waits for an answer. New requests appear here by themselves." }
            }
            @for item in &inbox.items { (card(site, item)) }
        }
    }
}

fn card(site: &Site, item: &Item) -> Markup {
    let request = &item.request;
    let its_site = Site { worktree: Some(worktree_key(&item.worktree)), ..*site };
    html! {
        article.request data-key=(request_key(item)) {
            h2 { (title(&its_site, item)) @if item.refusal.is_some() { " " (badge("bad", "refused")) } }
            p.dim { (origin(&its_site, item)) }
            p.text { (request.question.clause) }
            @if let Some(refusal) = &item.refusal { p.bad.text { "It was " (refusal) } }
            @if request.purpose.is_action() {
                pre { (visible(&request.question.shown)) }
            } @else {
                (code::unified_diff(&its_site, &request.question.shown))
            }
            @if request.transport == Transport::Cli {
                p.dim { "This is answered on a terminal: " code { "git anchors assent" } }
            } @else {
                (answer_forms(site, item))
            }
        }
    }
}

fn title(site: &Site, item: &Item) -> Markup {
    let link = match &item.request.purpose {
        Purpose::Criterion { run, .. } => Some(site.link(View::Run).with("name", run)),
        Purpose::Assent { subjects, .. } => {
            subjects.first().map(|(_, name)| site.link(View::Gate).with("name", name))
        }
    };
    html! { a href=[link] { (item.request.question.title) } }
}

fn origin(site: &Site, item: &Item) -> Markup {
    let folder = item.worktree.file_name().unwrap_or_default().display();
    html! {
        @if let Some(asker) = &item.asker {
            "Asked by " (asker.by) ", " (time(&asker.at))
            @if let Some(branch) = &asker.branch { ", on the branch " a href=(site.link(View::Report)) { (branch) } }
            " in " (folder) "."
        } @else if !item.is_posted {
            "About what has changed in " a href=(site.link(View::Report)) { (folder) } ". No command is waiting for it."
        }
    }
}

fn answer_forms(site: &Site, item: &Item) -> Markup {
    html! {
        div.answer {
            form method="post" action=(site.link(View::Report)) {
                input type="hidden" name="id" value=(item.request.id());
                button.main name="answer" value="yes" {
                    @if item.refusal.is_some() { "Allow it after all" } @else { "Yes, allow it" }
                }
            }
            @if item.refusal.is_none() {
                form.reasoned method="post" action=(site.link(View::Report)) {
                    input type="hidden" name="id" value=(item.request.id());
                    input name="reason" required aria-label="Reason for refusing" placeholder="Why not? The asker sees this.";
                    button.bad name="answer" value="no" { "No, refuse" }
                }
            }
        }
    }
}
