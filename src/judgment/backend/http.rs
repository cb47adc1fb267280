//! Calls over HTTP: the rule on keys, and bounded retries.

use std::io::Read;
use std::time::Duration;

use serde_json::Value;
use ureq::tls::{RootCerts, TlsConfig};

use super::interface::{Backend, Call, Destination, MAX_REPLY_BYTES, Reply};
use super::proxy::proxy_for;
use super::wire::{HttpApi, is_out_of_quota};
use crate::model::refusal::{Kind, Refusal};
use crate::model::text::shorten;

const MAX_RETRIES: u32 = 3;
/// If the server asks for a longer wait than this, the call is given up.
const MAX_RETRY_DELAY: Duration = Duration::from_mins(2);

/// A judge behind one of the HTTP APIs.
pub struct Http {
    api: &'static HttpApi,
    model: String,
    base_url: String,
    key: ApiKey,
}

enum ApiKey {
    Unset,
    Sent(String),
    /// A key is set, but only the repository vouches for the URL.
    Withheld,
}

struct Response {
    status: u16,
    /// A string if the body is not JSON.
    body: Value,
    /// The header `x-should-retry`.
    should_retry: Option<bool>,
    retry_after: Option<Duration>,
}

/// What is to follow one attempt at a call.
enum Attempt {
    /// The model answered, with this body.
    Answered(Value),
    Failed(Reply),
    /// Try again, after `delay` if the server named one. `failure` is the reply if we give up.
    Retry {
        failure: Reply,
        delay: Option<Duration>,
    },
    RetryWithoutTemperature,
}

impl Http {
    /// A key goes only to its vendor's own URL, or to one that the user set outside the repository.
    pub fn new(
        api: &'static HttpApi,
        model: String,
        policy_url: Option<String>,
        user_url: Option<String>,
        key: Option<String>,
    ) -> Self {
        let is_user_url = user_url.is_some();
        let base_url = match user_url.or(policy_url) {
            Some(url) => url.trim_end_matches('/').to_owned(),
            None => api.default_url.to_owned(),
        };
        let key = match key {
            None => ApiKey::Unset,
            Some(key) if is_user_url || base_url == api.default_url => ApiKey::Sent(key),
            Some(_) => ApiKey::Withheld,
        };
        Self { api, model, base_url, key }
    }

    fn endpoint(&self) -> String {
        match self.base_url.split_once('?') {
            Some((base, query)) => format!("{}{}?{query}", base.trim_end_matches('/'), self.api.path),
            None => format!("{}{}", self.base_url, self.api.path),
        }
    }

    fn sends_key(&self) -> bool {
        matches!(self.key, ApiKey::Sent(_))
    }

    fn agent(&self, timeout: Duration) -> Result<ureq::Agent, ureq::Error> {
        let url = self.base_url.parse().map_err(|_| ureq::Error::BadUri(self.base_url.clone()))?;
        #[expect(
            deprecated,
            reason = "the other provider has post-quantum keys, and adds a minute to the build"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(provider.into());
        // A redirect could carry the content elsewhere.
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(proxy_for(&url)?)
            .tls_config(tls.build())
            .timeout_global(Some(timeout));
        Ok(config.build().new_agent())
    }

    fn post(&self, body: &Value, timeout: Duration) -> Result<Response, ureq::Error> {
        let mut request = self.agent(timeout)?.post(self.endpoint()).content_type("application/json");
        for (name, value) in self.api.headers {
            request = request.header(*name, *value);
        }
        if let ApiKey::Sent(key) = &self.key {
            request = request.header("authorization", format!("Bearer {key}"));
            // Azure's URLs for a deployment take the key in a header of their own.
            if self.base_url.contains("api-version=") {
                request = request.header("api-key", key);
            }
        }
        Response::read(request.send(body.to_string())?)
    }

    fn attempt(&self, request: &Value, timeout: Duration) -> Attempt {
        let response = match self.post(request, timeout) {
            Ok(response) => response,
            Err(error) if never_arrived(&error) => {
                let failure = Reply::fatal(format!("cannot reach the judge at {}: {error}", self.base_url));
                return Attempt::Retry { failure, delay: None };
            }
            // The model may have been at work, and be paid for it, so this is not tried again.
            Err(error) => {
                let reason = format!("no whole reply from the judge: {error}");
                return Attempt::Failed(Reply::new(Err(reason), None));
            }
        };
        if response.status == 200 {
            return Attempt::Answered(response.body);
        }

        let reason = self.error_message(&response);
        if response.status == 400 && reason.contains("temperature") && request.get("temperature").is_some() {
            Attempt::RetryWithoutTemperature
        } else if is_out_of_quota(&response.body) || (401..=404).contains(&response.status) {
            Attempt::Failed(Reply::fatal(reason))
        } else if response.is_retryable() {
            Attempt::Retry { failure: Reply::rejected(reason), delay: response.retry_after }
        } else {
            Attempt::Failed(Reply::rejected(reason))
        }
    }

    fn error_message(&self, response: &Response) -> String {
        let Response { status, body, .. } = response;
        let mut message = [&body["error"]["message"], &body["error"], body]
            .into_iter()
            .find_map(Value::as_str)
            .unwrap_or("no reason given")
            .to_owned();
        // A server may quote the key that it turned down.
        if let ApiKey::Sent(key) = &self.key {
            message = message.replace(key, "***");
        }

        let hint = if matches!(self.key, ApiKey::Withheld) && matches!(status, 401 | 403) {
            "; your key goes only to a URL that you set, as in ANCHORS_JUDGE_URL"
        } else {
            ""
        };
        format!("the judge answered {status}: {}{hint}", shorten(&message, 300))
    }
}

impl Backend for Http {
    fn call(&self, call: &Call) -> Reply {
        let mut request = (self.api.build_request)(&self.model, call);
        let mut retries = 0;
        let mut sampled = false;
        loop {
            match self.attempt(&request, call.timeout) {
                Attempt::Answered(body) => return Reply { sampled, ..(self.api.read_reply)(&body) },
                Attempt::Failed(failure) => return failure,
                Attempt::RetryWithoutTemperature => {
                    if let Some(fields) = request.as_object_mut() {
                        fields.remove("temperature");
                    }
                    sampled = true;
                }
                Attempt::Retry { failure, delay } => {
                    let delay = delay.unwrap_or(Duration::from_millis(500 << retries));
                    if retries == MAX_RETRIES || delay > MAX_RETRY_DELAY {
                        return failure;
                    }
                    retries += 1;
                    std::thread::sleep(delay);
                }
            }
        }
    }

    fn destination(&self) -> Destination {
        Destination { address: self.endpoint(), sends_key: self.sends_key() }
    }

    fn require_ready(&self) -> Result<(), Refusal> {
        if self.api.needs_key && self.base_url == self.api.default_url && !self.sends_key() {
            return Err(Kind::InvalidJudge
                .because(format!("{} needs a key", self.base_url))
                .suggest(format!("set {}", self.api.key_variable)));
        }
        Ok(())
    }
}

impl Response {
    fn read(mut response: ureq::http::Response<ureq::Body>) -> Result<Self, ureq::Error> {
        let header = |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
        let should_retry = header("x-should-retry").and_then(|value| value.parse().ok());
        let retry_after = parse_retry_after(header("retry-after-ms"), header("retry-after"));

        let mut bytes = Vec::new();
        response.body_mut().as_reader().take(MAX_REPLY_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_REPLY_BYTES {
            return Err(ureq::Error::BodyExceedsLimit(MAX_REPLY_BYTES));
        }

        let mut body =
            serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        // Google puts its error in a list.
        if let Value::Array(items) = &mut body
            && items.len() == 1
        {
            body = items.remove(0);
        }
        // A router reports its provider's failure with status 200.
        let mut status = response.status().as_u16();
        if status == 200 && body["error"].is_object() {
            let code = body["error"]["code"].as_u64().and_then(|code| u16::try_from(code).ok());
            status = code.filter(|code| *code >= 400).unwrap_or(400);
        }
        Ok(Self { status, body, should_retry, retry_after })
    }

    fn is_retryable(&self) -> bool {
        self.should_retry.unwrap_or(matches!(self.status, 408 | 409 | 429 | 500..))
    }
}

/// Whether the request cannot have reached a server, so that sending it again costs nothing.
fn never_arrived(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::Io(error) => {
            error.kind() == std::io::ErrorKind::ConnectionRefused
                || error.to_string().contains("peer certificate")
        }
        ureq::Error::HostNotFound
        | ureq::Error::ConnectionFailed
        | ureq::Error::BadUri(_)
        | ureq::Error::InvalidProxyUrl
        | ureq::Error::ConnectProxyFailed(_) => true,
        _ => false,
    }
}

/// Reads the headers `retry-after-ms` and `retry-after`, in that order.
fn parse_retry_after(millis: Option<&str>, seconds_or_date: Option<&str>) -> Option<Duration> {
    if let Some(millis) = millis
        && let Ok(millis) = millis.parse::<f64>()
    {
        return Duration::try_from_secs_f64(millis / 1000.0).ok();
    }

    let seconds_or_date = seconds_or_date?;
    if let Ok(seconds) = seconds_or_date.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }

    let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(seconds_or_date).ok()?;
    let seconds = date.duration_since(jiff::Timestamp::now()).as_secs_f64();
    Duration::try_from_secs_f64(seconds.max(0.0)).ok()
}
