//! Locks, secrets and other small files in the data folder.

use std::io::Write;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use anyhow::{Context, Result, bail};

/// Opens `NAME.lock` in the data folder, unlocked. A lock on it ends with the file or the process.
pub fn lock_file(data_dir: &Path, name: &str) -> Result<std::fs::File> {
    let path = data_dir.join(format!("{name}.lock"));
    std::fs::create_dir_all(data_dir)
        .and_then(|()| std::fs::File::create(&path))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Writes aside with mode 0600, syncs, then renames: a crash leaves the old file or the new.
pub fn write_private(path: &Path, text: &str) -> Result<()> {
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    let write = || -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        if rustix::process::geteuid().is_root() {
            // Keep the folder's owner, so the daemon can read a key that root rotated. Not every
            // file system supports this.
            let owner = folder.metadata()?;
            let _ = fchown(file.as_file(), Some(owner.uid()), Some(owner.gid()));
        }
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        std::fs::File::open(folder)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// The free space on the disk that holds `path`, or will once it is made.
pub fn free_bytes(path: &Path) -> Option<u64> {
    let path = std::path::absolute(path).ok()?;
    let disk = path
        .ancestors()
        .find_map(|at| rustix::fs::statvfs(at).ok())?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// The secret in `data_dir/keys/NAME`, which is made on first use and never replaced.
pub fn kept_secret(data_dir: &Path, name: &str) -> Result<String> {
    const SHORTEST: usize = 32;
    let folder = data_dir.join("keys");
    let turn = lock_file(&folder, "keys")?;
    turn.lock()?;
    let path = folder.join(name);
    let secret = match crate::util::text::read_file(&path, 4096) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            let mut random = [0; 32];
            getrandom::fill(&mut random).map_err(anyhow::Error::msg)?;
            let secret = alloy::hex::encode(random);
            write_private(&path, &format!("{secret}\n"))?;
            secret
        }
        kept => kept.with_context(|| format!("cannot read {}", path.display()))?,
    };
    if secret.trim().len() < SHORTEST {
        let path = path.display();
        bail!("{path} is damaged; restore it, or delete it and void all that it vouched for");
    }
    Ok(secret.trim().to_owned())
}
