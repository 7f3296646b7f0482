//! The originals that a compressing proxy left out, and the history of its savings, in one SQLite file.
//!
//! Invariants:
//! - Only its user can read the file, and only an original's owner can get it back.
//! - An original that is said to be kept has reached the disk, and comes back byte for byte.
//! - It holds no credential, and knows nothing of how text is compressed.
//! - Several processes may share it.

mod history;
mod originals;

use std::fs::{DirBuilder, File, Permissions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use pressgauge_wire::Digest;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

pub use history::{Day, Tally, Tokens};
pub use originals::{Entry, Kept, Original, Purge, Stored};

const FORMAT: i32 = 1;
const APPLICATION: i32 = i32::from_be_bytes(*b"prsg");
const PRIVATE_FILE: u32 = 0o600;
const PRIVATE_FOLDER: u32 = 0o700;
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Store {
    connection: Mutex<Connection>,
    salt: Vec<u8>,
    limits: Limits,
}

#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Limits {
    /// How long an original is kept after its last use.
    pub time_to_live: Duration,
    /// Of all originals together. Those nearest to expiry make room.
    pub max_bytes: u64,
}

/// Whoever holds some credentials, known by a salted hash of them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Owner(String);

/// What a write must survive.
#[derive(Clone, Copy)]
enum Durability {
    PowerCut,
    Crash,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { time_to_live: Duration::from_secs(24 * 3600), max_bytes: 1 << 30 }
    }
}

impl Store {
    /// Creates the file if it is missing.
    pub fn open(path: &Path, limits: Limits) -> Result<Store> {
        let connection = connect(path).with_context(|| format!("cannot open the store {}", path.display()))?;
        let salt = connection.query_row("SELECT salt FROM store", [], |row| row.get(0));
        let salt = salt.with_context(|| format!("the store {} is damaged", path.display()))?;
        Ok(Store { connection: Mutex::new(connection), salt, limits })
    }

    /// Whether an error of this crate means that the disk takes no more.
    pub fn is_out_of_room(error: &anyhow::Error) -> bool {
        use std::io::ErrorKind::{QuotaExceeded, StorageFull};
        let code = error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code);
        matches!(code, Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
            || error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| matches!(error.kind(), StorageFull | QuotaExceeded))
    }

    pub fn owner<'a>(&'a self, credentials: impl IntoIterator<Item = &'a [u8]>) -> Owner {
        Owner(Digest::of_all([self.salt.as_slice()].into_iter().chain(credentials)).to_string())
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write<T>(&self, durability: Durability, work: impl FnOnce(&Transaction<'_>) -> Result<T>) -> Result<T> {
        let mut connection = self.connection();
        connection.execute_batch(match durability {
            Durability::PowerCut => "PRAGMA synchronous = FULL",
            Durability::Crash => "PRAGMA synchronous = NORMAL",
        })?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let done = work(&transaction)?;
        transaction.commit()?;
        Ok(done)
    }
}

fn connect(path: &Path) -> Result<Connection> {
    // An absolute path is never taken for a URI or for `:memory:`.
    let path = std::path::absolute(path)?;
    DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(path.parent().unwrap_or(&path))?;
    // SQLite gives its other files the mode of this one. Closing a file that is in use would drop its locks.
    match File::options().write(true).create_new(true).mode(PRIVATE_FILE).open(&path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => return Err(error.into()),
        _ => {}
    }
    let mut connection = Connection::open(&path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let about = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
    match transaction.query_row(about, [], |row| <(i32, i32, i32)>::try_from(row))? {
        (APPLICATION, FORMAT, _) => {}
        (APPLICATION, format, _) => bail!("it has format {format}, which takes a newer pressgauge"),
        (0, 0, 0) => {
            transaction.execute_batch(include_str!("schema.sql"))?;
            transaction
                .execute_batch(&format!("PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {FORMAT}"))?;
        }
        _ => bail!("it is another program's database"),
    }
    transaction.commit()?;
    std::fs::set_permissions(&path, Permissions::from_mode(PRIVATE_FILE))?;
    connection
        .execute_batch("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 8000000")?;
    Ok(connection)
}

fn milliseconds(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

fn now() -> i64 {
    milliseconds(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}
