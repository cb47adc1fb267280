//! The files that a runner's settings, or its command line, make a part of the tests.

/// Keys whose values are files that are loaded before the tests.
const SETUP_KEYS: [&str; 2] = ["setupFiles", "globalSetup"];

/// Paths from the runner's folder, which need not exist.
pub fn files_loaded_by(settings: &str) -> Vec<String> {
    let mut files: Vec<String> = Vec::new();
    for key in SETUP_KEYS {
        files.extend(values_of(key, settings).map(|name| name.replace("<rootDir>", ".")));
    }
    let words: Vec<&str> = words(settings).collect();
    let given_plugins = words.windows(2).filter(|pair| pair[0] == "-p").map(|pair| pair[1]);
    for module in values_of("pytest_plugins", settings).chain(given_plugins) {
        files.push(format!("{}.py", module.replace('.', "/")));
    }
    files
}

/// The patterns by which pytest is told to find tests. `*.py` tells tests from nothing, and is left out.
pub fn test_patterns_in(settings: &str) -> impl Iterator<Item = &str> {
    values_of("python_files", settings).filter(|pattern| pattern.rsplit('/').next() != Some("*.py"))
}

/// The words in a list after `key`, or else on its line and, where that is empty, on the indented lines below.
fn values_of<'t>(key: &'t str, settings: &'t str) -> impl Iterator<Item = &'t str> {
    settings.split(key).skip(1).flat_map(|after| {
        let line = after.lines().next().unwrap_or_default();
        let length = if let Some(opener) = line.find(['[', '(']) {
            let closer = if line[opener..].starts_with('[') { ']' } else { ')' };
            after.find(closer).unwrap_or(line.len())
        } else if line.trim() == "=" {
            let lines = after.split_inclusive('\n').enumerate();
            let own = lines.take_while(|(index, line)| *index == 0 || line.starts_with([' ', '\t']));
            own.map(|(_, line)| line.len()).sum()
        } else {
            line.len()
        };
        words(&after[..length])
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "\"'`,=:[]()".contains(c)).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_found_in_each_form_that_settings_take() {
        for settings in [
            "[pytest]\r\npython_files = check_*.py *.py\r\nother = x.py",
            "[pytest]\npython_files =\n    check_*.py\nother = x.py",
            "python_files = [\n  \"check_*.py\",\n]\nother = ['x.py']",
        ] {
            assert_eq!(test_patterns_in(settings).collect::<Vec<_>>(), ["check_*.py"], "{settings}");
        }
        let files = files_loaded_by(
            "addopts = '-p a.b'\npytest_plugins = ('c',)\n{ setupFiles: ['<rootDir>/d.js'], e: 'f' }",
        );
        assert_eq!(files, ["./d.js", "c.py", "a/b.py"]);
        assert!(files_loaded_by("setupFiles: [\n at('a.js'),\n at('b.js'),\n]").contains(&"b.js".to_owned()));
    }
}
