//! The service as one client may use it, with access to that client's originals and notes alone.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;

use crate::metrics::RecoveredError;
use crate::service::Reference;
use crate::store::{Original, Owner, Store, StoredOriginal};

/// Whoever can start the MCP server can read the store's file, so the server asks for no key. This stands in for
/// one, and its line break keeps any HTTP header from naming it.
pub(crate) const MCP_CREDENTIAL: &[u8] = b"\nMCP";

#[derive(Clone)]
pub(crate) struct ClientContext {
    pub(crate) reference: Arc<Reference>,
    /// The client as the store knows it, or `None` if there is no store.
    owner: Option<Owner>,
    /// When the client sent its request.
    pub(crate) time: SystemTime,
}

impl ClientContext {
    pub(crate) fn new(reference: Arc<Reference>, credentials: &[&[u8]]) -> ClientContext {
        let owner = reference.store.as_ref().map(|store| store.owner(credentials.iter().copied()));
        ClientContext { reference, owner, time: SystemTime::now() }
    }

    /// The context for notes that hold no text, and must outlast a key that is renewed in mid-conversation.
    pub(crate) fn for_any_key(&self) -> ClientContext {
        ClientContext::new(self.reference.clone(), &[b"\nany key"])
    }

    pub(crate) fn owner(&self) -> Option<&Owner> {
        self.owner.as_ref()
    }

    /// Runs work that may block, once a worker is free. A panic in the work becomes an error.
    pub(crate) async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&ClientContext) -> T + Send + 'static,
    ) -> Result<T> {
        let permit = self.reference.workers.clone().acquire_owned().await?;
        let context = self.clone();
        let task = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work(&context)
        });
        Ok(task.await?)
    }

    /// Stores the originals, and says for each whether it can be fetched.
    pub(crate) fn keep_originals(&self, originals: &[Original<'_>]) -> Vec<bool> {
        if originals.is_empty() {
            return Vec::new();
        }
        let Some((store, owner)) = self.store() else {
            self.reference.metrics.report(RecoveredError::OriginalNotStored, None);
            return vec![false; originals.len()];
        };
        let outcome = store.keep(owner, originals);
        if outcome.is_kept.contains(&false) {
            self.reference.metrics.report(RecoveredError::OriginalNotStored, outcome.error.as_ref());
        }
        outcome.is_kept
    }

    pub(crate) fn original(&self, reference: &str) -> Result<Option<StoredOriginal>> {
        self.store().map_or(Ok(None), |(store, owner)| store.get(owner, reference))
    }

    /// Keeps these originals from expiring, whether they were stored for this client or by the MCP server.
    pub(crate) fn renew_originals(&self, references: &[&str]) {
        if !references.is_empty()
            && let Some((store, owner)) = self.store()
            && let Err(error) =
                store.renew(owner, references).and_then(|()| store.renew(&store.owner([MCP_CREDENTIAL]), references))
        {
            self.reference.metrics.report(RecoveredError::OriginalNotStored, Some(&error));
        }
    }

    /// Stores each note under its subject, for later turns of the same conversation, and says whether all are stored.
    pub(crate) fn add_notes(&self, notes: impl IntoIterator<Item = (String, String)>) -> bool {
        let Some((store, owner)) = self.store() else { return false };
        let stored = notes.into_iter().try_for_each(|(subject, note)| store.add_note(owner, &subject, &note));
        stored.inspect_err(|error| self.reference.metrics.report(RecoveredError::NoteNotStored, Some(error))).is_ok()
    }

    pub(crate) fn note(&self, subject: &str) -> Option<String> {
        self.store().and_then(|(store, owner)| store.note(owner, subject).ok()?)
    }

    fn store(&self) -> Option<(&Store, &Owner)> {
        self.reference.store.as_deref().zip(self.owner.as_ref())
    }
}
