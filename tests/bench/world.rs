//! Scratch repositories of a given size.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock};

/// The folder of a copy of our binary, as `cargo install` makes one. The linker's own file starts more slowly.
static INSTALLED: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("installed");
    std::fs::create_dir_all(&folder).unwrap();
    let _ = std::fs::remove_file(folder.join("git-anchors"));
    std::fs::copy(env!("CARGO_BIN_EXE_git-anchors"), folder.join("git-anchors")).unwrap();
    folder
});

pub fn search_path() -> String {
    format!("{}:{}", INSTALLED.display(), std::env::var("PATH").unwrap())
}

#[derive(Clone)]
pub struct Repo {
    world: Arc<tempfile::TempDir>,
    pub dir: PathBuf,
}

/// Twenty files to a folder, and thirty folders to a parent.
pub fn file(number: usize) -> String {
    format!("src/p{}/m{}/file{number}.txt", number / 600, number / 20 % 30)
}

impl Repo {
    pub fn empty() -> Self {
        let world = Arc::new(tempfile::tempdir().unwrap());
        let repo = Self { dir: world.path().join("repo"), world };
        let settings = "[user]\nname = Bench\nemail = bench@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";
        repo.write("../home/.gitconfig", settings);
        std::fs::create_dir_all(repo.outside("ran")).unwrap();
        std::fs::create_dir_all(&repo.dir).unwrap();
        repo.sh("git init -q");
        repo
    }

    /// Committed and packed.
    pub fn with_files(files: usize) -> Self {
        let repo = Self::empty();
        (0..files)
            .for_each(|number| repo.write(&file(number), &format!("line of file {number}\n").repeat(30)));
        repo.commit_all();
        repo
    }

    pub fn commit_all(&self) {
        self.sh("git -c core.bigFileThreshold=1 add -Af && git commit -qnm files --allow-empty && git gc -q");
    }

    /// Commits `policy`, pushes to a new `origin`, and installs our hooks.
    pub fn adopt(self, policy: &str) -> Self {
        self.write(".anchors.yml", policy);
        self.publish();
        self.sh("git anchors init");
        self
    }

    pub fn publish(&self) {
        self.sh(
            "git add -A && git commit -qnm settings --allow-empty && git clone -q --bare . ../origin.git",
        );
        self.sh("git remote add origin ../origin.git && git fetch -q && git branch -qu origin/main && git remote set-head origin main");
    }

    pub fn at(&self, path: &str) -> Self {
        Self { dir: self.outside(path), ..self.clone() }
    }

    pub fn outside(&self, path: &str) -> PathBuf {
        self.world.path().join(path)
    }

    pub fn write(&self, path: &str, content: &str) {
        let file = self.dir.join(path);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, content).unwrap();
    }

    /// A command with no shell around it.
    pub fn command(&self, words: &[&str]) -> Command {
        let path = search_path();
        // Looking a program up here keeps that out of its time.
        let program =
            std::env::split_paths(&path).map(|folder| folder.join(words[0])).find(|file| file.is_file());
        let mut command = Command::new(program.unwrap_or_else(|| panic!("{} is not on PATH", words[0])));
        command
            .args(&words[1..])
            .current_dir(&self.dir)
            .env_clear()
            .env("PATH", path)
            .env("HOME", self.outside("home"));
        command.env("GIT_CONFIG_NOSYSTEM", "1").stdin(Stdio::null());
        command
    }

    /// The exit, and all that was printed.
    pub fn attempt(&self, script: &str) -> (i32, String) {
        let output = self.command(&["sh", "-c", script]).output().unwrap();
        (
            output.status.code().unwrap_or(-1),
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
        )
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let (code, said) = self.attempt(script);
        assert_eq!(code, 0, "{script}\n{said}");
        said
    }
}

/// The same numbers every time.
pub fn random() -> impl FnMut(usize) -> usize {
    use proptest::prelude::Rng;
    let mut source =
        proptest::test_runner::TestRng::deterministic_rng(proptest::test_runner::RngAlgorithm::ChaCha);
    move |below| source.next_u32() as usize % below.max(1)
}
