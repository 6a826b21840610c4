//! Values that follow their files, so that keys, credentials and certificates change with no restart.
//!
//! Files are polled and compared whole: Kubernetes swaps a mounted secret through symbolic links,
//! which watchers and modification times both miss.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::Context;
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use crate::Secret;
use crate::telemetry::Telemetry;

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
    secrets: Vec<Secret>,
    replace: Replace,
    /// The last reading, good or bad, so that each change is reported once.
    seen: Result<Vec<String>, String>,
    is_failing: bool,
}

/// All the files of one relay.
#[derive(Default)]
pub(crate) struct Reloader {
    watched: Mutex<Vec<Watched>>,
    wake: Notify,
}

impl Reloader {
    /// Reads a value now, and keeps it current. `parse` gets the text of each secret.
    pub fn watch<T: Send + Sync + 'static>(
        &self,
        name: &'static str,
        secrets: Vec<Secret>,
        parse: impl Fn(&[String]) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<Current<T>> {
        let texts = read(name, &secrets)?;
        let value = parse(&texts).with_context(|| describe(name, &secrets))?;
        let current = Arc::new(RwLock::new(Arc::new(value)));
        // A pipe can be read only once.
        if secrets.iter().all(|secret| secret.path().is_some_and(Path::is_file)) {
            let current = current.clone();
            let replace: Replace = Box::new(move |texts| {
                let value = Arc::new(parse(texts)?);
                *current.write() = value;
                Ok(())
            });
            let watched = Watched { name, secrets, replace, seen: Ok(texts), is_failing: false };
            self.watched.lock().push(watched);
        }
        Ok(Current(current))
    }

    /// Has the files read now, and not at the next interval.
    pub fn reload_now(&self) {
        self.wake.notify_one();
    }

    /// Returns only if there is nothing to watch.
    pub async fn run(self: Arc<Self>, interval: Duration, telemetry: Arc<Telemetry>) {
        while !self.watched.lock().is_empty() {
            let _ = tokio::time::timeout(interval, self.wake.notified()).await;
            let (reloader, telemetry) = (self.clone(), telemetry.clone());
            let _ = tokio::task::spawn_blocking(move || reloader.reload_changed(&telemetry)).await;
        }
    }

    fn reload_changed(&self, telemetry: &Telemetry) {
        let mut all = self.watched.lock();
        for watched in all.iter_mut() {
            let reading =
                read(watched.name, &watched.secrets).map_err(|error| format!("{error:#}"));
            if reading == watched.seen {
                continue;
            }
            let outcome = match &reading {
                Ok(texts) => (watched.replace)(texts).map_err(|error| format!("{error:#}")),
                Err(error) => Err(error.clone()),
            };
            let what = describe(watched.name, &watched.secrets);
            match &outcome {
                Ok(()) => tracing::info!(what, "reloaded"),
                Err(error) => tracing::error!(what, error, "cannot reload; keeping what was there"),
            }
            watched.seen = reading;
            watched.is_failing = outcome.is_err();
            telemetry.reloaded(outcome.is_ok());
        }
        telemetry.reload_failing.set(all.iter().filter(|each| each.is_failing).count() as f64);
    }
}

/// Reads a secret that the relay does not follow.
pub(crate) fn read_once<T>(
    name: &str,
    secret: &Secret,
    parse: impl Fn(&str) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let secrets = std::slice::from_ref(secret);
    parse(&read(name, secrets)?[0]).with_context(|| describe(name, secrets))
}

fn read(name: &str, secrets: &[Secret]) -> anyhow::Result<Vec<String>> {
    let read =
        |secret: &Secret| secret.read().context(secret.origin.clone().unwrap_or(name.into()));
    secrets.iter().map(read).collect()
}

/// Names secrets that have been read, so that their paths are known to be paths.
fn describe(name: &str, secrets: &[Secret]) -> String {
    let paths: Vec<_> =
        secrets.iter().filter_map(Secret::path).map(Path::to_string_lossy).collect();
    if paths.is_empty() {
        return secrets[0].origin.clone().unwrap_or(name.into());
    }
    format!("{name} in {}", paths.join(" and "))
}
