//! The map. A served page shows one folder at a time; a file holds the whole tree.

use maud::{Markup, html};

use super::{Site, View, badge};
use crate::model::path::RepoPath;
use crate::model::report::{MapReport, MapTarget, Stamp, State, Totals, by_folder};
use crate::model::text::{counted, word};
use crate::ui::text::{describe, when};

pub fn map(site: &Site, report: &MapReport) -> Markup {
    let mut steps =
        std::iter::successors(Some(report.path.clone()), |path| (!path.is_top()).then(|| path.parent()))
            .collect::<Vec<_>>();
    steps.reverse();
    html! {
        p {
            @for step in &steps {
                @if step.is_top() { a href=(site.link(View::Map, None)) { (site.name) } }
                @else { " / " a href=(site.link(View::Map, Some(step))) { (RepoPath::new(step.name())) } }
            }
            " " (totals(&report.targets))
        }
        article {
            @if let Some(history) = &report.history {
                @for stamp in report.targets.iter().flat_map(|target| &target.stamps) {
                    p { (stamp_badges(stamp)) " " @if let Some(layer) = stamp.layer { span.dim { (layer) } } }
                    @for note in stamp.verdict.iter().flat_map(|verdict| &verdict.notes) { p.text { (note) } }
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
            } @else {
                (folder(site, &report.path, &report.targets))
            }
        }
    }
}

fn folder(site: &Site, path: &RepoPath, targets: &[MapTarget]) -> Markup {
    html! {
        ul.tree {
            @for (name, is_folder, below) in by_folder(targets, path.components().count()) {
                @let path = path.join(name.as_bytes());
                @let label = html! { (name) @if is_folder { "/" } };
                @let marks = if is_folder { totals(below) } else {
                    html! {
                        @for stamp in &below[0].stamps { (stamp_badges(stamp)) " " }
                        (findings(below[0].open_findings))
                    }
                };
                li {
                    @if site.token.is_some() {
                        div.row { a href=(site.link(View::Map, Some(&path))) { (label) } span { (marks) } }
                    } @else if is_folder {
                        details { summary { (label) " " (marks) } (folder(site, &path, below)) }
                    } @else {
                        div.row { span { (label) } span { (marks) } }
                    }
                }
            }
        }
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
        (findings(open_findings))
    }
}

fn findings(open: usize) -> Markup {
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
            (badge(tone(verdict.state), format!("{}: opinion {}", stamp.gate, word(verdict.state))))
        }
        @match stamp.reviewed {
            Some(true) => (badge("good", format!("{}: reviewed", stamp.gate))),
            Some(false) => (badge("warn", format!("{}: to review", stamp.gate))),
            None => @if stamp.verdict.is_none() { (badge("", &stamp.gate)) },
        }
    }
}
