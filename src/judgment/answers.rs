//! Reading a judge's reply. Whatever is not exactly right is an error, never a pass.

use serde::Deserialize;

use super::Brief;
use crate::model::record::ItemAnswer;
use crate::model::text::{one_line, shorten};

/// A shorter quote could be found in any text by chance.
const SHORTEST_CITATION: usize = 3;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reply {
    answers: Vec<Given>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Given {
    item: usize,
    citation: String,
    #[serde(default)]
    explanation: String,
    holds: bool,
    remediation: String,
}

/// One answer for each item of the brief, each with a citation that is really there.
pub fn read(reply: &str, brief: &Brief) -> Result<Vec<ItemAnswer>, String> {
    let Reply { mut answers } = serde_json::from_str(reply).map_err(|error| {
        format!("the reply does not follow the schema: {}", shorten(&error.to_string(), 200))
    })?;
    answers.sort_by_key(|answer| answer.item);
    if !answers.iter().map(|answer| answer.item).eq(1..=brief.items.len()) {
        return Err(format!("the reply does not answer each of the {} items once", brief.items.len()));
    }
    let sections = || brief.judged.iter().chain(&brief.reference);
    // A quote from a diff may leave out the signs at the start of its lines.
    let unsigned = |text: &str| {
        text.lines().map(|line| line.strip_prefix(['+', '-']).unwrap_or(line)).collect::<Vec<_>>().join(" ")
    };
    let texts: Vec<String> = sections()
        .flat_map(|section| [one_line(&section.text), one_line(&unsigned(&section.text))])
        .collect();
    let shortest = brief
        .judged
        .iter()
        .map(|section| one_line(&section.text).len())
        .sum::<usize>()
        .min(SHORTEST_CITATION);
    let check = |Given { item, citation, explanation, holds, remediation }: Given| {
        let quote = one_line(&citation);
        if quote.len() < shortest || !texts.iter().any(|text| text.contains(&quote)) {
            return Err(format!(
                "the citation for item {item} is not in the content: \"{}\"",
                shorten(&quote, 120)
            ));
        }
        let remediation = if remediation.trim().is_empty() && !holds { explanation } else { remediation };
        Ok(ItemAnswer {
            item,
            holds,
            citation: shorten(&quote, 500),
            remediation: shorten(remediation.trim(), 2000),
        })
    };
    answers.into_iter().map(check).collect()
}
