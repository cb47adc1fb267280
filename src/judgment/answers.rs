//! Reading a judge's reply. Whatever is not exactly right is an error, never a pass.

use serde::Deserialize;

use super::JudgePrompt;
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
pub fn read(reply: &str, brief: &JudgePrompt) -> Result<Vec<ItemAnswer>, String> {
    let Reply { mut answers } = serde_json::from_str(reply).map_err(|error| {
        let problem =
            if error.is_data() { "does not follow the schema that was sent" } else { "is not JSON" };
        format!("the reply {problem}: {}", shorten(&one_line(reply), 200))
    })?;
    answers.sort_by_key(|answer| answer.item);
    if !answers.iter().map(|answer| answer.item).eq(1..=brief.items.len()) {
        return Err(format!("the reply does not answer each item, from 1 to {}, once", brief.items.len()));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judgment::Section;

    fn answer(content: &str, citation: &str, holds: bool, remediation: &str) -> Result<ItemAnswer, String> {
        let judged = vec![Section::new("diff", content)];
        let brief = JudgePrompt {
            items: vec!["It is clear".to_owned()],
            guidance: String::new(),
            judged,
            reference: Vec::new(),
        };
        let given = serde_json::json!({
            "item": 1,
            "citation": citation,
            "explanation": "Why",
            "holds": holds,
            "remediation": remediation,
        });
        read(&serde_json::json!({ "answers": [given] }).to_string(), &brief)
            .map(|mut answers| answers.remove(0))
    }

    #[test]
    fn a_citation_must_be_there_and_be_too_long_for_chance() {
        for (content, citation, counts) in [
            ("+one\n+  two", "one two", true),
            ("+one\n+  two", "+one\n+ two", true),
            ("+one\n+  two", "one", true),
            ("+one\n+  two", "on", false),
            ("+one\n+  two", "two one", false),
            ("x", "x", true),
            ("x", "", false),
        ] {
            assert_eq!(answer(content, citation, true, "").is_ok(), counts, "{citation:?} in {content:?}");
        }
    }

    #[test]
    fn only_a_fail_without_a_remedy_shows_its_explanation_instead() {
        for (holds, remediation, shown) in [(false, "", "Why"), (false, "Fix", "Fix"), (true, "", "")] {
            assert_eq!(answer("words", "words", holds, remediation).unwrap().remediation, shown);
        }
    }
}
