//! Where a key or credential comes from.

use std::{fmt, path::PathBuf};

use anyhow::{Context, ensure};

/// Each is tried in turn, for every token or request.
const MAX_ENTRIES: usize = 32;

/// Token keys or credentials, one to a line. It never prints.
#[derive(Clone)]
pub struct Secret(pub(crate) Source);

#[derive(Clone)]
pub(crate) enum Source {
    Text(String),
    File(PathBuf),
}

impl Secret {
    /// One that lasts as long as the relay.
    pub fn text(text: impl Into<String>) -> Self {
        Self(Source::Text(text.into()))
    }

    /// One that the relay reads again when the file changes.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self(Source::File(path.into()))
    }

    /// Parses each line that is neither blank nor a comment. There is at least one.
    pub fn entries<T>(
        text: &str,
        parse: impl Fn(&str) -> anyhow::Result<T>,
    ) -> anyhow::Result<Vec<T>> {
        let lines = text.lines().map(str::trim).zip(1..);
        let entries = lines
            .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
            .map(|(line, number)| parse(line).with_context(|| format!("line {number}")))
            .collect::<anyhow::Result<Vec<_>>>()?;
        ensure!(!entries.is_empty(), "it has only blank lines, or comments that start with #");
        ensure!(entries.len() <= MAX_ENTRIES, "it has more than {MAX_ENTRIES} entries");
        Ok(entries)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Source::Text(_) => f.write_str("Secret::text(..)"),
            Source::File(path) => write!(f, "Secret::file({path:?})"),
        }
    }
}
