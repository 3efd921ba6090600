use std::sync::Arc;

use rustls::crypto::CryptoProvider;

/// Returns the cryptography provider for every TLS connection.
#[allow(deprecated, reason = "its successor is a large C build, for every embedder")]
pub(crate) fn cryptography() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
