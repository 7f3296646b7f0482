//! The originals that a compressing proxy left out, and the history of its savings, in one SQLite file.
//!
//! Invariants:
//! - Only its user can read the file, and only an original's owner can get it back.
//! - An original that is said to be kept has reached the disk, and comes back byte for byte.
//! - It holds no credential, and knows nothing of how text is compressed.
//! - Several processes may share it.

mod history;
mod notes;
mod originals;

use std::fs::{File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
pub use history::{Day, Money, Tally, Tokens};
pub use originals::{Entry, KeepOutcome, Original, Purge, StoredOriginal};
use pressgauge_protocol::Digest;
use pressgauge_support::{PRIVATE_FILE, create_private_folder};
use rusqlite::{Connection, ErrorCode, Params, TransactionBehavior};

/// Each script takes a store from the format before it to its own. A new store goes through them all.
const FORMATS: [&str; 2] = [include_str!("format_1.sql"), include_str!("format_2.sql")];
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"prsg");
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Store {
    connection: Mutex<Connection>,
    salt: Vec<u8>,
    limits: Limits,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// How long an original is kept after its last use.
    pub time_to_live: Duration,
    /// The most that all originals together may take up. Those nearest to expiry are evicted to make room.
    pub max_bytes: u64,
}

/// Whoever holds some credentials, known by a salted hash of them.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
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
    /// Opens a store, and creates its file if that is missing.
    pub fn open(path: &Path, limits: Limits) -> Result<Store> {
        let connection = connect(path).with_context(|| format!("cannot open the store {}", path.display()))?;
        let salt = connection.query_row("SELECT salt FROM store", [], |row| row.get(0));
        let salt = salt.with_context(|| format!("the store {} is damaged", path.display()))?;
        Ok(Store { connection: Mutex::new(connection), salt, limits })
    }

    /// Whether an error of this crate means that the disk takes no more.
    pub fn is_out_of_room(error: &anyhow::Error) -> bool {
        let code = error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code);
        let kind = error.downcast_ref::<std::io::Error>().map(std::io::Error::kind);
        matches!(code, Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
            || matches!(kind, Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
    }

    pub fn owner<'a>(&'a self, credentials: impl IntoIterator<Item = &'a [u8]>) -> Owner {
        Owner(Digest::of_all([self.salt.as_slice()].into_iter().chain(credentials)).to_string())
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `work` in one transaction.
    fn write<T>(&self, durability: Durability, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.connection();
        connection.execute_batch(match durability {
            Durability::PowerCut => "PRAGMA synchronous = FULL",
            Durability::Crash => "PRAGMA synchronous = NORMAL",
        })?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let result = work(&transaction)?;
        transaction.commit()?;
        Ok(result)
    }
}

fn connect(path: &Path) -> Result<Connection> {
    // An absolute path is never taken for a URI or for `:memory:`.
    let path = std::path::absolute(path)?;
    create_private_folder(path.parent().unwrap_or(&path))?;
    // The file is created here because SQLite gives its other files the same mode. One that exists is not opened,
    // since closing it again would drop this process's locks on it.
    match File::options().write(true).create_new(true).mode(PRIVATE_FILE).open(&path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
        _ => {}
    }
    let mut connection = Connection::open(&path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let identify = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
    let format = match transaction.query_row(identify, [], |row| <(i32, u16, i32)>::try_from(row))? {
        (APPLICATION_ID, format, _) => format,
        (0, 0, 0) => 0,
        _ => bail!("it is another program's database"),
    };
    let scripts = FORMATS
        .get(format.into()..)
        .with_context(|| format!("it has format {format}, which takes a newer pressgauge"))?;
    for (script, format) in scripts.iter().zip(format + 1..) {
        transaction.execute_batch(script)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", format)?;
    }
    transaction.commit()?;
    std::fs::set_permissions(&path, Permissions::from_mode(PRIVATE_FILE))?;
    connection
        .execute_batch("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 8000000")?;
    Ok(connection)
}

/// Runs a statement that is compiled only once, and returns how many rows it changed.
fn execute(connection: &Connection, statement: &str, parameters: impl Params) -> Result<usize> {
    Ok(connection.prepare_cached(statement)?.execute(parameters)?)
}

fn milliseconds(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

/// The time as the store keeps it, in milliseconds since 1970.
fn now() -> i64 {
    milliseconds(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}
