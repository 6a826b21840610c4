//! Layers the sources: flags win over variables, then come the file and the defaults.

use std::path::Path;

use anyhow::{Context, bail};

use super::keys::{Key, keys};
use super::{Config, Flags, file};

/// The variables that stand for a command's own flag, and not for a key.
const OTHER_VARIABLES: [&str; 2] = ["VIEWCAST_CONFIG", "VIEWCAST_TOKEN"];

/// One key's value, from one source.
pub(super) struct Setting {
    pub key: &'static Key,
    pub text: String,
    /// What an error names: the flag, the variable, or the line and the key.
    pub origin: String,
}

impl Flags {
    /// The configuration, and warnings to give once the log has started.
    pub fn load(self) -> anyhow::Result<(Config, Vec<String>)> {
        let mut config = Config::default();
        if let Ok(filter) = std::env::var("RUST_LOG")
            && !filter.is_empty()
        {
            config.log.filter = filter;
        }
        if let Some(path) = &self.file {
            apply(&file::read(path)?, path.parent().unwrap_or(path), &mut config)?;
        }
        let (variables, warnings) = variables()?;
        apply(&variables, Path::new(""), &mut config)?;
        apply(&self.settings, Path::new(""), &mut config)?;
        Ok((config, warnings))
    }
}

fn apply(settings: &[Setting], folder: &Path, config: &mut Config) -> anyhow::Result<()> {
    for Setting { key, text, origin } in settings {
        let is_its_file = |other: &&Setting| other.key.name.strip_suffix("_file") == Some(key.name);
        if let Some(other) = settings.iter().find(is_its_file) {
            bail!("{origin}: set this or {}, not both", other.key.name);
        }
        (key.slot)(config).set(text, folder, origin).with_context(|| origin.clone())?;
    }
    Ok(())
}

/// The settings in the environment, and a warning for each unknown variable. Those are not errors,
/// because other programs set them too: Kubernetes does, for a Service named `viewcast`.
fn variables() -> anyhow::Result<(Vec<Setting>, Vec<String>)> {
    let (mut settings, mut warnings) = (Vec::new(), Vec::new());
    for (name, value) in std::env::vars_os() {
        let Some(name) = name.to_str().filter(|name| name.starts_with("VIEWCAST_")) else {
            continue;
        };
        if let Some(key) = keys().find(|key| key.variable() == name) {
            let text = value.into_string().ok().with_context(|| format!("{name} is not UTF-8"))?;
            settings.push(Setting { key, text, origin: name.to_owned() });
        } else if !OTHER_VARIABLES.contains(&name) {
            let suggestion = nearest(name, keys().map(Key::variable));
            warnings.push(format!("ignoring the unknown variable {name}{suggestion}"));
        }
    }
    Ok((settings, warnings))
}

/// The end of a sentence that suggests the nearest name, if any is near.
pub(super) fn nearest(name: &str, known: impl Iterator<Item = String>) -> String {
    let name = name.to_lowercase();
    let nearest = known.map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), known));
    let near = nearest.min().filter(|&(distance, _)| distance <= 3);
    near.map_or(String::new(), |(_, known)| format!("; did you mean {known}?"))
}
