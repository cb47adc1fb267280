//! The map. A served page shows one folder at a time; a file holds the whole tree.

use maud::{Markup, html};

use super::{Site, View, badge};
use crate::model::path::RepoPath;
use crate::model::report::{FolderEntry, MapReport, MapTarget, Stamp, State, Totals, folder_entries};
use crate::model::text::{counted, variant_name};

/// A served folder lists no more entries than this. The others are found by name.
const SHOWN_ENTRIES: usize = 1000;

pub fn map(site: &Site, report: &MapReport) -> Markup {
    html! {
        div.row { p.path { (breadcrumbs(site, &report.path)) } p { (totals(&report.targets)) } }
        @if report.targets.is_empty() {
            p.empty { "No gate covers a file here." }
        } @else if report.history.is_some() {
            article { (target_badges(site, &report.targets[0])) }
        } @else {
            article { (folder(site, &report.path, &report.targets)) }
        }
    }
}

pub fn found_files(site: &Site, paths: &[RepoPath]) -> Markup {
    html! {
        div #found {
            @for path in paths { (site.file(path, None)) }
            @if paths.is_empty() { p.dim { "No file has such a name." } }
        }
    }
}

/// Links to the top of the repository, and to each folder from there down to `path`.
pub(super) fn breadcrumbs(site: &Site, path: &RepoPath) -> Markup {
    let mut folders = Vec::new();
    let mut folder = path.parent();
    while !folder.is_top() {
        let parent = folder.parent();
        folders.push(folder);
        folder = parent;
    }

    html! {
        a href=(site.link(View::Map)) { (site.name) }
        @for folder in folders.iter().rev() { "/" a href=(site.link(View::Map).with("path", folder)) { (RepoPath::new(folder.name())) } }
        @if !path.is_top() { "/" (RepoPath::new(path.name())) }
    }
}

fn folder(site: &Site, path: &RepoPath, targets: &[MapTarget]) -> Markup {
    let mut entries = folder_entries(targets, path.components().count());
    let shown = if site.is_served() { SHOWN_ENTRIES } else { usize::MAX };
    html! {
        ul.list { @for entry in entries.by_ref().take(shown) { li { (folder_entry(site, path, &entry)) } } }
        @if entries.next().is_some() { p.dim { "And " (entries.count() + 1) " more. Find them by name, at the top of the page." } }
    }
}

fn folder_entry(site: &Site, parent: &RepoPath, entry: &FolderEntry) -> Markup {
    let path = parent.join(entry.name.as_bytes());
    let file = site.link_to_file(&path);
    html! {
        @match (entry.is_folder, site.is_served()) {
            (true, true) => div.row { a.path href=(site.link(View::Map).with("path", &path)) { (entry.name) "/" } span { (totals(entry.targets)) } },
            (true, false) => details { summary { span.path { (entry.name) "/" } " " (totals(entry.targets)) } (folder(site, &path, entry.targets)) },
            (false, true) => div.row { a.path href=(file) { (entry.name) } span { (target_badges(site, &entry.targets[0])) } },
            (false, false) => div.row id=(file.id()) { span.path { (entry.name) } span { (target_badges(site, &entry.targets[0])) } },
        }
    }
}

fn target_badges(site: &Site, target: &MapTarget) -> Markup {
    html! {
        @for stamp in &target.stamps { a href=(site.link(View::Gate).with("name", &stamp.gate)) { (stamp_badges(stamp)) } " " }
        a href=(site.link(View::Findings).with("path", &target.path)) { (open_findings_badge(target.open_findings)) }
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
