//! Reading a judge's reply. A pass must be right in every item; a fail needs only its own.

use serde::Deserialize;

use super::JudgePrompt;
use super::citation::Quotable;
use crate::model::record::ItemAnswer;
use crate::model::text::{one_line, shorten};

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

/// The answers whose citations are really there. Unless one of them is a fail, that is one for each item of the prompt.
pub fn read(reply: &str, prompt: &JudgePrompt) -> Result<Vec<ItemAnswer>, String> {
    let mut answers = parse(reply)?;
    answers.sort_by_key(|answer| (answer.item, answer.holds));
    let item_count = prompt.items.len();
    let is_complete = answers.iter().map(|answer| answer.item).eq(1..=item_count);
    answers.retain(|answer| (1..=item_count).contains(&answer.item));

    let texts: Vec<Quotable> = prompt.sections().map(|section| Quotable::new(&section.text)).collect();
    // Something that is absent cannot be quoted.
    let is_sound = |answer: &RawAnswer| {
        answer.citation.trim().is_empty() || texts.iter().any(|text| text.has(&answer.citation))
    };
    let (mut sound, invented): (Vec<RawAnswer>, Vec<RawAnswer>) = answers.into_iter().partition(is_sound);
    sound.dedup_by_key(|answer| answer.item);

    if sound.iter().all(|answer| answer.holds) {
        if !is_complete {
            return Err(format!("the reply does not answer each item, from 1 to {item_count}, once"));
        }
        if let Some(RawAnswer { item, citation, .. }) = invented.first() {
            let citation = shorten(&one_line(citation), 120);
            return Err(format!("the citation for item {item} is not in the content: \"{citation}\""));
        }
        let has_content = prompt.judged.iter().any(|section| !section.text.trim().is_empty());
        if has_content && sound.iter().all(|answer| answer.citation.trim().is_empty()) {
            return Err("the reply passes every item, and has no citation at all".to_owned());
        }
    }
    Ok(sound.into_iter().map(RawAnswer::into_answer).collect())
}

/// Whether a reply says of any item that it does not hold, however it is cited.
pub fn claims_a_fail(reply: &str) -> bool {
    parse(reply).is_ok_and(|answers| answers.iter().any(|answer| !answer.holds))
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

impl RawAnswer {
    fn into_answer(self) -> ItemAnswer {
        let Self { item, citation, explanation, holds, remediation } = self;
        let remediation = if !holds && remediation.trim().is_empty() { &explanation } else { &remediation };
        ItemAnswer {
            item,
            holds,
            citation: shorten(&one_line(&citation), 500),
            explanation: shorten(explanation.trim(), 2000),
            remediation: shorten(remediation.trim(), 2000),
        }
    }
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
    fn a_fail_needs_no_quote_but_a_pass_does_and_neither_may_invent_one() {
        for (citation, holds, counts) in [("", false, true), ("", true, false), ("other", false, false)] {
            assert_eq!(answer("words", citation, holds, "").is_ok(), counts, "{citation:?} {holds}");
        }
    }

    #[test]
    fn only_a_fail_without_a_remedy_shows_its_explanation_instead() {
        for (holds, remediation, shown) in [(false, "", "Why"), (false, "Fix", "Fix"), (true, "", "")] {
            assert_eq!(answer("words", "words", holds, remediation).unwrap().remediation, shown);
        }
    }
}
