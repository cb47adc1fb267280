//! The proxy that the environment names for a URL.

use ureq::Proxy;
use ureq::http::Uri;

use crate::system::variable;

/// A proxy that is named but cannot be used is an error, since the content may not go round it.
pub fn proxy_for(url: &Uri) -> Result<Option<Proxy>, ureq::Error> {
    let is_loopback = matches!(url.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
    if is_loopback || Proxy::try_from_env().is_some_and(|proxy| proxy.is_no_proxy(url)) {
        return Ok(None);
    }
    let names = match url.scheme_str() {
        Some("https") => ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
        _ => ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"],
    };
    names.into_iter().find_map(variable).map(|address| Proxy::new(&address)).transpose()
}
