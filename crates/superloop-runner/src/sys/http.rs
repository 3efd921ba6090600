use std::net::IpAddr;
use std::sync::LazyLock;

use ureq::Proxy;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::cryptography::cryptography;

/// The system's certificates or those of `SSL_CERT_FILE`, and Mozilla's, since a container may have none.
static ROOTS: LazyLock<RootCerts> = LazyLock::new(|| {
    let system = rustls_native_certs::load_native_certs().certs;
    let all = system.iter().chain(webpki_root_certs::TLS_SERVER_ROOT_CERTS);
    all.map(|certificate| Certificate::from_der(certificate).to_owned()).into()
});

/// A client for this address. It follows no redirect, which would take a key, and the code, to an address that the user
/// did not give.
pub fn client(url: &Uri) -> ureq::Agent {
    let mut tls = TlsConfig::builder().unversioned_rustls_crypto_provider(cryptography());
    let proxy = proxy_for(url);
    // Reading the certificates takes a while.
    if url.scheme_str() == Some("https") || proxy.is_some() {
        tls = tls.root_certs(ROOTS.clone());
    }
    let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0);
    config.proxy(proxy).tls_config(tls.build()).build().into()
}

/// ureq would use any of these variables for any scheme.
fn proxy_for(url: &Uri) -> Option<Proxy> {
    if is_loopback(url) || Proxy::try_from_env()?.is_no_proxy(url) {
        return None;
    }
    let names = [format!("{}_proxy", url.scheme_str()?), "all_proxy".to_owned()];
    let mut names = names.into_iter().flat_map(|name| [name.clone(), name.to_uppercase()]);
    names.find_map(|name| Proxy::new(&std::env::var(name).ok()?).ok())
}

fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost")
        || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
}
