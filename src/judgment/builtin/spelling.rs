//! Known typos, from the dictionary of the `typos` project.

use std::sync::LazyLock;

use super::{Fault, prose};

/// Sorted lines of a typo, a space, and its corrections.
static KNOWN: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    include_str!(concat!(env!("OUT_DIR"), "/typos.txt"))
        .lines()
        .filter_map(|line| line.split_once(' '))
        .collect()
});

pub fn typos(text: &str, accepted: &[String]) -> Vec<Fault> {
    let tokenizer = typos::tokens::Tokenizer::new();
    let is_accepted = |word: &str| accepted.iter().any(|known| known.eq_ignore_ascii_case(word));
    let mut faults = Vec::new();
    for (start, run) in prose(text) {
        for word in
            tokenizer.parse_str(run).filter(|name| !is_accepted(name.token())).flat_map(|name| name.split())
        {
            let found = KNOWN.binary_search_by_key(&word.token().to_lowercase().as_str(), |(typo, _)| typo);
            if let Some(at) = found.ok().filter(|_| !is_accepted(word.token())) {
                faults.push((
                    start + word.offset(),
                    format!("`{}` should be {}, or be listed under `words`", word.token(), KNOWN[at].1),
                ));
            }
        }
    }
    faults
}
