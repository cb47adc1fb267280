//! Known typos, from the dictionary of the `typos` project.

use std::sync::LazyLock;

use super::fault::Fault;
use super::prose::prose;

/// Each typo with its corrections, sorted by typo. The build script writes them one to a line.
static DICTIONARY: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    include_str!(concat!(env!("OUT_DIR"), "/typos.txt"))
        .lines()
        .filter_map(|line| line.split_once(' '))
        .collect()
});

pub fn typos(text: &str, accepted: &[String]) -> Vec<Fault> {
    let tokenizer = typos::tokens::Tokenizer::new();
    let is_accepted = |word: &str| accepted.iter().any(|known| known.eq_ignore_ascii_case(word));

    let mut faults = Vec::new();
    for span in prose(text) {
        // `words` may list a whole identifier, such as `fooBar`, or one word of it.
        let identifiers =
            tokenizer.parse_str(span.text).filter(|identifier| !is_accepted(identifier.token()));
        for word in identifiers.flat_map(|identifier| identifier.split()) {
            if let Some(corrections) = corrections_for(word.token())
                && !is_accepted(word.token())
            {
                let message =
                    format!("`{}` should be {corrections}, or be listed under `words`", word.token());
                faults.push(Fault::new(span.offset + word.offset(), message));
            }
        }
    }
    faults
}

fn corrections_for(word: &str) -> Option<&'static str> {
    let word = word.to_lowercase();
    let index = DICTIONARY.binary_search_by_key(&word.as_str(), |(typo, _)| typo).ok()?;
    let (_, corrections) = DICTIONARY[index];
    Some(corrections)
}
