//! Values that follow their files, so that keys, credentials and certificates change with no restart.
//!
//! Files are polled and compared whole: Kubernetes swaps a mounted secret through symbolic links,
//! which watchers and modification times both miss.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::Context;
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use crate::config::Source;
use crate::telemetry::Telemetry;
use crate::text_file;

/// The newest good value.
pub(crate) struct Current<T>(Arc<RwLock<Arc<T>>>);

impl<T> Current<T> {
    pub fn get(&self) -> Arc<T> {
        self.0.read().clone()
    }
}

type Replace = Box<dyn Fn(&[String]) -> anyhow::Result<()> + Send>;

struct Watched {
    name: &'static str,
    sources: Vec<Source>,
    replace: Replace,
    /// The last reading, good or bad, so that each change is reported once.
    seen: Result<Vec<String>, String>,
    is_failing: bool,
}

/// All the files of one relay.
#[derive(Default)]
pub(crate) struct Reloader {
    watched: Mutex<Vec<Watched>>,
    asked: Notify,
}

impl Reloader {
    /// Reads a value now, and keeps it current. `parse` gets the text of each source.
    pub fn watch<T: Send + Sync + 'static>(
        &self,
        name: &'static str,
        sources: Vec<Source>,
        parse: impl Fn(&[String]) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<Current<T>> {
        let texts = read(&sources).context(name)?;
        let value = parse(&texts).with_context(|| describe(name, &sources))?;
        let current = Arc::new(RwLock::new(Arc::new(value)));
        // A pipe can be read only once.
        if sources.iter().all(|source| matches!(source, Source::File(path) if path.is_file())) {
            let current = current.clone();
            let replace: Replace = Box::new(move |texts| {
                let value = Arc::new(parse(texts)?);
                *current.write() = value;
                Ok(())
            });
            let watched = Watched { name, sources, replace, seen: Ok(texts), is_failing: false };
            self.watched.lock().push(watched);
        }
        Ok(Current(current))
    }

    /// Cuts short the wait for the next look.
    pub fn ask(&self) {
        self.asked.notify_one();
    }

    /// Returns only if there is nothing to watch.
    pub async fn run(self: Arc<Self>, interval: Duration, telemetry: Arc<Telemetry>) {
        while !self.watched.lock().is_empty() {
            let _ = tokio::time::timeout(interval, self.asked.notified()).await;
            let (reloader, telemetry) = (self.clone(), telemetry.clone());
            let _ = tokio::task::spawn_blocking(move || reloader.look(&telemetry)).await;
        }
    }

    fn look(&self, telemetry: &Telemetry) {
        let mut all = self.watched.lock();
        for watched in all.iter_mut() {
            let reading = read(&watched.sources).map_err(|error| format!("{error:#}"));
            if reading == watched.seen {
                continue;
            }
            let outcome = match &reading {
                Ok(texts) => (watched.replace)(texts).map_err(|error| format!("{error:#}")),
                Err(error) => Err(error.clone()),
            };
            let what = describe(watched.name, &watched.sources);
            match &outcome {
                Ok(()) => tracing::info!(what, "reloaded"),
                Err(error) => tracing::error!(what, error, "cannot reload; keeping what was there"),
            }
            (watched.seen, watched.is_failing) = (reading, outcome.is_err());
            telemetry.reloaded(outcome.is_ok());
        }
        telemetry.reload_failing.set(all.iter().filter(|each| each.is_failing).count() as f64);
    }
}

fn read(sources: &[Source]) -> anyhow::Result<Vec<String>> {
    let read = |source: &Source| match source {
        Source::Text(text) => Ok(text.clone()),
        Source::File(path) if may_be_a_secret(path) => {
            anyhow::bail!(
                "there is no such file; its name is not shown, as it looks like a secret. \
                 Put the secret in a file, and give that file's name"
            )
        }
        Source::File(path) => text_file::read(path),
    };
    sources.iter().map(read).collect()
}

/// A secret that was given where its file's name was due.
fn may_be_a_secret(path: &Path) -> bool {
    const USUAL_NAMES: [&str; 4] =
        ["token-key", "control-credential", "admin-credential", "metrics-credential"];
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_usual = USUAL_NAMES.contains(&&*name);
    name.len() >= 16 && !is_usual && path.extension().is_none() && !path.exists()
}

fn describe(name: &str, sources: &[Source]) -> String {
    let path = |source: &Source| match source {
        Source::Text(_) => None,
        Source::File(path) => Some(path.display().to_string()),
    };
    match sources.iter().filter_map(path).collect::<Vec<_>>().join(" and ") {
        paths if paths.is_empty() => name.to_owned(),
        paths => format!("{name} in {paths}"),
    }
}
