//! Recognising secrets in text, and hiding them.

use std::cmp::Reverse;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const NAME: &str = "secret|token|passw(?:or)?d|passphrase|credential|(?:api|access|private)[_-]?key";

/// What is a secret wherever it stands. The named groups hold what comes before one, and are kept.
const CERTAIN_SHAPES: [&str; 6] = [
    r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY(?: BLOCK)?-----|\z)",
    r"(?-u:\b)(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|xox[abprs]-|npm_|hf_|pypi-|AIza)[0-9A-Za-z_-]{16,}",
    r"(?:AKIA|ASIA)[0-9A-Z]{16}",
    r"eyJ[0-9A-Za-z_-]{8,}\.[0-9A-Za-z_-]{8,}\.[0-9A-Za-z_-]*",
    r"(?<url>://[^/ \n:@]*:)(?:[^/ \n@$<{%]|%[0-9A-F])[^/ \n@]*(?<at>@)",
    r"(?<header>(?i-u:bearer|basic) )[0-9A-Za-z._~+/=-]{16,}",
];

/// A shorter run of letters and digits may well be a word or a short hash.
const MIN_TOKEN_LENGTH: usize = 20;

/// Whether a variable's value looks like a secret, by itself or by the variable's name.
pub fn is_value_of(name: &str, value: &str) -> bool {
    let is_setting = value.parse::<f64>().is_ok() || value.starts_with(['/', '.']) || value.contains("://");
    has_known_form(value) || (is_secret_variable(name) && value.len() >= 6 && !is_setting)
}

/// Whether the name of an environment variable suggests that it holds a secret.
fn is_secret_variable(name: &str) -> bool {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| regex(&format!("(?i-u){NAME}|_key$|_pass$|_pwd$|auth(?:_|$|oriz)")));
    PATTERN.is_match(name)
}

/// Hides all that may be a secret, and the value of each variable whose name suggests one.
pub fn mask(text: &str, environment: impl IntoIterator<Item = (String, String)>) -> String {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        let assigned =
            format!(r#"(?<name>(?i-u:{NAME})[0-9A-Za-z_]*["']? *[=:] *["']?)[^: \n"'][^ \n"']{{3,}}"#);
        regex(&format!("{}|{assigned}", CERTAIN_SHAPES.join("|")))
    });
    let mut values: Vec<String> = environment
        .into_iter()
        .filter(|(name, value)| value.len() >= 6 && is_secret_variable(name))
        .map(|(_, value)| value)
        .collect();
    // One secret may be a part of another, which could no longer be found once that part is hidden.
    values.sort_by_key(|value| Reverse(value.len()));

    let mut masked = text.to_owned();
    for value in values {
        masked = masked.replace(&value, "***");
    }
    PATTERN.replace_all(&masked, "${url}${header}${name}***${at}").into_owned()
}

/// Whether a line of source that matches `forbidden` holds a secret's value, and not only a name for one.
///
/// This is narrower than what [`mask`] hides, since it makes people rewrite history.
pub fn is_in_line(line: &str, forbidden: &Regex) -> bool {
    has_known_form(line) || forbidden.find_iter(line).any(|found| is_token(found.as_str()))
}

/// Whether `line` holds a well-known kind of secret, or assigns a value to a name such as `password`.
fn has_known_form(line: &str) -> bool {
    static CERTAIN: LazyLock<Regex> = LazyLock::new(|| regex(&CERTAIN_SHAPES.join("|")));
    CERTAIN.is_match(line) || assigned_values(line).next().is_some()
}

/// `line`, which matches `forbidden`, without the secrets that it may hold.
pub fn hide_in_line(line: &str, forbidden: &Regex) -> String {
    if !is_in_line(line, forbidden) {
        return line.to_owned();
    }
    let hide_token =
        |found: &Captures| if is_token(&found[0]) { "***".to_owned() } else { found[0].to_owned() };
    let mut hidden = forbidden.replace_all(line, hide_token).into_owned();
    for value in assigned_values(line) {
        hidden = hidden.replace(value, "***");
    }
    mask(&hidden, [])
}

/// The literal values that `line` gives to names such as `password`.
fn assigned_values(line: &str) -> impl Iterator<Item = &str> {
    static NAME_PATTERN: LazyLock<Regex> = LazyLock::new(|| regex(&format!("(?i-u){NAME}")));
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        // As in `config["secret_key"] =` and `password: string =`.
        let name =
            format!(r#"(?i-u:(?:{NAME})(?:[_-]?(?:key|value))?)["']?\]? *(?:: *&?\w+ *=|:=|=>|[=:]) *"#);
        let unquoted = r"[\w!@+/-]*(?:[A-Za-z]{3}_?[0-9]|[0-9][A-Za-z])[\w!@+/=-]*";
        let forms = [
            format!(r#"{name}[bru]?["']([^\s"'$<{{%+,)][^"'{{]{{3,}})["']"#),
            // Without quotes, only a digit or a variable's name in capitals tells a value from code.
            format!(r"{name}({unquoted})\s*(?:#.*)?$"),
            format!(r#"(?:{})[A-Z0-9_]*=([^\s"'$(){{,]{{4,}})(?:["']?$|\s)"#, NAME.to_uppercase()),
        ];
        regex(&forms.join("|"))
    });
    // One that repeats the name is a label, or another variable.
    PATTERN
        .captures_iter(line)
        .map(|found| found.extract::<1>().1[0])
        .filter(|value| !NAME_PATTERN.is_match(value))
}

/// Whether what a `forbid` pattern matched looks like a key, of a kind that only this team has.
fn is_token(matched: &str) -> bool {
    let is_random = |run: &str| {
        run.len() >= MIN_TOKEN_LENGTH
            && run.contains(|c: char| c.is_ascii_digit())
            && run.contains(|c: char| c.is_ascii_alphabetic())
    };
    !matched.contains(char::is_whitespace)
        && matched.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_and_test_output_is_not() {
        let environment =
            [("DEPLOY_TOKEN", "hunter2hunter2"), ("LANG", "passed")].map(|(k, v)| (k.into(), v.into()));
        let text =
            "a hunter2hunter2 b\npassword=swordfish\nhttps://me:pw123@example.com\ntoken::parses passed";
        assert_eq!(
            mask(text, environment),
            "a *** b\npassword=***\nhttps://me:***@example.com\ntoken::parses passed"
        );
    }

    #[test]
    fn a_secret_that_holds_another_is_masked_whole() {
        let environment = [("A_TOKEN", "hunter2"), ("B_TOKEN", "hunter2-and-more")];
        assert_eq!(mask("hunter2-and-more", environment.map(|(k, v)| (k.into(), v.into()))), "***");
    }

    #[test]
    fn every_token_of_a_line_is_hidden() {
        let line = format!("[acme_test, acme_{}, acme_{}]", "0a".repeat(12), "1b".repeat(12));
        assert_eq!(hide_in_line(&line, &regex(r"acme_\w+")), "[acme_test, ***, ***]");
    }

    #[test]
    fn a_value_is_a_secret_and_code_that_names_one_is_not() {
        let token = format!("acme_{}", "0a".repeat(12));
        for line in [
            r#"password = "swordfish""#,
            "api_key: hunter22",
            "DB_PASSWORD=swordfish",
            r#"config["password"] = "swordfish""#,
            r#"PASSWORD = b"swordfish""#,
            r#"const password: string = "swordfish""#,
            r#"password = "correct swordfish battery""#,
            "password: swordfish22 # prod",
            "  - POSTGRES_PASSWORD=swordfish",
            "spring.datasource.password=swordfish_2024",
            "db://me:pw123@host",
            &token,
        ] {
            assert!(is_in_line(line, &regex(".+")), "{line}");
            let hidden = hide_in_line(line, &regex(".+"));
            assert!(hidden.contains("***") && !hidden.contains("swordfish"), "{hidden}");
        }
        for line in [
            r#"print(f"token={token}")"#,
            r#"console.log("token: " + token, "x")"#,
            r#"console.log("token:",token,"x")"#,
            "token = lexer.next()",
            "max_tokens = 4096",
            r#"label = { password: "Password" }"#,
            "connect(password=password)",
            "PASSWORD=$FROM_VAULT",
            "url = 'db://me:${PASSWORD}@host'",
            "print('http://localhost:8080')",
            "TODO: see 0a0a0a0a0a0a0a0a0a0a0a0a0a0a",
        ] {
            assert!(!is_in_line(line, &regex(".+")), "{line}");
            assert_eq!(hide_in_line(line, &regex(".+")), line);
        }
    }
}
