//! The part of a manifest that concerns tests. The rest, such as versions and dependencies, is code.

use bstr::ByteSlice;
use serde_json::Value;

use crate::model::path::RepoPath;

const PACKAGE_KEYS: [&str; 6] = ["jest", "vitest", "mocha", "ava", "c8", "nyc"];
const PYPROJECT_KEYS: [&str; 3] = ["tool.pytest", "tool.coverage", "tool.tox"];
const CARGO_KEYS: [&str; 9] = [
    "package.autotests",
    "test",
    "lib.test",
    "lib.doctest",
    "lib.harness",
    "profile.test",
    "profile.dev.overflow-checks",
    "profile.dev.debug-assertions",
    "workspace.default-members",
];
const CARGO_BINARY_KEYS: [&str; 2] = ["test", "harness"];
const INI_SECTIONS: [&str; 3] = ["[pytest]", "[tool:pytest]", "[coverage:"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manifest {
    Package,
    Pyproject,
    Cargo,
    Ini,
}

/// What lies around a manifest.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// The words of the command, which may name a package's scripts.
    pub called: &'a [&'a str],
    /// Whether both sides have this path, which starts at the manifest's folder.
    pub is_on_both_sides: &'a dyn Fn(&str) -> bool,
}

impl Surroundings<'_> {
    /// The members of a workspace in `listed` that `other` does not list, although they are still there.
    fn only_in<'l>(&self, listed: &[&'l str], other: &[&str], manifest: &str) -> Vec<&'l str> {
        let is_there = |member: &str| match member.split_once('*') {
            Some((folder, _)) => (self.is_on_both_sides)(folder),
            None => (self.is_on_both_sides)(&format!("{member}/{manifest}")),
        };
        listed.iter().copied().filter(|member| !other.contains(member) && is_there(member)).collect()
    }
}

impl Manifest {
    pub fn at(path: &RepoPath) -> Option<Self> {
        match path.name() {
            b"package.json" => Some(Self::Package),
            b"pyproject.toml" => Some(Self::Pyproject),
            b"Cargo.toml" => Some(Self::Cargo),
            b"setup.cfg" | b"tox.ini" => Some(Self::Ini),
            _ => None,
        }
    }

    /// Whether `path` is a manifest, a lock file or a list of requirements.
    pub fn names_dependencies(path: &RepoPath) -> bool {
        let name = path.name();
        Self::at(path).is_some()
            || [&b"go.mod"[..], b"go.sum"].contains(&name)
            || name.ends_with(b".lock")
            || name.contains_str("-lock.")
            || name.starts_with(b"requirements")
    }

    /// The manifest `code` with what `tests` says about tests. `None` if that is what it says already.
    ///
    /// A missing manifest is empty.
    pub fn with_tests_of(self, code: &[u8], tests: &[u8], around: Surroundings) -> Option<Vec<u8>> {
        let swapped = match self {
            Self::Package => swap_package(code, tests, around),
            Self::Pyproject => swap_toml(code, tests, &PYPROJECT_KEYS, around),
            Self::Cargo => swap_toml(code, tests, &CARGO_KEYS, around),
            Self::Ini => Ok(swap_ini(code, tests)),
        };
        // What cannot be read cannot be shown to say the same, so all of it counts.
        swapped.unwrap_or_else(|Unreadable| Some(tests.to_vec()))
    }
}

struct Unreadable;

fn text(content: &[u8]) -> Result<&str, Unreadable> {
    Ok(content.to_str().map_err(|_| Unreadable)?.trim_start_matches('\u{feff}'))
}

fn package(content: &[u8]) -> Result<serde_json::Map<String, Value>, Unreadable> {
    serde_json::from_str(text(content)?).map_err(|_| Unreadable)
}

/// The name and the text of each script of a `package.json` that running its tests may start.
pub fn package_test_scripts(manifest: &[u8], called: &[&str]) -> Vec<(String, String)> {
    let Ok(manifest) = package(manifest) else { return Vec::new() };
    let Some(scripts) = manifest.get("scripts").and_then(Value::as_object) else { return Vec::new() };
    let mut found: Vec<(String, String)> = Vec::new();
    let mut pending: Vec<String> =
        called.iter().map(|word| (*word).to_owned()).chain(["test".to_owned()]).collect();
    while let Some(word) = pending.pop() {
        // As in `run-s test:*`. Package managers also run `pretest` and `posttest`.
        let is_called = |name: &str| match word.strip_suffix('*') {
            Some(start) => !start.is_empty() && name.starts_with(start),
            None => ["", "pre", "post"].iter().any(|prefix| name.strip_prefix(prefix) == Some(&word)),
        };
        for (name, script) in scripts {
            if let Some(script) = script.as_str()
                && is_called(name)
                && found.iter().all(|(known, _)| known != name)
            {
                let words = script.split(|c: char| c.is_whitespace() || "\"'&|;()".contains(c));
                pending.extend(words.map(|word| word.trim_start_matches("npm:").to_owned()));
                found.push((name.clone(), script.to_owned()));
            }
        }
    }
    found
}

fn swap_package(code: &[u8], tests: &[u8], around: Surroundings) -> Result<Option<Vec<u8>>, Unreadable> {
    let original = Value::Object(package(code)?);
    let wanted = Value::Object(package(tests)?);
    let mut swapped = original.clone();
    for key in PACKAGE_KEYS {
        copy_json_key(&wanted, &mut swapped, key);
    }
    for (name, _) in
        [code, tests].into_iter().flat_map(|manifest| package_test_scripts(manifest, around.called))
    {
        if !swapped["scripts"].is_object() {
            swapped["scripts"] = Value::Object(serde_json::Map::new());
        }
        copy_json_key(&wanted["scripts"], &mut swapped["scripts"], &name);
    }
    let left_out = around.only_in(&workspaces(&wanted), &workspaces(&original), "package.json");
    if let Some(members) = swapped.get_mut("workspaces").and_then(Value::as_array_mut) {
        members.extend(left_out.into_iter().map(Value::from));
    }
    Ok((swapped != original).then(|| format!("{swapped:#}\n").into_bytes()))
}

fn workspaces(package: &Value) -> Vec<&str> {
    package["workspaces"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

fn copy_json_key(from: &Value, to: &mut Value, key: &str) {
    let Some(to) = to.as_object_mut() else { return };
    match from.get(key) {
        Some(value) => to.insert(key.to_owned(), value.clone()),
        None => to.shift_remove(key),
    };
}

fn swap_toml(
    code: &[u8],
    tests: &[u8],
    keys: &[&str],
    around: Surroundings,
) -> Result<Option<Vec<u8>>, Unreadable> {
    let table = |content| text(content)?.parse::<toml::Table>().map_err(|_| Unreadable);
    let original = table(code)?;
    let wanted = table(tests)?;
    let mut swapped = original.clone();
    for key in keys {
        copy_toml_key(&wanted, &mut swapped, key);
    }
    restore_binary_settings(&wanted, &mut swapped);
    restore_default_features(&wanted, &mut swapped);
    restore_workspace_members(&wanted, &mut swapped, around);
    Ok((swapped != original).then(|| swapped.to_string().into_bytes()))
}

/// Each `[[bin]]` says for itself whether it is tested.
fn restore_binary_settings(from: &toml::Table, to: &mut toml::Table) {
    let Some(binaries) = to.get_mut("bin").and_then(toml::Value::as_array_mut) else { return };
    let old_binaries = from.get("bin").and_then(toml::Value::as_array).map_or(&[][..], Vec::as_slice);
    for binary in binaries.iter_mut().filter_map(toml::Value::as_table_mut) {
        let namesake = old_binaries
            .iter()
            .filter_map(toml::Value::as_table)
            .find(|old| old.get("name") == binary.get("name"));
        for key in CARGO_BINARY_KEYS {
            copy_toml_key(namesake.unwrap_or(&toml::Table::new()), binary, key);
        }
    }
}

/// A package that leaves its workspace takes its tests out of `cargo test`.
fn restore_workspace_members(from: &toml::Table, to: &mut toml::Table, around: Surroundings) {
    let original = to.clone();
    let Some(workspace) = to.get_mut("workspace").and_then(toml::Value::as_table_mut) else { return };

    let members = cargo_workspace(&original, "members");
    let left_out = around.only_in(&cargo_workspace(from, "members"), &members, "Cargo.toml");
    if !left_out.is_empty() {
        workspace.insert("members".to_owned(), [members, left_out].concat().into());
    }

    let excluded = cargo_workspace(&original, "exclude");
    let newly_excluded = around.only_in(&excluded, &cargo_workspace(from, "exclude"), "Cargo.toml");
    if let Some(list) = workspace.get_mut("exclude").and_then(toml::Value::as_array_mut) {
        list.retain(|member| member.as_str().is_none_or(|member| !newly_excluded.contains(&member)));
    }
}

/// A feature that is no longer a default one takes its tests out of `cargo test`.
fn restore_default_features(from: &toml::Table, to: &mut toml::Table) {
    let defaults = |manifest: &toml::Table| {
        manifest
            .get("features")
            .and_then(|features| features.get("default")?.as_array())
            .cloned()
            .unwrap_or_default()
    };
    let present = defaults(to);
    let Some(features) = to.get_mut("features").and_then(toml::Value::as_table_mut) else { return };
    let mut lost = defaults(from);
    lost.retain(|feature| {
        !present.contains(feature) && feature.as_str().is_some_and(|name| features.contains_key(name))
    });
    if !lost.is_empty() {
        features.insert("default".to_owned(), [present, lost].concat().into());
    }
}

fn cargo_workspace<'m>(manifest: &'m toml::Table, key: &str) -> Vec<&'m str> {
    let list = manifest.get("workspace").and_then(|workspace| workspace.get(key)?.as_array());
    list.into_iter().flatten().filter_map(toml::Value::as_str).collect()
}

/// `key` may lead through tables, as `tool.pytest` does.
fn copy_toml_key(from: &toml::Table, to: &mut toml::Table, key: &str) {
    let Some((outer, inner)) = key.split_once('.') else {
        match from.get(key) {
            Some(value) => to.insert(key.to_owned(), value.clone()),
            None => to.remove(key),
        };
        return;
    };
    let mut table = to.get(outer).and_then(toml::Value::as_table).cloned().unwrap_or_default();
    copy_toml_key(
        from.get(outer).and_then(toml::Value::as_table).unwrap_or(&toml::Table::new()),
        &mut table,
        inner,
    );
    if !table.is_empty() || to.contains_key(outer) {
        to.insert(outer.to_owned(), table.into());
    }
}

fn swap_ini(code: &[u8], tests: &[u8]) -> Option<Vec<u8>> {
    let present = ini_lines(code, true);
    let wanted = ini_lines(tests, true);
    (present != wanted).then(|| [ini_lines(code, false), wanted].concat().join(&b'\n'))
}

/// The lines of the sections that concern tests, or those of the others.
fn ini_lines(content: &[u8], of_tests: bool) -> Vec<&[u8]> {
    let mut is_in_tests = false;
    let mut lines = Vec::new();
    for line in content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content).lines() {
        if line.starts_with(b"[") {
            is_in_tests = INI_SECTIONS.iter().any(|section| line.starts_with(section.as_bytes()));
        }
        if is_in_tests == of_tests && !line.trim().is_empty() {
            lines.push(line);
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn swapped(manifest: Manifest, code: &str, tests: &str) -> Option<String> {
        let around = Surroundings {
            called: &["npm", "run", "ci"],
            is_on_both_sides: &|path| path.starts_with("kept"),
        };
        manifest
            .with_tests_of(code.as_bytes(), tests.as_bytes(), around)
            .map(|text| text.to_str_lossy().into_owned())
    }

    #[test]
    fn a_version_a_dependency_or_another_script_is_no_change_to_the_tests() {
        let package = |version| {
            format!(r#"{{ "version": "{version}", "scripts": {{ "test": "t", "docs": "{version}" }} }}"#)
        };
        assert_eq!(swapped(Manifest::Package, &package(2), &format!("\u{feff}{}", package(1))), None);
        assert_eq!(
            swapped(Manifest::Pyproject, "[tool.pytest]\r\nx = 1 # why\r\n[tool.ruff]", "tool.pytest.x = 1"),
            None
        );
        assert_eq!(
            swapped(
                Manifest::Cargo,
                "[package]\nversion = '2'\n[[bin]]\nname = 'a'",
                "[package]\nversion = '1'"
            ),
            None
        );
        assert_eq!(
            swapped(Manifest::Ini, "[metadata]\nv = 2\n[tool:pytest]\na = 1\n\n", "[tool:pytest]\r\na = 1"),
            None
        );
    }

    #[test]
    fn a_package_that_is_still_there_goes_back_into_its_workspace() {
        let old = "[workspace]\nmembers = ['a', 'gone', 'kept']";
        let cargo = swapped(Manifest::Cargo, "[workspace]\nmembers = ['a']\nexclude = ['kept', 'new']", old);
        assert_eq!(cargo.unwrap(), "[workspace]\nexclude = [\"new\"]\nmembers = [\"a\", \"kept\"]\n");
        assert_eq!(swapped(Manifest::Cargo, "[workspace]\nmembers = ['a', 'kept', 'new']", old), None);
        let package =
            swapped(Manifest::Package, r#"{"workspaces": []}"#, r#"{"workspaces": ["kept/*", "gone"]}"#);
        assert!(package.is_some_and(|text| text.contains("kept/*") && !text.contains("gone")));
    }

    #[test]
    fn a_feature_that_is_still_there_is_a_default_one_again() {
        let cargo = swapped(Manifest::Cargo, "[features]\nx = []", "[features]\ndefault = ['x', 'gone']");
        assert_eq!(cargo.unwrap(), "[features]\ndefault = [\"x\"]\nx = []\n");
    }

    #[test]
    fn only_what_concerns_tests_is_taken_from_the_other_side() {
        let code = r#"{ "version": "2", "jest": {}, "scripts": { "ci": "run-s unit:*", "unit:a": "true", "preci": "x" } }"#;
        let tests = r#"{ "version": "1", "scripts": { "ci": "run-s unit:*", "unit:a": "jest" } }"#;
        let package: Value = serde_json::from_str(&swapped(Manifest::Package, code, tests).unwrap()).unwrap();
        assert_eq!(
            package,
            serde_json::json!({ "version": "2", "scripts": { "ci": "run-s unit:*", "unit:a": "jest" } })
        );

        let cargo = swapped(
            Manifest::Cargo,
            "[package]\nversion = '2'\nautotests = false\n[[bin]]\ntest = false",
            "",
        )
        .unwrap();
        assert!(cargo.contains("version = \"2\"") && !cargo.contains("false"), "{cargo}");
        assert_eq!(
            swapped(Manifest::Ini, "[a]\nv = 2\n[pytest]\nk = 2", "[a]\nv = 1").unwrap(),
            "[a]\nv = 2"
        );
    }
}
