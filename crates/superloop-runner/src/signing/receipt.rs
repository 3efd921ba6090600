//! Signs a statement or a task into a DSSE envelope, and opens one.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use base64::Engine as _;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use camino::{Utf8Path, Utf8PathBuf};
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{DecodePublicKey, EncodePrivateKey, EncodePublicKey};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use superloop_protocol::{Digest, ReceiptSignature, SignedReceipt, Statement};

use crate::error::{Context, ErrorKind, Result};
use crate::sys::disk::{read_source, write, write_new};
use crate::sys::environment::Environment;

/// What an envelope can hold.
pub(crate) trait Signed: Serialize + DeserializeOwned {
    const TYPE: &str;
    /// What it is called in an error.
    const NAME: &str;

    /// Returns the signer's public key as PEM.
    fn public_key(&self) -> &str;
}

impl Signed for Statement {
    const TYPE: &str = "application/vnd.in-toto+json";
    const NAME: &str = "in-toto statement";

    fn public_key(&self) -> &str {
        &self.predicate.public_key
    }
}

/// The user's key for receipts.
pub(crate) struct Key(SigningKey);

impl Key {
    /// Loads the key. On first use, this creates it and writes the public key beside it.
    pub(crate) fn load(environment: &Environment) -> Result<Self> {
        let public = public_file(environment)?;
        let path = public.with_file_name("receipt.key");
        let mut seed = [0; 32];
        if !path.exists() {
            getrandom::fill(&mut seed)
                .map_err(|error| std::io::Error::other(error.to_string()))
                .cannot("make", &path)?;
            // If two engines get here at once, only one key is kept.
            write_new(&path, &seed)
                .or_else(|error| if path.exists() { Ok(()) } else { Err(error) })
                .cannot("write", &path)?;
        }
        let damaged =
            |_| ErrorKind::Usage(format!("{path} is damaged; restore it, or delete it to have a new key made"));
        seed = std::fs::read(&path).cannot("read", &path)?.try_into().map_err(damaged)?;
        let key = Self(SigningKey::from_bytes(&seed));
        if !std::fs::read_to_string(&public).is_ok_and(|pem| pem == key.public()) {
            write(&public, key.public())?;
            std::fs::set_permissions(&public, Permissions::from_mode(0o644)).cannot("write", &public)?;
        }
        Ok(key)
    }

    /// Returns the public key as PEM.
    pub(crate) fn public(&self) -> String {
        self.0.verifying_key().to_public_key_pem(LineEnding::LF).expect("every Ed25519 key has a PEM form")
    }

    pub(crate) fn id(&self) -> Digest {
        id_of(&self.0.verifying_key())
    }

    /// Returns the private key as PKCS #8.
    pub(crate) fn private(&self) -> Vec<u8> {
        self.0.to_pkcs8_der().expect("every Ed25519 key has a DER form").as_bytes().to_vec()
    }

    pub(crate) fn sign<T: Signed>(&self, content: &T) -> SignedReceipt {
        let payload = superloop_protocol::to_value(content).to_string();
        let sig = BASE64_STANDARD.encode(self.0.sign(&signed_bytes::<T>(payload.as_bytes())).to_bytes());
        let signatures = vec![ReceiptSignature { keyid: self.id().to_string(), sig }];
        SignedReceipt { payload_type: T::TYPE.into(), payload: BASE64_STANDARD.encode(payload), signatures }
    }
}

pub(crate) fn public_file(environment: &Environment) -> Result<Utf8PathBuf> {
    Ok(environment.scratch_dir()?.join("keys/receipt.pub.pem"))
}

pub(crate) fn read_public(path: &Utf8Path) -> Result<VerifyingKey> {
    let pem = std::fs::read_to_string(path).cannot("read the key", path)?;
    let wrong =
        |_| ErrorKind::Usage(format!("{path} is not an Ed25519 public key in PEM; give the signer's receipt.pub.pem"));
    Ok(VerifyingKey::from_public_key_pem(pem.trim_start_matches('\u{feff}').trim()).map_err(wrong)?)
}

pub(crate) fn read(path: &Utf8Path) -> Result<SignedReceipt> {
    let wrong = |error| ErrorKind::Usage(format!("{path} is not a receipt: {error}"));
    Ok(serde_json::from_value(read_source(path)?.value()?).map_err(wrong)?)
}

/// Verifies an envelope, and returns its content and the embedded key that signed it. The error says what is wrong.
pub(crate) fn open<T: Signed>(receipt: &SignedReceipt) -> std::result::Result<(T, VerifyingKey), String> {
    let decode = |text: &str| BASE64_STANDARD.decode(text).or_else(|_| BASE64_URL_SAFE.decode(text)).ok();
    let payload = decode(&receipt.payload)
        .filter(|_| receipt.payload_type == T::TYPE)
        .ok_or_else(|| format!("its payload is not a valid {}", T::NAME))?;
    let content: T = serde_json::from_slice(&payload)
        .map_err(|error| format!("its {} is damaged, or from a later SuperLoop: {error}", T::NAME))?;
    let key = VerifyingKey::from_public_key_pem(content.public_key()).map_err(|_| "its public key is damaged")?;
    let mut signatures =
        receipt.signatures.iter().filter_map(|signature| Signature::from_slice(&decode(&signature.sig)?).ok());
    match signatures.any(|signature| key.verify_strict(&signed_bytes::<T>(&payload), &signature).is_ok()) {
        true => Ok((content, key)),
        false => Err("its signature is invalid: it was changed after it was signed".into()),
    }
}

/// Derives the key id as `securesystemslib` does, so that its verifier finds the signature.
pub(crate) fn id_of(key: &VerifyingKey) -> Digest {
    let public: String = key.as_bytes().iter().map(|byte| format!("{byte:02x}")).collect();
    Digest::of_value(&json!({ "keytype": "ed25519", "scheme": "ed25519", "keyval": { "public": public } }))
}

/// DSSE's pre-authentication encoding.
fn signed_bytes<T: Signed>(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {} {} ", T::TYPE.len(), T::TYPE, payload.len()).as_bytes(), payload].concat()
}
