//! Standard input and output as one async stream.

use std::io::{Read, Write};

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::runtime::Handle;

const BUFFER_BYTES: usize = 64 << 10;

/// Plain threads do the blocking, so that a silent client never holds up the exit.
pub fn open() -> DuplexStream {
    let (ours, theirs) = tokio::io::duplex(BUFFER_BYTES);
    let (mut answers, mut requests) = tokio::io::split(theirs);
    let runtime = Handle::current();
    std::thread::spawn(move || {
        let mut buffer = vec![0; BUFFER_BYTES];
        while let Ok(count @ 1..) = std::io::stdin().read(&mut buffer)
            && runtime.block_on(requests.write_all(&buffer[..count])).is_ok()
        {}
        let _ = runtime.block_on(requests.shutdown());
    });
    ours
}
