//! The docs stay true. `UPDATE_DOCS=1 cargo test docs` rewrites the generated pages.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::harness::Repo;

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[track_caller]
fn assert_current(path: &str, generated: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(project(path), generated).unwrap();
    }
    assert!(
        std::fs::read_to_string(project(path)).unwrap() == generated,
        "{path} is out of date; run: UPDATE_DOCS=1 cargo test docs"
    );
}

#[test]
fn the_command_reference_and_the_schema_are_current() {
    let repo = Repo::unborn("");
    let mut page = format!(
        "# Commands\n\nGenerated from `git anchors help`.\n\n```text\n{}\n```\n",
        repo.ok("git anchors -h")
    );
    for command in git_anchors::cli::definition().get_subcommands().map(clap::Command::get_name) {
        let help = repo.ok(&format!("git anchors {command} -h"));
        let (own, rest) = help.split_once("Global options:").unwrap();
        write!(
            page,
            "\n## {command}\n\n```text\n{own}Example:{}\n```\n",
            rest.split_once("Example:").unwrap().1
        )
        .unwrap();
    }
    assert_current("docs/commands.md", &page);
    assert_current("docs/policy.schema.json", &repo.run("git anchors schema").stdout);
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(project(page)).unwrap();
    text.split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split_once("```").unwrap().0.to_owned())
        .collect()
}

#[test]
fn every_policy_in_the_docs_is_valid() {
    let pages = [
        "gates",
        "tests",
        "runs",
        "reviews",
        "judgment",
        "assent",
        "builtins",
        "scripts",
        "stages",
        "cache",
        "fixes",
        "copy",
        "environment",
        "agents",
    ]
    .map(|page| blocks(&format!("docs/{page}.md"), "yaml"))
    .concat();
    let policies: Vec<&String> = pages.iter().filter(|block| block.starts_with("# .anchors.yml")).collect();
    assert!(policies.len() >= 5);
    for policy in policies {
        git_anchors::model::policy::Policy::parse("docs", policy.as_bytes()).unwrap();
    }
}
