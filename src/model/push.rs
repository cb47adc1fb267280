//! What git tells the hooks of a push.

use super::id::Oid;
use super::refusal::{Kind, Refusal};

/// One ref of a push. A missing `old` creates it, and a missing `new` deletes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PushedRef {
    pub name: String,
    pub old: Option<Oid>,
    pub new: Option<Oid>,
}

impl PushedRef {
    /// Lines of `LOCAL-REF NEW REMOTE-REF OLD`. The first is as the user typed it, and may hold spaces.
    pub fn from_pre_push(input: &[u8]) -> Result<Vec<Self>, Refusal> {
        parse(input, |line| {
            let mut words = line.rsplitn(4, ' ');
            let (old, name, new, _) = (words.next()?, words.next()?, words.next()?, words.next()?);
            Self::new(name, old, new)
        })
    }

    /// Lines of `OLD NEW REF`.
    pub fn from_pre_receive(input: &[u8]) -> Result<Vec<Self>, Refusal> {
        parse(input, |line| {
            let mut words = line.splitn(3, ' ');
            let (old, new, name) = (words.next()?, words.next()?, words.next()?);
            Self::new(name, old, new)
        })
    }

    fn new(name: &str, old: &str, new: &str) -> Option<Self> {
        let id = |text: &str| text.parse::<Oid>().ok().map(|id| (!id.is_zero()).then_some(id));
        Some(Self { name: name.to_owned(), old: id(old)?, new: id(new)? })
    }

    /// Whether the ref names source code, as notes and the ledger do not.
    pub fn holds_code(&self) -> bool {
        !["refs/notes/", "refs/anchors/", "refs/anchors-"].iter().any(|prefix| self.name.starts_with(prefix))
    }
}

fn parse(input: &[u8], line: impl Fn(&str) -> Option<PushedRef>) -> Result<Vec<PushedRef>, Refusal> {
    let refuse = |text: &str| {
        let shown = super::text::shorten(text, 200);
        Kind::Usage
            .because(format!("this is not a line that git sends to the hook: {shown}"))
            .suggest("pass git's stdin on unchanged")
    };
    let input = String::from_utf8_lossy(input);
    input
        .lines()
        .filter(|text| !text.trim().is_empty())
        .map(|text| line(text).ok_or_else(|| refuse(text)))
        .collect()
}

/// Whether this command line is a `git push` that only pretends. `None` if it is no push.
pub fn is_dry_run(words: &[String]) -> Option<bool> {
    let program = words.first()?.rsplit('/').next()?;
    let after = if program == "git-push" {
        0
    } else {
        words.iter().position(|word| word == "push").filter(|_| program == "git")?
    };
    let says_so = |word: &String| match word.strip_prefix("--") {
        Some(long) => long.len() >= 2 && "dry-run".starts_with(long),
        None => word.starts_with('-') && word.chars().take_while(|flag| *flag != 'o').any(|flag| flag == 'n'),
    };
    Some(words[after + 1..].iter().any(says_so))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dry_run_is_seen_however_it_is_spelt() {
        for (line, expected) in [
            ("git push -n", Some(true)),
            ("/usr/bin/git -C a push origin -un main", Some(true)),
            ("git push --dry", Some(true)),
            ("git push --no-thin -onotify origin main", Some(false)),
            ("sh -n push", None),
        ] {
            assert_eq!(
                is_dry_run(&line.split(' ').map(String::from).collect::<Vec<_>>()),
                expected,
                "{line}"
            );
        }
    }
}
