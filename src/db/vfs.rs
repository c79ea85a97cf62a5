//! A SQLite VFS that wraps the default one, and checks each page read from a database file.

#![expect(unsafe_code, reason = "SQLite's file layer has no safe interface")]

use std::ffi::{CStr, c_int, c_void};
use std::sync::LazyLock;
use std::{ptr, slice};

use rusqlite::ffi::{self, sqlite3_file, sqlite3_io_methods, sqlite3_vfs};

use super::damage::DatabaseName;
use super::page::BtreePage;

const NAME: &CStr = c"coldread";
const PAGE_SIZES: std::ops::RangeInclusive<usize> = 512..=1 << 16;

/// Our per-file state, stored after the default VFS's file object in the same allocation.
#[repr(C)]
struct CheckedFile {
    /// First, so that the file's pointer to its methods is also one to this.
    methods: sqlite3_io_methods,
    system: sqlite3_io_methods,
    database: DatabaseName,
}

/// The name to open files with. The first call registers it.
pub fn name() -> &'static CStr {
    static REGISTERED: LazyLock<()> = LazyLock::new(|| {
        // SAFETY: the default VFS is a static of SQLite's, and our copy of it is never freed.
        // If it cannot be registered, opening a file fails for want of it.
        unsafe {
            let Some(system) = system_vfs() else {
                return;
            };
            let own = sqlite3_vfs {
                szOsFile: (own_part_at(system) + size_of::<CheckedFile>()) as c_int,
                pNext: ptr::null_mut(),
                zName: NAME.as_ptr(),
                xOpen: Some(open),
                ..*system
            };
            ffi::sqlite3_vfs_register(Box::leak(own.into()), 0);
        }
    });
    *REGISTERED;
    NAME
}

fn system_vfs() -> Option<&'static sqlite3_vfs> {
    // SAFETY: a null name finds the default, which lasts as long as the process.
    unsafe { ffi::sqlite3_vfs_find(ptr::null()).as_ref() }
}

fn own_part_at(system: &sqlite3_vfs) -> usize {
    (system.szOsFile as usize).next_multiple_of(align_of::<CheckedFile>())
}

unsafe extern "C" fn open(
    vfs: *mut sqlite3_vfs,
    path: ffi::sqlite3_filename,
    file: *mut sqlite3_file,
    flags: c_int,
    flags_used: *mut c_int,
) -> c_int {
    let Some((system, open)) = system_vfs().and_then(|system| Some((system, system.xOpen?))) else {
        return ffi::SQLITE_CANTOPEN;
    };
    // SAFETY: the arguments are SQLite's own, and `vfs` is a copy of the system's. `file` has the
    // size that `name` asked for, is aligned to 8 bytes, and stays in place until it is closed.
    unsafe {
        let outcome = open(vfs, path, file, flags, flags_used);
        if outcome != ffi::SQLITE_OK || flags & ffi::SQLITE_OPEN_MAIN_DB == 0 || path.is_null() {
            return outcome;
        }
        let database = DatabaseName::of_file(CStr::from_ptr(path).to_bytes());
        if let (Some(database), Some(&methods)) = (database, (*file).pMethods.as_ref()) {
            let own: *mut CheckedFile = file.byte_add(own_part_at(system)).cast();
            own.write(CheckedFile {
                methods: sqlite3_io_methods {
                    xRead: Some(read),
                    ..methods
                },
                system: methods,
                database,
            });
            (*file).pMethods = own.cast();
        }
        outcome
    }
}

unsafe extern "C" fn read(
    file: *mut sqlite3_file,
    buffer: *mut c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    // SAFETY: only `open` installs this function, in the methods that start a `CheckedFile`.
    let own = unsafe { &*(*file).pMethods.cast::<CheckedFile>() };
    let (Some(read), Some(size_of_file)) = (own.system.xRead, own.system.xFileSize) else {
        return ffi::SQLITE_IOERR_READ;
    };
    // SAFETY: the arguments are SQLite's own.
    let outcome = unsafe { read(file, buffer, length, offset) };
    let length = length as usize;
    let is_a_page = PAGE_SIZES.contains(&length)
        && length.is_power_of_two()
        && (offset as usize).is_multiple_of(length);
    if outcome != ffi::SQLITE_OK || !is_a_page {
        return outcome;
    }
    // SAFETY: the read has just filled that many bytes.
    let bytes = unsafe { slice::from_raw_parts(buffer.cast::<u8>(), length) };
    // The index's rows have checksums of their own, and some of them are sparse bitmaps.
    let rows_may_hold_zeros = own.database == DatabaseName::Index;
    if BtreePage::read(bytes, offset == 0).is_none_or(|page| page.is_intact(rows_may_hold_zeros)) {
        return outcome;
    }

    // An overflow page starts with the next page's number, which from 128 GiB on can look like a
    // B-tree page's type byte.
    let mut file_size = 0;
    // SAFETY: the file is open, and the pointer is to a local.
    unsafe { size_of_file(file, &mut file_size) };
    let next_page = bytes
        .first_chunk()
        .map_or(0, |start| u32::from_be_bytes(*start));
    if offset > 0 && i64::from(next_page) <= file_size / length as i64 {
        return outcome;
    }
    own.database.note_damage();
    ffi::SQLITE_CORRUPT
}
