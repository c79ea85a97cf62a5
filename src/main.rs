use mimalloc::sys::mi_option_purge_delay;

/// The system's allocator makes threads wait for each other, or else keeps each one's peak.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By default freed memory is kept for seconds, and the peaks of a scan and of queries add up.
const MILLIS_TO_KEEP_FREED_MEMORY: std::ffi::c_long = 10;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mi_option_purge_delay, MILLIS_TO_KEEP_FREED_MEMORY);
    configure_sqlite_memory();
    coldread::run()
}

/// SQLite still uses the system's allocator.
#[expect(unsafe_code, reason = "neither setting has a safe interface")]
fn configure_sqlite_memory() {
    // Its statistics take a process-wide lock for each allocation.
    // SAFETY: this option takes one integer, and no other thread has started yet.
    unsafe { rusqlite::ffi::sqlite3_config(rusqlite::ffi::SQLITE_CONFIG_MEMSTATUS, 0) };

    // glibc gives each thread a heap that keeps what it once held. Large queries take turns on
    // different threads, so their page caches would add up.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if std::env::var_os("MALLOC_ARENA_MAX").is_none() {
        // SAFETY: it takes two integers, and no other thread has started yet.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}
