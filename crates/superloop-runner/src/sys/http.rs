use ureq::tls::TlsConfig;

use super::cryptography::cryptography;

/// It follows no redirect and uses no proxy. Either would take a key, and the code, to an address that the user did
/// not give.
pub(crate) fn client() -> ureq::Agent {
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(cryptography()).build();
    ureq::Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .tls_config(tls)
        .build()
        .into()
}
