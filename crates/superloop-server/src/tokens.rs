//! Who may call, and what for. Only a token's digest is stored.

use std::fs;
use std::io::{self, Write};

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use camino::{Utf8Path, Utf8PathBuf};
use schemars::JsonSchema;
use serde::de::value::{Error as ValueError, StrDeserializer};
use serde::{Deserialize, Serialize};
use superloop_protocol::{Digest, to_value};
use superloop_runner::Environment;

use crate::error::{Error, Result};

/// What a token allows its holder to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Scope {
    /// To see loops, their work and their logs.
    Read,
    /// To start goals, which then wait for approval, and to steer loops.
    Run,
    /// To approve plans and raise limits, and so to have any command run.
    Approve,
}

impl Scope {
    /// Every scope.
    pub const ALL: &[Self] = &[Self::Read, Self::Run, Self::Approve];
}

impl std::fmt::Display for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::str::FromStr for Scope {
    type Err = ValueError;

    fn from_str(word: &str) -> std::result::Result<Self, ValueError> {
        Self::deserialize(StrDeserializer::new(word))
    }
}

/// All that is kept of a token.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Token {
    /// The name that the token was created with.
    pub name: String,
    /// What the token allows.
    pub scopes: Vec<Scope>,
    #[serde(skip)]
    file: Option<Utf8PathBuf>,
}

impl Token {
    pub(crate) fn new(name: &str, scopes: &[Scope]) -> Self {
        Self { name: name.into(), scopes: scopes.into(), file: None }
    }

    pub(crate) fn is_revoked(&self) -> bool {
        self.file.as_ref().is_some_and(|file| !file.exists())
    }
}

/// The user's tokens. A change holds for every server at once.
#[derive(Clone, Debug)]
pub struct Tokens {
    dir: Utf8PathBuf,
}

impl Tokens {
    /// Opens the token store of the user in this environment.
    pub fn of(environment: &Environment) -> Result<Self> {
        Ok(Self { dir: environment.scratch_dir()?.join("server/tokens") })
    }

    /// Creates a token and returns its secret, which cannot be retrieved later.
    pub fn create(&self, name: &str, scopes: &[Scope]) -> Result<String> {
        if !(1..=64).contains(&name.len()) || name.contains(|it: char| it.is_whitespace() || it.is_control()) {
            return Err(Error::invalid("a token's name is one word of at most 64 bytes"));
        }
        if self.list().iter().any(|token| token.name == name) {
            return Err(Error::new(
                "name-taken",
                format!("a token called `{name}` exists; revoke it, or choose another name"),
            ));
        }
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(|error| Error::io("make a token", error))?;
        let secret = format!("slt_{}", BASE64_URL_SAFE_NO_PAD.encode(random));
        keep(&self.file(&secret), &to_value(&Token::new(name, scopes)).to_string()).map(|()| secret)
    }

    /// Lists the tokens, sorted by name.
    pub fn list(&self) -> Vec<Token> {
        let paths = self.dir.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path());
        let mut tokens: Vec<_> = paths.filter(|path| path.extension() == Some("json")).filter_map(read).collect();
        tokens.sort_by(|a, b| a.name.cmp(&b.name));
        tokens
    }

    /// Deletes every token with this name. Fails if there is none.
    pub fn revoke(&self, name: &str) -> Result<()> {
        // Two that were made at the same moment may share a name.
        let files: Vec<_> = self.list().into_iter().filter(|it| it.name == name).filter_map(|it| it.file).collect();
        if files.is_empty() {
            return Err(Error::new(
                "not-found",
                format!("no token is called `{name}`; `loopctl token list` shows them"),
            ));
        }
        files
            .iter()
            .try_for_each(|file| fs::remove_file(file).map_err(|error| Error::io(format!("remove {file}"), error)))
    }

    pub(crate) fn find(&self, secret: &str) -> Option<Token> {
        read(self.file(secret))
    }

    fn file(&self, secret: &str) -> Utf8PathBuf {
        self.dir.join(format!("{}.json", Digest::of_bytes(secret.as_bytes())))
    }
}

fn read(file: Utf8PathBuf) -> Option<Token> {
    let token = serde_json::from_slice(&fs::read(&file).ok()?).ok()?;
    Some(Token { file: Some(file), ..token })
}

/// Replaces one of the server's own files in one step. Only its owner can read it.
pub(crate) fn keep(path: &Utf8Path, text: &str) -> Result<()> {
    let write = |dir: &Utf8Path| -> io::Result<()> {
        let mut file = fs::create_dir_all(dir).and_then(|()| tempfile::NamedTempFile::new_in(dir))?;
        file.write_all(text.as_bytes()).and_then(|()| file.as_file().sync_all())?;
        Ok(file.persist(path).map(drop)?)
    };
    write(path.parent().unwrap_or(path)).map_err(|error| Error::io(format!("write {path}"), error))
}
