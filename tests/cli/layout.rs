//! The rules of `docs/architecture.md` on what may import what.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// From the bottom up. A module may use only those on earlier lines.
const LAYERS: [&[&str]; 14] = [
    &["model"],
    &["system"],
    &["git"],
    &["dependencies", "ledger"],
    &["exec", "cache"],
    &["letter", "judgment", "assent"],
    &["project"],
    &["ci"],
    &["check"],
    &["publish", "runs", "reviews", "install"],
    &["inbox", "branch"],
    &["ui"],
    &["web", "agent"],
    &["cli"],
];

/// The text of each module without its tests, by a path such as `check::swap`.
fn modules() -> BTreeMap<String, String> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut modules = BTreeMap::new();
    let mut pending = vec![top.clone()];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let file = path.strip_prefix(&top).unwrap().to_str().unwrap();
        if let Some(name) = file.strip_suffix("/mod.rs").or(file.strip_suffix(".rs"))
            && file.contains('/')
        {
            let source = std::fs::read_to_string(&path).unwrap();
            let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
            modules.insert(name.replace('/', "::"), code.to_owned());
        }
    }
    modules
}

/// Each item of this crate that `module` names in a `use`, by its path from the top.
fn imports(module: &str, source: &str, statement: &Regex) -> Vec<String> {
    let mut imports = Vec::new();
    for found in statement.captures_iter(source) {
        let (start, items) = found[1].split_once('{').unwrap_or(("", &found[1]));
        for item in items.trim_end_matches('}').split(',').filter_map(|item| item.split_whitespace().next()) {
            let written = format!("{start}{item}");
            if !["crate::", "self::", "super::"].iter().any(|start| written.starts_with(start)) {
                continue;
            }
            let mut path: Vec<&str> = module.split("::").collect();
            for part in written.split("::") {
                match part {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    "self" => {}
                    _ => path.push(part),
                }
            }
            imports.push(path.join("::"));
        }
    }
    imports
}

/// The module that defines `item`, which another may only pass on.
fn home_of<'a>(item: &'a str, imports: &'a BTreeMap<&str, Vec<String>>) -> &'a str {
    if imports.contains_key(item) {
        return item;
    }
    let (module, name) = item.rsplit_once("::").unwrap();
    let mut passed_on = imports.get(module).into_iter().flatten();
    match passed_on.find(|other| other.ends_with(&format!("::{name}"))) {
        Some(other) => home_of(other, imports),
        None => home_of(module, imports),
    }
}

fn folder_of(module: &str) -> &str {
    module.split("::").next().unwrap()
}

#[test]
fn a_folder_uses_only_the_layers_below_it() {
    let layer = |folder: &str| LAYERS.iter().position(|layer| layer.contains(&folder)).unwrap();
    let used = Regex::new(r"crate::(?:(\w+)|\{([^}]*)\})").unwrap();
    for (module, source) in modules() {
        let folder = folder_of(&module);
        for found in used.captures_iter(&source) {
            for other in
                found.extract::<1>().1[0].split(", ").filter(|other| ![folder, "seeded"].contains(other))
            {
                assert!(layer(other) < layer(folder), "{module} uses {other}");
            }
        }
    }
}

#[test]
fn no_two_files_import_each_other() {
    let modules = modules();
    let any_use = Regex::new(r"(?m)^(?:pub\S* )?use ([^;]*);").unwrap();
    // A folder's `pub use` only lists what it offers.
    let own_use = Regex::new(r"(?m)^use ([^;]*);").unwrap();
    let named =
        modules.iter().map(|(name, source)| (name.as_str(), imports(name, source, &any_use))).collect();

    // Such as `child::run(…)` or `super::run(…)`.
    let call = Regex::new(r"[^\w:]([a-z_]+)::(\w+)\(").unwrap();

    let mut edges = BTreeSet::new();
    for (module, source) in &modules {
        let mut items = imports(module, source, &own_use);
        for (_, [start, name]) in call.captures_iter(source).map(|found| found.extract()) {
            let child = format!("{module}::{start}");
            if modules.contains_key(&child) {
                items.push(child);
            } else if start == "super" {
                items.push(format!("{}::{name}", module.rsplit_once("::").unwrap().0));
            }
        }
        for item in items {
            edges.insert((module.clone(), home_of(&item, &named).to_owned()));
        }
    }
    assert!(edges.contains(&("check::plan".to_owned(), "exec::job".to_owned())));
    let mutual: Vec<_> =
        edges.iter().filter(|(from, to)| from < to && edges.contains(&(to.clone(), from.clone()))).collect();
    assert!(mutual.is_empty(), "{mutual:#?}");
}

#[test]
fn only_one_folder_touches_git_and_the_model_does_no_io() {
    for (module, source) in modules() {
        let uses = |names: &[&str]| names.iter().any(|name| source.contains(name));
        let folder = folder_of(&module);
        assert!(folder == "git" || !uses(&["gix::", "Command::new(\"git\")"]), "{module}");
        assert!(folder != "model" || !uses(&["std::fs", "std::process", "std::env", "std::io"]), "{module}");
    }
}
