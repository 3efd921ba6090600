//! Signs human decisions with an SSH key, and checks who signed, through `ssh-keygen`.

use std::io::{Seek, Write};

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::{Contract, headline};
use superloop_protocol::{Digest, Event, SshSignature};
use tempfile::NamedTempFile;

use crate::disk::write;
use crate::error::{Context, Fault, Result};
use crate::store::Journal;
use crate::{Environment, settings};

const NAMESPACE: &str = "superloop";

/// Signs with the key whose file the variable [`Notary::KEY`] names, and accepts the signers that a
/// contract or the settings allow. Where none are named, it needs no signature and accepts any.
pub struct Notary {
    signers: Vec<String>,
    environment: Environment,
}

impl Notary {
    pub const KEY: &str = "SUPERLOOP_SIGN_WITH";

    /// With the signers that the settings for `cwd` allow.
    pub fn new(cwd: &Utf8Path, environment: &Environment) -> Result<Self> {
        let cwd = cwd.canonicalize_utf8().cannot("find", cwd)?;
        Ok(Self { signers: settings::signers(None, &cwd, environment)?, environment: environment.clone() })
    }

    /// With the contract's signers, if it has any.
    pub(crate) fn under(contract: &Contract, cwd: &Utf8Path, environment: &Environment) -> Result<Self> {
        match &contract.safeguards().signers[..] {
            [] => Self::new(cwd, environment),
            signers => Ok(Self { signers: signers.to_vec(), environment: environment.clone() }),
        }
    }

    /// Whether it has no key to sign with, and needs none.
    pub(crate) fn is_idle(&self) -> bool {
        self.signers.is_empty() && self.environment.get(Self::KEY).is_none()
    }

    /// Signs a file that was just written, as `FILE.sig`. If that fails, the file is removed.
    pub fn seal(&self, path: &Utf8Path) -> Result<()> {
        if self.is_idle() {
            return Ok(());
        }
        let signed = self.sign(&std::fs::read(path).cannot("read", path)?);
        let sealed = signed.and_then(|signature| write(&seal_of(path), signature.armor));
        sealed.inspect_err(|_| drop(std::fs::remove_file(path)))
    }

    /// Fails if signers are named, and none of them signed this file as `FILE.sig`.
    pub fn check(&self, path: &Utf8Path) -> Result<()> {
        if self.signers.is_empty() {
            return Ok(());
        }
        let unsigned = |_| Fault::Unsigned(format!("{path} is not signed; make it again with --sign-with KEY"));
        let armor = std::fs::read_to_string(seal_of(path)).map_err(unsigned)?;
        self.signer(&std::fs::read(path).cannot("read", path)?, &armor).map(drop)
    }

    /// Signs `text`, and keeps both in a loop's `signatures`, where `ssh-keygen -Y verify` can read them.
    pub(crate) fn witness(&self, loop_dir: &Utf8Path, text: &str) -> Result<SshSignature> {
        let signature = self.sign(text.as_bytes())?;
        let path = loop_dir.join(format!("signatures/{:.12}.json", Digest::of_bytes(text.as_bytes())));
        write(&path, text)?;
        write(&seal_of(&path), &signature.armor).map(|()| signature)
    }

    /// What is wrong with the signatures in a journal.
    pub(crate) fn faults_in(journal: &Journal, environment: &Environment) -> Vec<String> {
        let notary =
            Self { signers: journal.contract().safeguards().signers.clone(), environment: environment.clone() };
        let fault = |event: &Event| {
            let SshSignature { signer: claimed, armor } = event.signature.as_ref()?;
            let why = match notary.signer(event.signed_text().as_bytes(), armor) {
                Ok(signer) if signer == *claimed || notary.signers.is_empty() => return None,
                Ok(signer) => format!("it is by {signer}"),
                Err(error) => error.to_string(),
            };
            Some(format!("the decision in event {} is not signed by {}: {why}", event.sequence, headline(claimed, 80)))
        };
        journal.events().iter().filter_map(fault).collect()
    }

    fn sign(&self, text: &[u8]) -> Result<SshSignature> {
        let unsigned =
            "this decision needs the signature of an allowed signer; give --sign-with KEY, an SSH key's file";
        let key = self.environment.get(Self::KEY).ok_or(Fault::Unsigned(unsigned.into()))?;
        let armor = self.keygen(&["sign", "-n", NAMESPACE, "-f", key], text, &format!("cannot sign with {key}"))?;
        Ok(SshSignature { signer: self.signer(text, &armor)?, armor })
    }

    /// Who made this signature on `text`, provided that they may.
    fn signer(&self, text: &[u8], armor: &str) -> Result<String> {
        const INVALID: &str = "the signature does not hold";
        let files = [armor.to_owned(), self.signers.join("\n") + "\n"]
            .map(|content| NamedTempFile::new().and_then(|mut file| file.write_all(content.as_bytes()).map(|()| file)));
        let [signature, signers] = files.map(|file| file.cannot("write", "a temporary file"));
        let (signature, signers) = (signature?, signers?);
        let [seal, allowed] = [&signature, &signers].map(|file| file.path().to_string_lossy());
        if self.signers.is_empty() {
            let verdict = self.keygen(&["check-novalidate", "-n", NAMESPACE, "-s", &seal], text, INVALID)?;
            return Ok(verdict.split_whitespace().last().unwrap_or_default().to_owned());
        }
        let principals =
            self.keygen(&["find-principals", "-f", &allowed, "-s", &seal], b"", "the key is not an allowed signer's")?;
        let signer = principals.lines().next().unwrap_or_default();
        self.keygen(&["verify", "-n", NAMESPACE, "-f", &allowed, "-I", signer, "-s", &seal], text, INVALID)?;
        Ok(signer.to_owned())
    }

    fn keygen(&self, arguments: &[&str], input: &[u8], failure: &str) -> Result<String> {
        let filled = |mut file: std::fs::File| file.write_all(input).and_then(|()| file.rewind()).map(|()| file);
        let stdin = tempfile::tempfile().and_then(filled).cannot("write", "a temporary file")?;
        let output = self.environment.command("ssh-keygen").arg("-Y").args(arguments).stdin(stdin).output();
        let output = output.cannot("run", "`ssh-keygen`, which signatures need")?;
        if !output.status.success() {
            return Err(Fault::Unsigned(format!(
                "{failure} ({})",
                headline(&String::from_utf8_lossy(&output.stderr), 200)
            ))
            .into());
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

fn seal_of(path: &Utf8Path) -> Utf8PathBuf {
    format!("{path}.sig").into()
}
