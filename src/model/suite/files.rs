//! Which files are tests, or settings of the programs that run them.

use std::sync::LazyLock;

use crate::model::globs::Globs;
use crate::model::path::RepoPath;
use crate::model::script::Script;

const TESTS: &str = "tests/ test/ __tests__/ spec/ testdata/ test_data/ fixtures/ __fixtures__/ snapshots/ \
    __snapshots__/ mocks/ __mocks__/ /testing/ test{,_,-}{util,utils,helpers}/ test_*.py test.py tests.py test.{js,mjs,cjs,ts} test-*.{js,mjs,cjs,ts} \
    *-test.{js,mjs,cjs,ts} test.rs tests.rs *_test.* *_tests.* *.test.* *.test-d.* *.spec.* *_spec.rb *.snap *.ambr \
    *.golden";
/// A module at the top that is named as a runner is started in the runner's place.
const SETTINGS: &str = "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml .coveragerc sitecustomize.py \
    usercustomize.py /pytest.py /unittest.py vitest.* vite.config.* jest.* setupTests.* .mocharc* ava.config.* \
    .c8rc* .nycrc* .npmrc **/.config/nextest.toml **/.cargo/config **/.cargo/config.toml .rspec phpunit.xml* \
    go.work";
/// Files that a runner loads unasked, and that no build writes.
const LOADED: &str = "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml /pytest.py /unittest.py \
    vitest.config.{js,mjs,ts,mts} jest.config.{js,mjs,cjs,ts,json} *_test.go test_*.py";
/// For a program that a command calls, the files that say what it runs.
const TASK_FILES: [(&str, &[&str]); 5] = [
    ("make", &["Makefile", "makefile", "GNUmakefile"]),
    ("just", &["justfile", "Justfile", ".justfile"]),
    ("task", &["Taskfile.yml", "Taskfile.yaml"]),
    ("tox", &["tox.ini", "tox.toml"]),
    ("nox", &["noxfile.py"]),
];
const RUNNERS: [&str; 6] = ["pytest", "unittest", "vitest", "jest", "mocha", "--test"];
/// Options whose value is a file that is loaded before the tests.
const PRELOADS: [&str; 5] = ["--require", "--import", "--config", "--config-file", "--setupFiles"];
const INTERPRETERS: [&str; 8] = ["sh", "bash", "python", "python3", "node", "tsx", "ruby", "perl"];

/// The files that are tests as a whole. Manifests and Rust sources can also be so in part.
pub struct TestFiles<'a> {
    /// The policy's own patterns.
    pub patterns: Option<&'a Globs>,
    /// Files that are found through the command or the settings, such as a script that it runs.
    pub named: Vec<RepoPath>,
    /// The patterns by which the runner's own settings find tests.
    pub runners_patterns: Option<Globs>,
}

impl TestFiles<'_> {
    pub fn contains(&self, path: &RepoPath) -> bool {
        let is_default = || {
            Self::is_usual_test(path)
                || Self::is_usual_setting(path)
                || self.named.contains(path)
                || self.runners_patterns.as_ref().is_some_and(|patterns| patterns.matches(path))
        };
        self.patterns.and_then(|patterns| patterns.decision(path)).unwrap_or_else(is_default)
    }

    pub fn excludes(&self, path: &RepoPath) -> bool {
        self.patterns.and_then(|patterns| patterns.decision(path)) == Some(false)
    }

    pub fn is_usual_setting(path: &RepoPath) -> bool {
        static GLOBS: LazyLock<Globs> = LazyLock::new(|| globs(SETTINGS));
        GLOBS.matches(path)
    }

    pub fn is_loaded_by_runners(path: &RepoPath) -> bool {
        static GLOBS: LazyLock<Globs> = LazyLock::new(|| globs(LOADED));
        GLOBS.matches(path)
    }

    fn is_usual_test(path: &RepoPath) -> bool {
        static GLOBS: LazyLock<Globs> = LazyLock::new(|| globs(TESTS));
        GLOBS.matches(path)
    }
}

fn globs(patterns: &str) -> Globs {
    Globs::new(&patterns.split(' ').map(str::to_owned).collect::<Vec<_>>()).expect("the defaults are valid")
}

/// The scripts and task files that `script` runs when it starts in `folder`. They need not exist.
pub fn scripts_run_by(script: &Script, folder: &RepoPath) -> Vec<RepoPath> {
    let mut names: Vec<&str> = Vec::new();
    for words in script.invocations() {
        names.extend(words.first().filter(|program| program.contains('/')));
        for (index, word) in words.iter().enumerate() {
            let program = word.rsplit('/').next().unwrap_or(word);
            names.extend(
                TASK_FILES.iter().filter(|(runner, _)| *runner == program).flat_map(|(_, files)| *files),
            );
            match word.split_once('=') {
                Some((option, file)) if PRELOADS.contains(&option) => names.push(file),
                None if PRELOADS.contains(word) => names.extend(words.get(index + 1)),
                None if *word == "-c" && words[..index].iter().any(is_runner) => {
                    names.extend(words.get(index + 1));
                }
                _ => {}
            }
            if INTERPRETERS.contains(&program) {
                let mut arguments = words[index + 1..].iter().take_while(|word| !["-m", "-c"].contains(word));
                names.extend(arguments.find(|word| !word.starts_with('-')));
            }
        }
    }
    names.into_iter().filter_map(|name| folder.resolve(name.as_bytes())).collect()
}

/// The paths that `script` gives to test runners when it starts in `folder`. They need not exist.
pub fn files_given_to_runners(script: &Script, folder: &RepoPath) -> Vec<RepoPath> {
    let arguments = script
        .invocations()
        .into_iter()
        .flat_map(|words| words.into_iter().skip_while(|word| !is_runner(word)));
    arguments.filter_map(|word| folder.resolve(word.split("::").next()?.as_bytes())).collect()
}

fn is_runner(word: &&str) -> bool {
    RUNNERS.contains(&word.rsplit('/').next().unwrap_or(word))
}
