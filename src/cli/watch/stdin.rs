//! Standard input, as lines of bytes.

use std::io::{self, BufRead, Read};

use anyhow::anyhow;
use tokio::sync::mpsc;

/// This is far more than a relay takes as an input, and only stops an endless line filling memory.
const MAX_LINE_BYTES: usize = 1 << 20;

/// Yields each line without its newline, until the input ends.
pub(super) fn lines() -> io::Result<mpsc::Receiver<anyhow::Result<Vec<u8>>>> {
    let (sender, receiver) = mpsc::channel(16);
    // This is a thread, because a pending read of Tokio's stdin keeps the process from exiting.
    std::thread::Builder::new().name("stdin".into()).spawn(move || {
        let mut stdin = io::stdin().lock();
        loop {
            let mut line = Vec::new();
            match stdin.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line) {
                Ok(0) => return,
                Ok(_) => line.pop_if(|last| *last == b'\n'),
                // This happens under `nohup`, where there is still something to watch.
                Err(error) => return eprintln!("no inputs: cannot read standard input: {error}"),
            };
            let line = match line.len() {
                ..=MAX_LINE_BYTES => Ok(line),
                _ => Err(anyhow!("a line on standard input is over {MAX_LINE_BYTES} bytes")),
            };
            if sender.blocking_send(line).is_err() {
                return;
            }
        }
    })?;
    Ok(receiver)
}
