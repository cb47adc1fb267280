//! One clone of the project with one tool, and what each step of the day is there.

use std::time::{Duration, Instant};

use super::Step;
use super::project::{Extras, Project};
use crate::measure::fresh;
use crate::world::Repo;

const CONFIGURATIONS: &str = ".anchors.yml .pre-commit-config.yaml lefthook.yml";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Anchors,
    /// Each check of a commit says which files it reads.
    AnchorsWithInputs,
    /// With `tests: true`, which the peers have nothing like.
    AnchorsWithOldTests,
    Prek,
    Lefthook,
}

pub struct Developer<'a> {
    project: &'a Project,
    tool: Tool,
    repo: Repo,
    /// How many of the project's changes have been made.
    changes: usize,
}

impl<'a> Developer<'a> {
    pub fn new(project: &'a Project, tool: Tool) -> Self {
        let developer = Self { project, tool, repo: Repo::empty(), changes: 0 };
        developer.sh(&format!(
            "git fetch -q '{}' HEAD && git reset -q --hard {}",
            project.folder.display(),
            project.commits[0]
        ));
        developer.sh(&project.install);
        let (file, settings, install) = match tool {
            Tool::Anchors | Tool::AnchorsWithInputs | Tool::AnchorsWithOldTests => {
                let extras = Extras {
                    inputs: tool == Tool::AnchorsWithInputs,
                    old_tests: tool == Tool::AnchorsWithOldTests,
                };
                (".anchors.yml", project.anchors(extras), "git anchors init --hooks-only")
            }
            Tool::Prek => {
                (".pre-commit-config.yaml", project.prek(), "prek install -t pre-commit -t pre-push")
            }
            Tool::Lefthook => ("lefthook.yml", project.lefthook(), "lefthook install"),
        };
        developer.repo.write(file, &settings.to_string());
        developer.repo.publish();
        developer.sh(install);
        developer
    }

    /// Returns the seconds that the developer waited.
    pub fn take(&mut self, step: Step) -> f64 {
        let Project { source, comment, tests, commits, .. } = self.project;
        let small_edit = format!("echo '{comment} {}' >>{source}", self.changes);
        let (before, waited_for) = match step {
            Step::Edit => {
                self.changes += 1;
                let [old, new] = [&commits[self.changes - 1], &commits[self.changes]];
                let others = CONFIGURATIONS.replace(' ', " :!");
                (
                    format!(
                        "git diff --binary {old} {new} -- :!{others} | git apply --index && git reset -q -N"
                    ),
                    String::new(),
                )
            }
            Step::SmallEdit => (small_edit, String::new()),
            Step::StrayFile => ("echo notes >stray-notes.txt".to_owned(), String::new()),
            Step::Tidy => ("rm -f stray-notes.txt && git checkout -q .".to_owned(), String::new()),
            Step::Rebase => (ANOTHERS_PUSH.to_owned(), String::new()),
            Step::Check => (String::new(), self.check_command().to_owned()),
            Step::Commit => ("git add -u".to_owned(), "git commit -m change".to_owned()),
            Step::PartialCommit => (format!("git add -u && {small_edit}"), "git commit -m change".to_owned()),
            Step::Reword => (String::new(), "git commit --amend -m reworded".to_owned()),
            Step::Amend => ("git add -u".to_owned(), "git commit --amend --no-edit".to_owned()),
            Step::Push => (String::new(), "git push".to_owned()),
            Step::Proof if matches!(self.tool, Tool::Prek | Tool::Lefthook) => (String::new(), tests.clone()),
            Step::Proof => {
                let name = fresh().trim().replace(' ', "-");
                let tests = shlex::try_quote(tests).unwrap();
                (
                    String::new(),
                    format!(
                        "git anchors anchor {name} --goal work --run {tests} && git anchors prove {name} --close"
                    ),
                )
            }
        };
        self.sh(&before);
        // Nobody saves a file and commits in the same tick of the clock.
        std::thread::sleep(Duration::from_millis(20));
        let start = Instant::now();
        self.sh(&waited_for);
        start.elapsed().as_secs_f64()
    }

    /// The commit's checks on the edited files, and the tests.
    fn check_command(&self) -> &'static str {
        match self.tool {
            Tool::Anchors | Tool::AnchorsWithInputs | Tool::AnchorsWithOldTests => "git anchors check",
            Tool::Prek => {
                "prek run --files $(git diff --name-only --diff-filter=d origin/main) && prek run --all-files --hook-stage pre-push"
            }
            Tool::Lefthook => {
                "lefthook run check $(git diff --name-only --diff-filter=d origin/main | sed 's/^/--file=/')"
            }
        }
    }

    pub fn pushed_sources(&self) -> String {
        self.repo
            .sh(&format!("git ls-tree origin/main | grep -vF -e {}", CONFIGURATIONS.replace(' ', " -e ")))
    }

    /// With the caller's variables, by which its toolchains and their caches are found.
    fn sh(&self, script: &str) {
        let mut shell = self.repo.command(&["sh", "-c", script]);
        let is_own = |name: &str| {
            name == "PATH"
                || name == "OUT_DIR"
                || name.starts_with("GIT_")
                || (name.starts_with("CARGO_") && name != "CARGO_HOME")
        };
        shell.envs(std::env::vars().filter(|(name, _)| !is_own(name)));
        shell
            .env("GIT_CONFIG_GLOBAL", self.repo.outside("home/.gitconfig"))
            .env("XDG_CACHE_HOME", self.repo.outside("cache"));
        let output = shell.output().unwrap();
        assert!(
            output.status.success(),
            "{script}\n{}",
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
        );
    }
}

const ANOTHERS_PUSH: &str = "git clone -q ../origin.git ../other && echo news >../other/NEWS.txt && git -C ../other add -A \
    && git -C ../other commit -qm news && git -C ../other push -q && git pull -q --rebase";
