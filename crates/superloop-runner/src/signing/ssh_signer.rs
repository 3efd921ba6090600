//! Signs human decisions with an SSH key, and checks who signed, through `ssh-keygen`.

use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};
use superloop_core::Contract;
use superloop_core::internal::headline;
use superloop_protocol::{Digest, SshSignature, Timestamp};
use tempfile::NamedTempFile;

use crate::config::settings;
use crate::error::{Context, ErrorKind, Result};
use crate::sys::disk::{input_of, write};
use crate::sys::environment::Environment;
use crate::sys::file_store::Journal;

const NAMESPACE: &str = "superloop";
const INVALID: &str = "the signature is invalid";

/// Signs with the key whose file the variable [`SshSigner::KEY`] names, and accepts the signers that a
/// contract or the settings allow. Where none are named, it needs no signature and accepts any.
pub struct SshSigner {
    /// The lines of each `allowed_signers` file that must list the signer.
    demands: Vec<Vec<String>>,
    environment: Environment,
}

impl SshSigner {
    /// The environment variable that holds the path of the SSH key to sign with.
    pub const KEY: &str = "SUPERLOOP_SIGN_WITH";

    /// Creates an SSH signer that accepts the signers allowed by the settings for `cwd`.
    pub fn new(cwd: &Utf8Path, environment: &Environment) -> Result<Self> {
        let cwd = cwd.canonicalize_utf8().cannot("find", cwd)?;
        Ok(Self {
            demands: Vec::from_iter(demand(&settings::signers(None, &cwd, environment)?)),
            environment: environment.clone(),
        })
    }

    /// Creates an SSH signer that accepts the contract's signers. A new signature must satisfy the settings too.
    pub(crate) fn under(contract: &Contract, cwd: &Utf8Path, environment: &Environment) -> Result<Self> {
        let mut ssh_signer = Self::new(cwd, environment)?;
        ssh_signer.demands.splice(0..0, demand(&contract.safeguards().signers));
        Ok(ssh_signer)
    }

    /// Whether it has no key to sign with, and needs none.
    pub(crate) fn is_idle(&self) -> bool {
        self.demands.is_empty() && self.environment.get(Self::KEY).is_none()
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
        if self.demands.is_empty() {
            return Ok(());
        }
        let unsigned = |_| ErrorKind::Unsigned(format!("{path} is not signed; make it again with --sign-with KEY"));
        let armor = std::fs::read_to_string(seal_of(path)).map_err(unsigned)?;
        self.signer(&std::fs::read(path).cannot("read", path)?, &armor, None).map(drop)
    }

    /// Signs `text`, and keeps both in a loop's `signatures`, where `ssh-keygen -Y verify` can read them.
    pub(crate) fn witness(&self, loop_dir: &Utf8Path, text: &str) -> Result<SshSignature> {
        let signature = self.sign(text.as_bytes())?;
        let path = loop_dir.join(format!("signatures/{:.12}.json", Digest::of_bytes(text.as_bytes())));
        write(&path, text)?;
        write(&seal_of(&path), &signature.armor).map(|()| signature)
    }

    /// What is wrong with the signatures in a journal.
    pub(crate) fn faults_in(journal: &Journal, environment: &Environment) -> Result<Vec<String>> {
        let ssh_signer = Self {
            demands: Vec::from_iter(demand(&journal.contract().safeguards().signers)),
            environment: environment.clone(),
        };
        let mut faults = Vec::new();
        for (event, signature) in journal.events().iter().filter_map(|event| Some((event, event.signature.as_ref()?))) {
            let why = match ssh_signer.signer(event.signed_text().as_bytes(), &signature.armor, Some(&event.at)) {
                Ok(signer) if signer == signature.signer || ssh_signer.demands.is_empty() => continue,
                Ok(signer) => format!("it is by {signer}"),
                Err(error) if error.code() == "io" => return Err(error),
                Err(error) => error.to_string(),
            };
            faults.push(format!(
                "the decision in event {} is not signed by {}: {why}",
                event.sequence,
                headline(&signature.signer, 80)
            ));
        }
        Ok(faults)
    }

    fn sign(&self, text: &[u8]) -> Result<SshSignature> {
        let unsigned =
            "this decision needs the signature of an allowed signer; give --sign-with KEY, an SSH key's file";
        let key = self.environment.get(Self::KEY).ok_or(ErrorKind::Unsigned(unsigned.into()))?;
        let armor = self.keygen(&["sign", "-n", NAMESPACE, "-f", key], text, &format!("cannot sign with {key}"))?;
        Ok(SshSignature { signer: self.signer(text, &armor, None)?, armor })
    }

    /// Returns who made this signature on `text`, provided that they are allowed to sign, or were `at` that time.
    fn signer(&self, text: &[u8], armor: &str, at: Option<&Timestamp>) -> Result<String> {
        let seal = temporary(armor)?;
        let seal = &seal.path().to_string_lossy();
        let principals = self.demands.iter().map(|signers| self.principal(signers, text, seal, at));
        if let Some(principal) = principals.collect::<Result<Vec<_>>>()?.into_iter().next() {
            return Ok(principal);
        }
        let verdict = self.keygen(&["check-novalidate", "-n", NAMESPACE, "-s", seal], text, INVALID)?;
        Ok(verdict.split_whitespace().last().unwrap_or_default().to_owned())
    }

    /// Finds the signer's principal. Each line is tried separately, since a key may have another line for another
    /// purpose.
    fn principal(&self, signers: &[String], text: &[u8], seal: &str, at: Option<&Timestamp>) -> Result<String> {
        let mut refusal = ErrorKind::Unsigned("the key is not an allowed signer's".into()).into();
        for line in signers {
            let file = temporary(&format!("{line}\n"))?;
            let digits = at.filter(|_| line.contains("valid-")).map(|at| at.to_string().replace(['-', 'T', ':'], ""));
            let (path, time) =
                (file.path().to_string_lossy(), digits.map(|digits| format!("-Overify-time={digits:.14}Z")));
            let common: Vec<_> = ["-f", &path, "-s", seal].into_iter().chain(time.as_deref()).collect();
            let principals = match self.keygen(&[&["find-principals"], &common[..]].concat(), b"", "") {
                Err(error) if error.code() == "io" => return Err(error),
                found => found.unwrap_or_default(),
            };
            let Some(principal) = principals.lines().next() else { continue };
            match self.keygen(&[&["verify", "-n", NAMESPACE, "-I", principal], &common[..]].concat(), text, INVALID) {
                Ok(_) => return Ok(principal.to_owned()),
                Err(error) => refusal = error,
            }
        }
        Err(refusal)
    }

    fn keygen(&self, arguments: &[&str], input: &[u8], failure: &str) -> Result<String> {
        let output = self.environment.command("ssh-keygen").arg("-Y").args(arguments).stdin(input_of(input)?).output();
        let output = output.cannot("run", "`ssh-keygen`, which signatures need")?;
        if !output.status.success() {
            return Err(ErrorKind::Unsigned(format!(
                "{failure} ({})",
                headline(&String::from_utf8_lossy(&output.stderr), 200)
            ))
            .into());
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

fn demand(signers: &[String]) -> Option<Vec<String>> {
    (!signers.is_empty()).then(|| signers.to_vec())
}

fn temporary(content: &str) -> Result<NamedTempFile> {
    NamedTempFile::new()
        .and_then(|mut file| file.write_all(content.as_bytes()).map(|()| file))
        .cannot("write", "a temporary file")
}

fn seal_of(path: &Utf8Path) -> Utf8PathBuf {
    format!("{path}.sig").into()
}
