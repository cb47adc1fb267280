//! Reading a judge's reply. Whatever is not exactly right is an error, never a pass.

use serde::Deserialize;

use super::JudgePrompt;
use crate::model::record::ItemAnswer;
use crate::model::text::{one_line, shorten};

/// A shorter quote could be found in any text by chance.
const MIN_CITATION_BYTES: usize = 3;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reply {
    answers: Vec<RawAnswer>,
}

/// An answer as the model wrote it, before its citation is checked.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawAnswer {
    item: usize,
    citation: String,
    #[serde(default)]
    explanation: String,
    holds: bool,
    remediation: String,
}

/// What a citation may quote.
struct CitableText {
    /// Each section of the prompt on one line, with and without diff signs.
    texts: Vec<String>,
    min_citation_bytes: usize,
}

impl CitableText {
    fn new(prompt: &JudgePrompt) -> Self {
        let mut texts = Vec::new();
        for section in prompt.sections() {
            texts.push(one_line(&section.text));
            texts.push(one_line(&strip_diff_signs(&section.text)));
        }

        // Content that is shorter than the minimum must still be citable.
        let judged_bytes: usize = prompt.judged.iter().map(|section| one_line(&section.text).len()).sum();
        Self { texts, min_citation_bytes: judged_bytes.min(MIN_CITATION_BYTES) }
    }

    fn contains(&self, citation: &str) -> bool {
        citation.len() >= self.min_citation_bytes && self.texts.iter().any(|text| text.contains(citation))
    }
}

/// One answer for each item of the prompt, each with a citation that is really there.
pub fn read(reply: &str, prompt: &JudgePrompt) -> Result<Vec<ItemAnswer>, String> {
    let mut answers = parse(reply)?;
    answers.sort_by_key(|answer| answer.item);

    let item_count = prompt.items.len();
    if !answers.iter().map(|answer| answer.item).eq(1..=item_count) {
        return Err(format!("the reply does not answer each item, from 1 to {item_count}, once"));
    }

    let citable = CitableText::new(prompt);
    answers.into_iter().map(|answer| check_answer(answer, &citable)).collect()
}

fn parse(reply: &str) -> Result<Vec<RawAnswer>, String> {
    match serde_json::from_str::<Reply>(reply) {
        Ok(parsed) => Ok(parsed.answers),
        Err(error) => {
            let problem =
                if error.is_data() { "does not follow the schema that was sent" } else { "is not JSON" };
            Err(format!("the reply {problem}: {}", shorten(&one_line(reply), 200)))
        }
    }
}

fn check_answer(answer: RawAnswer, citable: &CitableText) -> Result<ItemAnswer, String> {
    let RawAnswer { item, citation, explanation, holds, remediation } = answer;
    let citation = one_line(&citation);
    if !citable.contains(&citation) {
        let citation = shorten(&citation, 120);
        return Err(format!("the citation for item {item} is not in the content: \"{citation}\""));
    }

    let remediation = if !holds && remediation.trim().is_empty() { explanation } else { remediation };
    Ok(ItemAnswer {
        item,
        holds,
        citation: shorten(&citation, 500),
        remediation: shorten(remediation.trim(), 2000),
    })
}

/// A quote from a diff may leave out the signs at the start of its lines.
fn strip_diff_signs(text: &str) -> String {
    let lines: Vec<&str> = text.lines().map(|line| line.strip_prefix(['+', '-']).unwrap_or(line)).collect();
    lines.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judgment::Section;

    fn answer(content: &str, citation: &str, holds: bool, remediation: &str) -> Result<ItemAnswer, String> {
        let judged = vec![Section::new("diff", content)];
        let prompt = JudgePrompt {
            items: vec!["It is clear".to_owned()],
            guidance: String::new(),
            judged,
            reference: Vec::new(),
        };
        let raw_answer = serde_json::json!({
            "item": 1,
            "citation": citation,
            "explanation": "Why",
            "holds": holds,
            "remediation": remediation,
        });
        let reply = serde_json::json!({ "answers": [raw_answer] }).to_string();
        Ok(read(&reply, &prompt)?.remove(0))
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
