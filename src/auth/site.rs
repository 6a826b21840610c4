//! Without credentials, the admin port trusts this machine, but not the pages that its browser shows.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;

/// The error says why the request may be a foreign page's.
pub(crate) fn check_site(request: &Request) -> Result<(), &'static str> {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or(""));
    let host = request.uri().authority().map(Authority::as_str).or(header(HOST));
    // A page can point a name of its own at this machine (DNS rebinding), but not an address.
    if host.is_some_and(|host| !is_localhost_or_address(host)) {
        return Err("without admin_credential, the host must be localhost or an IP address");
    }
    let is_own = |origin: &str| {
        let site = origin.strip_prefix("http://").or(origin.strip_prefix("https://"));
        site.zip(host).is_some_and(|(site, host)| site.eq_ignore_ascii_case(host))
    };
    if !header(ORIGIN).is_none_or(is_own) {
        return Err("a page from another origin may not use the admin port");
    }
    Ok(())
}

fn is_localhost_or_address(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok()
    })
}
