//! What git tells the hooks of a push.

use super::id::Oid;
use super::refusal::{Kind, Refusal};

/// One ref of a push. A missing `old` creates it, and a missing `new` deletes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PushedRef {
    pub name: String,
    pub old: Option<Oid>,
    pub new: Option<Oid>,
    /// What is pushed, as this clone names it. A server does not know.
    pub source: Option<String>,
}

impl PushedRef {
    /// Lines of `LOCAL-REF NEW REMOTE-REF OLD`. The first is as the user typed it, and may hold spaces.
    pub fn from_pre_push(input: &[u8]) -> Result<Vec<Self>, Refusal> {
        parse(input, |line| {
            let mut words = line.rsplitn(4, ' ');
            let old = words.next()?;
            let name = words.next()?;
            let new = words.next()?;
            Some(Self { source: Some(words.next()?.to_owned()), ..Self::new(name, old, new)? })
        })
    }

    /// Lines of `OLD NEW REF`.
    pub fn from_pre_receive(input: &[u8]) -> Result<Vec<Self>, Refusal> {
        parse(input, |line| {
            let mut words = line.splitn(3, ' ');
            let old = words.next()?;
            let new = words.next()?;
            let name = words.next()?;
            Self::new(name, old, new)
        })
    }

    fn new(name: &str, old: &str, new: &str) -> Option<Self> {
        let old: Oid = old.parse().ok()?;
        let new: Oid = new.parse().ok()?;
        let unless_zero = |id: Oid| (!id.is_zero()).then_some(id);
        Some(Self { name: name.to_owned(), old: unless_zero(old), new: unless_zero(new), source: None })
    }

    /// Whether the ref names source code, as notes and the ledger do not.
    pub fn holds_code(&self) -> bool {
        !["refs/notes/", "refs/anchors/", "refs/anchors-"].iter().any(|prefix| self.name.starts_with(prefix))
    }
}

fn parse(input: &[u8], parse_line: impl Fn(&str) -> Option<PushedRef>) -> Result<Vec<PushedRef>, Refusal> {
    let mut refs = Vec::new();
    for line in String::from_utf8_lossy(input).lines() {
        if line.trim().is_empty() {
            continue;
        }
        let Some(pushed) = parse_line(line) else {
            let shown = super::text::shorten(line, 200);
            return Err(Kind::Usage
                .because(format!("this is not a line that git sends to the hook: {shown}"))
                .suggest("pass git's stdin on unchanged"));
        };
        refs.push(pushed);
    }
    Ok(refs)
}

/// Whether this command line is a `git push` that only pretends. `None` if it is no push.
pub fn is_dry_run(words: &[String]) -> Option<bool> {
    let program = words.first()?.rsplit('/').next()?;
    let push_index = match program {
        "git-push" => 0,
        "git" => words.iter().position(|word| word == "push")?,
        _ => return None,
    };
    Some(words[push_index + 1..].iter().any(|word| is_dry_run_flag(word)))
}

fn is_dry_run_flag(word: &str) -> bool {
    // Git accepts any unambiguous prefix of a long option.
    if let Some(long) = word.strip_prefix("--") {
        return long.len() >= 2 && "dry-run".starts_with(long);
    }
    // Short flags can be joined, and whatever follows `o` is its value.
    word.starts_with('-') && word.chars().take_while(|flag| *flag != 'o').any(|flag| flag == 'n')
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
