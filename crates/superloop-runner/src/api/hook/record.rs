//! What the hooks keep about a conversation between their calls.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;

use camino::Utf8PathBuf;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use superloop_core::internal::{Conversation, Globs};
use superloop_protocol::{Digest, Settings, Snapshot, to_value};

use crate::config::settings;
use crate::config::user_secrets::user_secrets;
use crate::error::{Context, ErrorKind, Result};
use crate::git::repository::Repository;
use crate::sys::disk::{remove_expired, write_if_changed};
use crate::sys::environment::Environment;

const CONVERSATION: &str = "conversation.json";
const CHECKOUT: &str = "checkout.json";

/// One conversation in one checkout, locked while this is held.
pub(super) struct Record {
    dir: Utf8PathBuf,
    pub(super) conversation: Conversation,
    _lock: File,
}

/// The last snapshot, which holds for as long as the checkout has the same fingerprint.
#[derive(Serialize, Deserialize)]
struct Checkout {
    fingerprint: Digest,
    work: Snapshot,
    head: Snapshot,
}

impl Record {
    pub(super) fn open(session: &str, repository: &Repository, environment: &Environment) -> Result<Self> {
        let root = environment.scratch_dir()?.join("conversations");
        let dir = root.join(format!("{:.32}", Digest::of_value(&json!([session, repository.top]))));
        if !dir.exists() {
            remove_expired(&root);
        }
        // It holds copies of uncommitted files.
        DirBuilder::new().recursive(true).mode(0o700).create(&dir).cannot("create", &dir)?;
        let lock = File::open(&dir).and_then(|lock| lock.lock().map(|()| lock)).cannot("lock", &dir)?;
        let mut record = Self { dir, conversation: Conversation::default(), _lock: lock };
        // A conversation whose record cannot be read starts again from `HEAD`.
        record.conversation = record.load(CONVERSATION).unwrap_or_default();
        Ok(record)
    }

    pub(super) fn objects(&self) -> Utf8PathBuf {
        self.dir.join("objects")
    }

    /// The checkout as it stands, and `HEAD`. The user's repository gains no object.
    pub(super) fn snapshot(&self, repository: &Repository, environment: &Environment) -> Result<(Snapshot, Snapshot)> {
        let before = repository.fingerprint()?;
        if let Some(last) = self.load::<Checkout>(CHECKOUT).filter(|last| before.as_ref() == Some(&last.fingerprint)) {
            return Ok((last.work, last.head));
        }
        let scratch = repository.with_scratch_objects(&self.objects())?;
        let head = scratch.snapshot_of("HEAD")?.ok_or(ErrorKind::NoCommit)?;
        let secrets = user_secrets(environment, &settings::of_user(Settings::default(), &repository.top, environment)?);
        let work = scratch.snapshot_to_judge(&Globs::default(), &secrets)?.0.snapshot;
        // After an edit made meanwhile, the snapshot may match neither fingerprint.
        if let Some(fingerprint) = repository.fingerprint()?.filter(|after| before.as_ref() == Some(after)) {
            self.store(CHECKOUT, &Checkout { fingerprint, work: work.clone(), head: head.clone() })?;
        }
        Ok((work, head))
    }

    pub(super) fn save(&self) -> Result<()> {
        self.store(CONVERSATION, &self.conversation)
    }

    fn load<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&std::fs::read(self.dir.join(name)).ok()?).ok()
    }

    fn store(&self, name: &str, value: &impl Serialize) -> Result<()> {
        write_if_changed(&self.dir.join(name), to_value(value).to_string())
    }
}
