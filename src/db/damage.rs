//! Recognizes database corruption in an error, and records which files this process found damaged.
//!
//! The record is global because damage is also detected where there is no `App`, as in the VFS.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use rusqlite::ErrorCode;

static DAMAGED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];
/// An error showed damage, and did not say in which file.
static SUSPECTED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DatabaseName {
    Index,
    Reports,
    Directory,
}

/// Its message includes the folder, if known. Show remote callers [`DatabaseName::damage`] instead.
#[derive(Debug, thiserror::Error)]
#[error("{}", folder.join(database.damage()).display())]
pub struct Damaged {
    pub database: DatabaseName,
    folder: PathBuf,
}

impl DatabaseName {
    /// The one whose loss matters most is first.
    const ALL: [Self; 3] = [Self::Reports, Self::Index, Self::Directory];

    /// The file's stem, and its section in `schema.sql`.
    pub const fn stem(self) -> &'static str {
        match self {
            Self::Index => "index",
            Self::Reports => "reports",
            Self::Directory => "directory",
        }
    }

    pub(super) fn of_file(path: &[u8]) -> Option<Self> {
        let without_ending = path.strip_suffix(b".sqlite")?;
        let mut all = Self::ALL.into_iter();
        all.find(|database| without_ending.ends_with(database.stem().as_bytes()))
    }

    /// Names the file and the remedy.
    pub fn damage(self) -> String {
        let remedy = match self {
            Self::Index => {
                "stop coldread and run `coldread reindex --all`, which keeps reports and keys"
            }
            Self::Reports => {
                "move the data folder aside and run `coldread restore BACKUP`; \
                 `coldread backup` saves what can still be read"
            }
            Self::Directory => {
                "stop coldread and delete it with its -wal and -shm files; it is filled again"
            }
        };
        format!("{}.sqlite is damaged; {remedy}", self.stem())
    }

    /// Builds the error, and records the file as damaged.
    pub fn damaged_in(self, folder: impl Into<PathBuf>) -> Damaged {
        self.note_damage();
        Damaged {
            database: self,
            folder: folder.into(),
        }
    }

    pub fn note_damage(self) {
        DAMAGED[self as usize].store(true, Ordering::Relaxed);
    }

    pub fn note_repair(self) {
        DAMAGED[self as usize].store(false, Ordering::Relaxed);
    }

    pub fn is_damaged(self) -> bool {
        DAMAGED[self as usize].load(Ordering::Relaxed)
    }

    pub fn all_damaged() -> Vec<Self> {
        Vec::from_iter(Self::ALL.into_iter().filter(|one| one.is_damaged()))
    }
}

/// Whether SQLite found its file malformed, or a column held what coldread never writes there.
pub fn is_damage(error: &rusqlite::Error) -> bool {
    use rusqlite::Error::*;
    let is_wrong_value = matches!(
        error,
        FromSqlConversionFailure(..) | InvalidColumnType(..) | Utf8Error(..)
    );
    let code = error.sqlite_error_code();
    is_wrong_value
        || matches!(
            code,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
        )
}

/// If `failure` shows damage, records that and returns a message that is safe for remote callers.
pub fn damage_in(failure: &anyhow::Error) -> Option<String> {
    if let Some(damaged) = failure.downcast_ref::<Damaged>() {
        return Some(damaged.database.damage());
    }
    let mut causes = failure.chain().filter_map(|cause| cause.downcast_ref());
    causes.any(is_damage).then(|| {
        SUSPECTED.store(true, Ordering::Relaxed);
        "a database is damaged; /ready and `coldread doctor` name it".to_owned()
    })
}

/// Whether damage has been met in an unknown file since the last call.
pub fn take_suspicion() -> bool {
    SUSPECTED.swap(false, Ordering::Relaxed)
}
