//! Standard input and output as one async stream.

use std::io::{Read, Write};

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

const BUFFER_BYTES: usize = 64 << 10;

/// Gives the stream, and a task that ends once it is dropped and all of its output is written.
pub fn open() -> (DuplexStream, JoinHandle<()>) {
    let (ours, theirs) = tokio::io::duplex(BUFFER_BYTES);
    let (mut answers, mut requests) = tokio::io::split(theirs);
    let runtime = Handle::current();
    // A plain thread, so that a silent client never holds up the exit.
    std::thread::spawn(move || {
        let mut buffer = vec![0; BUFFER_BYTES];
        while let Ok(count @ 1..) = std::io::stdin().read(&mut buffer) {
            if runtime
                .block_on(requests.write_all(&buffer[..count]))
                .is_err()
            {
                break;
            }
        }
        let _ = runtime.block_on(requests.shutdown());
    });
    let printing = tokio::task::spawn_blocking(move || {
        let (mut buffer, mut stdout) = (vec![0; BUFFER_BYTES], std::io::stdout());
        while let Ok(count @ 1..) = Handle::current().block_on(answers.read(&mut buffer)) {
            if stdout.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
    });
    (ours, printing)
}
