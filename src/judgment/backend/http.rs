//! Calls over HTTP: the rule on keys, and bounded retries.

use std::time::Duration;

use serde_json::Value;

use super::wire::{Wire, is_out_of_quota};
use super::{Backend, Call, MAX_REPLY_BYTES, Reply};
use crate::model::refusal::{Kind, Refusal};
use crate::model::text::shorten;

const RETRIES: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_mins(2);

pub struct Http {
    wire: &'static Wire,
    model: String,
    url: String,
    key: Option<String>,
    /// A key is set, but the URL is only the repository's word.
    withheld: bool,
}

struct Response {
    status: u16,
    body: Value,
    /// `x-should-retry`.
    retry: Option<bool>,
    wait: Option<Duration>,
}

impl Http {
    /// A key goes only to its vendor's own URL, or to one that the user set outside the repository.
    pub fn new(
        wire: &'static Wire,
        model: String,
        policys_url: Option<String>,
        users_url: Option<String>,
        key: Option<String>,
    ) -> Self {
        let is_users = users_url.is_some();
        let url = users_url
            .or(policys_url)
            .map_or(wire.default_url.to_owned(), |url| url.trim_end_matches('/').to_owned());
        let may_have_key = is_users || url == wire.default_url;
        Self { wire, model, url, withheld: key.is_some() && !may_have_key, key: key.filter(|_| may_have_key) }
    }

    fn post(&self, request: &Value, timeout: Duration) -> Result<Response, ureq::Error> {
        // A redirect could carry the content elsewhere.
        let mut config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(timeout));
        if self
            .url
            .parse::<ureq::http::Uri>()
            .is_ok_and(|url| matches!(url.host(), Some("localhost" | "127.0.0.1" | "[::1]")))
        {
            config = config.proxy(None);
        }
        let mut post = config.build().new_agent().post(self.destination().0).content_type("application/json");
        for (name, value) in self.wire.headers {
            post = post.header(*name, *value);
        }
        if let Some(key) = &self.key {
            post = post.header("authorization", format!("Bearer {key}"));
        }
        let mut response = post.send(request.to_string())?;
        let header = |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
        let (retry, wait) = (
            header("x-should-retry").and_then(|value| value.parse().ok()),
            wait_of(header("retry-after-ms"), header("retry-after")),
        );
        let mut body = Vec::new();
        std::io::Read::read_to_end(
            &mut std::io::Read::take(response.body_mut().as_reader(), MAX_REPLY_BYTES + 1),
            &mut body,
        )?;
        if body.len() as u64 > MAX_REPLY_BYTES {
            return Err(ureq::Error::BodyExceedsLimit(MAX_REPLY_BYTES));
        }
        let body = serde_json::from_slice(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).into());
        Ok(Response { status: response.status().as_u16(), body, retry, wait })
    }

    fn complaint(&self, Response { status, body, .. }: &Response) -> String {
        let said = [&body["error"]["message"], &body["error"], body]
            .into_iter()
            .find_map(Value::as_str)
            .unwrap_or("no reason given");
        let said = self.key.iter().fold(said.to_owned(), |said, key| said.replace(key, "***"));
        let hint = if self.withheld && matches!(status, 401 | 403) {
            "; your key goes only to a URL that you set, as in ANCHORS_JUDGE_URL"
        } else {
            ""
        };
        format!("the judge answered {status}: {}{hint}", shorten(&said, 300))
    }
}

impl Backend for Http {
    fn call(&self, call: &Call) -> Reply {
        let mut request = (self.wire.request)(&self.model, call);
        let (mut retries, mut sampled) = (0, false);
        loop {
            let (why, wait, hopeless) = match self.post(&request, call.timeout) {
                Ok(response) if response.status == 200 => {
                    return Reply { sampled, ..(self.wire.reply)(&response.body) };
                }
                Ok(response) => {
                    let why = self.complaint(&response);
                    if response.status == 400
                        && why.contains("temperature")
                        && request.as_object_mut().and_then(|keys| keys.remove("temperature")).is_some()
                    {
                        sampled = true;
                        continue;
                    }
                    let hopeless = is_out_of_quota(&response.body) || (401..=404).contains(&response.status);
                    if hopeless
                        || !response.retry.unwrap_or(matches!(response.status, 408 | 409 | 429 | 500..))
                    {
                        return Reply::turned_away(why, hopeless);
                    }
                    (why, response.wait, false)
                }
                Err(error) if never_arrived(&error) => {
                    (format!("cannot reach the judge at {}: {error}", self.url), None, true)
                }
                // The model may have been at work, and be paid for it, so this is not tried again.
                Err(error) => {
                    return Reply::new(Err(format!("no whole reply from the judge: {error}")), None);
                }
            };
            let wait = wait.unwrap_or(Duration::from_millis(500 << retries));
            if retries == RETRIES || wait > LONGEST_WAIT {
                return Reply::turned_away(why, hopeless);
            }
            retries += 1;
            std::thread::sleep(wait);
        }
    }

    fn destination(&self) -> (String, bool) {
        (format!("{}{}", self.url, self.wire.path), self.key.is_some())
    }

    fn require_ready(&self) -> Result<(), Refusal> {
        if self.wire.needs_key && self.url == self.wire.default_url && self.key.is_none() {
            let variable = self.wire.key_variable;
            return Err(Kind::InvalidJudge
                .because(format!("{} needs a key", self.url))
                .suggest(format!("set {variable}")));
        }
        Ok(())
    }
}

fn never_arrived(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::Io(error) => error.kind() == std::io::ErrorKind::ConnectionRefused,
        other => matches!(other, ureq::Error::HostNotFound | ureq::Error::ConnectionFailed),
    }
}

fn wait_of(milliseconds: Option<&str>, seconds_or_date: Option<&str>) -> Option<Duration> {
    let from_date = |date: &str| {
        let then = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()?;
        Some(then.duration_since(jiff::Timestamp::now()).as_secs_f64().max(0.0))
    };
    let seconds =
        milliseconds.and_then(|text| text.parse::<f64>().ok()).map(|milliseconds| milliseconds / 1000.0);
    Duration::try_from_secs_f64(
        seconds.or_else(|| seconds_or_date?.parse().ok().or_else(|| from_date(seconds_or_date?)))?,
    )
    .ok()
}
