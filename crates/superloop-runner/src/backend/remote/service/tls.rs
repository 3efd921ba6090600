//! TLS 1.3 with the executor's own key in the place of a certificate (RFC 7250), so that no authority is needed.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use ed25519_dalek::VerifyingKey;
use ed25519_dalek::pkcs8::DecodePublicKey;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{ring, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::sign::CertifiedKey;
use rustls::version::TLS13;
use rustls::{
    ClientConfig, ClientConnection, DigitallySignedStruct, Error, ServerConfig, ServerConnection, SignatureScheme,
    StreamOwned,
};
use superloop_protocol::{Digest, ServiceAddress};

use super::wire::{SILENCE, TICK, Wire};
use crate::signing::receipt::{Key, id_of};
use crate::sys::cryptography::cryptography;

pub(super) fn connect(ServiceAddress { address, key, .. }: &ServiceAddress, max_wait: Duration) -> io::Result<Wire> {
    let candidates: Vec<_> = address.to_socket_addrs()?.collect();
    let mut socket = Err(io::Error::other("it has no address"));
    for candidate in &candidates {
        socket = socket.or_else(|_| TcpStream::connect_timeout(candidate, max_wait / candidates.len() as u32));
    }
    let mut socket = socket?;
    let builder = ClientConfig::builder_with_provider(cryptography()).with_protocol_versions(&[&TLS13]);
    let config =
        builder.map_err(io::Error::other)?.dangerous().with_custom_certificate_verifier(Arc::new(Pin(key.clone())));
    let name = ServerName::from(socket.peer_addr()?.ip());
    let mut connection = ClientConnection::new(config.with_no_client_auth().into(), name).map_err(io::Error::other)?;
    shake_hands(&mut socket, max_wait, |socket| connection.complete_io(socket))?;
    Ok(Wire::new(StreamOwned::new(connection, socket)))
}

pub(super) struct Acceptor(Arc<ServerConfig>);

impl Acceptor {
    pub(super) fn new(key: &Key) -> Result<Self, Error> {
        let key = ring::sign::any_eddsa_type(&key.private().into())?;
        let public = key.public_key().map(|public| CertificateDer::from(public.to_vec()));
        let resolver = AlwaysResolvesServerRawPublicKeys::new(CertifiedKey::new(Vec::from_iter(public), key).into());
        let builder = ServerConfig::builder_with_provider(cryptography()).with_protocol_versions(&[&TLS13])?;
        Ok(Self(builder.with_no_client_auth().with_cert_resolver(Arc::new(resolver)).into()))
    }

    pub(super) fn accept(&self, mut socket: TcpStream, max_wait: Duration) -> io::Result<Wire> {
        let mut connection = ServerConnection::new(self.0.clone()).map_err(io::Error::other)?;
        shake_hands(&mut socket, max_wait, |socket| connection.complete_io(socket))?;
        Ok(Wire::new(StreamOwned::new(connection, socket)))
    }
}

fn shake_hands<T>(
    socket: &mut TcpStream,
    max_wait: Duration,
    shake: impl FnOnce(&mut TcpStream) -> io::Result<T>,
) -> io::Result<()> {
    socket.set_nonblocking(false)?;
    socket.set_nodelay(true)?;
    socket.set_write_timeout(Some(SILENCE))?;
    socket.set_read_timeout(Some(max_wait))?;
    shake(socket).map_err(|error| match error.kind() {
        io::ErrorKind::WouldBlock => io::Error::other(format!("there was no answer in {max_wait:?}")),
        _ => error,
    })?;
    socket.set_read_timeout(Some(TICK))
}

/// Accepts the one key that has this id.
#[derive(Debug)]
struct Pin(Digest);

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        key: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match VerifyingKey::from_public_key_der(key).map(|key| id_of(&key)) {
            Ok(id) if id == self.0 => Ok(ServerCertVerified::assertion()),
            _ => Err(Error::General("its key is not the one in `remote.service.key`".into())),
        }
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(Error::General("TLS 1.2 was not offered".into()))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        key: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = cryptography().signature_verification_algorithms;
        verify_tls13_signature_with_raw_key(message, &key.as_ref().into(), signature, &algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }

    fn requires_raw_public_keys(&self) -> bool {
        true
    }
}
