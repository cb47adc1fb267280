//! The map. A served page shows one folder at a time; a file holds the whole tree.

use maud::{Markup, html};

use super::{Site, View, badge};
use crate::model::path::RepoPath;
use crate::model::record::Record;
use crate::model::report::{FolderEntry, MapReport, MapTarget, Stamp, State, Totals, folder_entries};
use crate::model::text::{counted, variant_name};
use crate::ui::text::{describe, when};

pub fn map(site: &Site, report: &MapReport) -> Markup {
    html! {
        p { (breadcrumbs(site, &report.path)) " " (totals(&report.targets)) }
        article {
            @if let Some(history) = &report.history {
                (file(&report.targets, history))
            } @else {
                (folder(site, &report.path, &report.targets))
            }
        }
    }
}

/// Links to the top of the repository, and to each folder from there down to `path`.
fn breadcrumbs(site: &Site, path: &RepoPath) -> Markup {
    let mut ancestors = Vec::new();
    let mut current = path.clone();
    while !current.is_top() {
        let parent = current.parent();
        ancestors.push(current);
        current = parent;
    }

    html! {
        a href=(site.link(View::Map, None)) { (site.name) }
        @for ancestor in ancestors.iter().rev() {
            " / " a href=(site.link(View::Map, Some(ancestor))) { (RepoPath::new(ancestor.name())) }
        }
    }
}

fn file(targets: &[MapTarget], history: &[Record]) -> Markup {
    html! {
        @for stamp in targets.iter().flat_map(|target| &target.stamps) {
            p { (stamp_badges(stamp)) " " @if let Some(layer) = stamp.layer { span.dim { (layer) } } }
            @if let Some(verdict) = &stamp.verdict {
                @for note in &verdict.notes { p.text { (note) } }
            }
        }
        table {
            @for record in history {
                tr {
                    td.narrow.dim { (when(&record.at)) }
                    td { (describe(record)) }
                    td.narrow.dim { (record.by) }
                }
            }
        }
    }
}

fn folder(site: &Site, path: &RepoPath, targets: &[MapTarget]) -> Markup {
    html! {
        ul.tree {
            @for entry in folder_entries(targets, path.components().count()) {
                li { (folder_entry(site, path, &entry)) }
            }
        }
    }
}

fn folder_entry(site: &Site, parent: &RepoPath, entry: &FolderEntry) -> Markup {
    let path = parent.join(entry.name.as_bytes());
    let label = html! { (entry.name) @if entry.is_folder { "/" } };
    let badges = if entry.is_folder { totals(entry.targets) } else { target_badges(&entry.targets[0]) };
    let is_served = site.token.is_some();
    html! {
        @if is_served {
            div.row { a href=(site.link(View::Map, Some(&path))) { (label) } span { (badges) } }
        } @else if entry.is_folder {
            details { summary { (label) " " (badges) } (folder(site, &path, entry.targets)) }
        } @else {
            div.row { span { (label) } span { (badges) } }
        }
    }
}

fn target_badges(target: &MapTarget) -> Markup {
    html! {
        @for stamp in &target.stamps { (stamp_badges(stamp)) " " }
        (open_findings_badge(target.open_findings))
    }
}

fn totals(targets: &[MapTarget]) -> Markup {
    let Totals { targets, reviewed, due, judged_pass, judged_fail, open_findings } = Totals::of(targets);
    let counts = [
        (reviewed, "good", "reviewed"),
        (due, "warn", "to review"),
        (judged_pass, "good", "judged pass"),
        (judged_fail, "bad", "judged fail"),
    ];
    html! {
        span.dim { (counted(targets, "target")) } " "
        @for (count, tone, words) in counts {
            @if count > 0 { (badge(tone, format!("{count} {words}"))) " " }
        }
        (open_findings_badge(open_findings))
    }
}

fn open_findings_badge(open: usize) -> Markup {
    html! { @if open > 0 { (badge("bad", counted(open, "open finding"))) } }
}

fn stamp_badges(stamp: &Stamp) -> Markup {
    let tone = |state| match state {
        State::Passed => "good",
        State::Failed => "bad",
        _ => "",
    };
    html! {
        @if let Some(verdict) = &stamp.verdict {
            (badge(tone(verdict.state), format!("{}: opinion {}", stamp.gate, variant_name(verdict.state))))
        }
        @match stamp.reviewed {
            Some(true) => (badge("good", format!("{}: reviewed", stamp.gate))),
            Some(false) => (badge("warn", format!("{}: to review", stamp.gate))),
            None => @if stamp.verdict.is_none() { (badge("", &stamp.gate)) },
        }
    }
}
