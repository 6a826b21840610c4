//! Where a key or credential comes from.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::entry;
use crate::text_file;

/// Bounds the work for each token or request, which tries every entry in turn.
const MAX_ENTRIES: usize = 32;

/// Token keys, credentials or a private key. Its text is never printed.
#[derive(Clone)]
pub struct Secret {
    source: Source,
    /// The flag, variable or line that set the secret, for errors to name.
    pub(crate) origin: Option<String>,
}

#[derive(Clone)]
enum Source {
    Text(String),
    File(PathBuf),
}

impl Secret {
    /// A secret that lasts as long as the relay.
    pub fn text(text: impl Into<String>) -> Self {
        Self { source: Source::Text(text.into()), origin: None }
    }

    /// A secret that the relay reads again when the file changes.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { source: Source::File(path.into()), origin: None }
    }

    pub(crate) fn set_by(self, origin: &str) -> Self {
        Self { origin: Some(origin.to_owned()), ..self }
    }

    /// Show the path only after a successful `read`. Until then it may be the secret itself, given
    /// where a file's name was due.
    pub(crate) fn path(&self) -> Option<&Path> {
        match &self.source {
            Source::Text(_) => None,
            Source::File(path) => Some(path),
        }
    }

    pub(crate) fn read(&self) -> anyhow::Result<String> {
        match &self.source {
            Source::Text(text) => Ok(text.clone()),
            Source::File(path) => {
                std::fs::metadata(path).context(
                    "cannot read the file (its name is not shown, in case it is a secret)",
                )?;
                text_file::read(path)
            }
        }
    }

    /// Parses each line that is neither blank nor a comment. The result is never empty.
    pub fn entries<T>(
        text: &str,
        parse: impl Fn(&str) -> anyhow::Result<T>,
    ) -> anyhow::Result<Vec<T>> {
        let lines = text.lines().map(str::trim).zip(1..);
        let entries = lines
            .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
            .map(|(line, number)| {
                let parsed = entry::check(line).and_then(|()| parse(line));
                parsed.with_context(|| format!("line {number}"))
            })
            .collect::<anyhow::Result<Vec<_>>>()?;
        ensure!(!entries.is_empty(), "it has only blank lines, or comments that start with #");
        ensure!(entries.len() <= MAX_ENTRIES, "it has more than {MAX_ENTRIES} entries");
        Ok(entries)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret").finish_non_exhaustive()
    }
}
