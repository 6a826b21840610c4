//! Reads the small text files that operators write.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, ensure};

const MAX_BYTES: u64 = 1 << 20;

/// Reads UTF-8, or UTF-16 with a byte order mark, which is what PowerShell's `>` writes.
pub fn read(path: &Path) -> anyhow::Result<String> {
    decode(path).with_context(|| format!("cannot read {}", path.display()))
}

fn decode(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is over {MAX_BYTES} bytes");
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line = line_at(&text, text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0));
        anyhow::bail!("line {line} is not {} text", encoding.name());
    }
    Ok(text.into_owned())
}

/// The number, from 1, of the line that holds this byte.
pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}
