//! The kinds of value that a key can have: how each is read from text, and shown.

use std::path::{Path, PathBuf};
use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use bytesize::ByteSize;
use serde_json::{Value, json};
use tracing_subscriber::{EnvFilter, filter::LevelFilter};

use super::{LogFormat, Port, Secret, check::check_nats_url};

/// The longest time allowed: longer than anyone means, and short enough for the clock's arithmetic.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

/// A field of the configuration, by the kind of value that it takes.
pub(super) enum Slot<'a> {
    Address(&'a mut SocketAddr),
    Switch(&'a mut bool),
    Count(&'a mut usize),
    Count32(&'a mut u32),
    Size(&'a mut usize),
    Size32(&'a mut u32),
    Time(&'a mut Duration),
    File(&'a mut Option<PathBuf>),
    SecretText(&'a mut Option<Secret>),
    SecretFile(&'a mut Option<Secret>),
    Ports(&'a mut Vec<Port>),
    NatsUrls(&'a mut Vec<String>),
    Name(&'a mut String),
    Format(&'a mut LogFormat),
    Filter(&'a mut String),
}

impl Slot<'_> {
    /// A relative path starts from `folder`. A list has an item to a line.
    pub fn set(self, text: &str, folder: &Path, origin: &str) -> anyhow::Result<()> {
        // Stray spaces come with variables, and a carriage return with a Windows file of them.
        let text = text.trim();
        ensure!(!text.is_empty(), "it is empty");
        let not = |what: &str| format!("{text:?} is not {what}");
        match self {
            Self::Address(slot) => {
                let what = "an IP address and port, such as 127.0.0.1:7400";
                *slot = text.parse().ok().with_context(|| not(what))?;
            }
            Self::Switch(slot) => {
                *slot = text.parse().ok().with_context(|| not("true or false"))?
            }
            Self::Count(slot) => *slot = count(text)?,
            Self::Count32(slot) => *slot = count(text)?,
            Self::Size(slot) => *slot = size(text)?,
            Self::Size32(slot) => *slot = size(text)?,
            Self::Time(slot) => {
                // Whoever writes 5M means minutes, and would get months.
                let time = humantime::parse_duration(text).ok().filter(|_| !text.contains('M'));
                *slot =
                    time.with_context(|| not("a time with its unit, such as 250ms, 10s or 5m"))?;
                let range = Duration::from_millis(1)..=LONGEST;
                ensure!(range.contains(slot), not("from 1ms to 365 days"));
            }
            Self::File(slot) => *slot = Some(folder.join(text)),
            Self::SecretText(slot) => *slot = Some(Secret::text(text).set_by(origin)),
            Self::SecretFile(slot) => *slot = Some(Secret::file(folder.join(text)).set_by(origin)),
            Self::Ports(slot) => {
                *slot = text.split([',', '\n']).map(Port::named).collect::<Result<_, _>>()?;
            }
            Self::NatsUrls(slot) => {
                *slot = text.split([',', '\n']).map(|url| url.trim().to_owned()).collect();
                slot.iter().try_for_each(|url| check_nats_url(url))?;
            }
            Self::Name(slot) => {
                viewcast_core::check_world_name("it", text)?;
                *slot = text.to_owned();
            }
            Self::Format(slot) => {
                *slot = match text.to_lowercase().as_str() {
                    "text" => LogFormat::Text,
                    "json" => LogFormat::Json,
                    _ => bail!(not("text or json")),
                };
            }
            Self::Filter(slot) => {
                // A lone word would be taken for a module's name, and silence everything else.
                let is_word = |part: &&str| !part.contains(['=', '[']);
                let mut words = text.split(',').filter(is_word);
                ensure!(
                    words.all(|word| word.parse::<LevelFilter>().is_ok())
                        && EnvFilter::try_new(text).is_ok(),
                    not("a level (error, warn, info, debug, trace) or a list with MODULE=LEVEL")
                );
                *slot = text.to_owned();
            }
        }
        Ok(())
    }

    pub fn get(&self) -> Value {
        match self {
            Self::Address(address) => json!(address),
            Self::Switch(is_on) => json!(is_on),
            Self::Count(number) | Self::Size(number) => json!(number),
            Self::Count32(number) | Self::Size32(number) => json!(number),
            Self::Time(time) => json!(humantime::format_duration(**time).to_string()),
            Self::File(path) => json!(path.as_deref().map(Path::to_string_lossy)),
            Self::SecretFile(Some(secret)) => json!(secret.path().map(Path::to_string_lossy)),
            Self::SecretText(Some(secret)) if secret.path().is_none() => json!("(hidden)"),
            Self::SecretFile(None) | Self::SecretText(_) => Value::Null,
            Self::Ports(ports) => ports.iter().map(|port| port.name()).collect(),
            Self::NatsUrls(urls) => json!(urls),
            Self::Format(LogFormat::Text) => json!("text"),
            Self::Format(LogFormat::Json) => json!("json"),
            Self::Filter(text) | Self::Name(text) => json!(text),
        }
    }

    /// The value as a person would write it in a flag, or `None` if it is not set.
    pub fn shown(&self) -> Option<String> {
        let size = |bytes| format!("{:.0}", ByteSize(bytes).display().iec()).replace(' ', "");
        let text = match self {
            Self::Size(bytes) => size(**bytes as u64),
            Self::Size32(bytes) => size(u64::from(**bytes)),
            _ if self.get().is_null() => String::new(),
            _ => self.get().to_string().replace(['"', '[', ']'], ""),
        };
        Some(text).filter(|text| !text.is_empty())
    }

    /// What `--help` calls the value. A secret has no flag, since other users can see arguments.
    pub fn placeholder(&self) -> Option<&'static str> {
        Some(match self {
            Self::Address(_) => "ADDR",
            Self::Switch(_) => "BOOL",
            Self::Count(_) | Self::Count32(_) => "N",
            Self::Size(_) | Self::Size32(_) => "SIZE",
            Self::Time(_) => "TIME",
            Self::File(_) | Self::SecretFile(_) => "FILE",
            Self::Ports(_) => "PORTS",
            Self::NatsUrls(_) => "URL",
            Self::Name(_) => "NAME",
            Self::Format(_) => "FORMAT",
            Self::Filter(_) => "FILTER",
            Self::SecretText(_) => return None,
        })
    }

    pub fn takes_a_list(&self) -> bool {
        matches!(self, Self::Ports(_) | Self::NatsUrls(_) | Self::SecretText(_))
    }
}

fn count<T: TryFrom<u64>>(text: &str) -> anyhow::Result<T> {
    let number = text.replace('_', "").parse().ok().filter(|&number| number > 0);
    fit(text, number.with_context(|| format!("{text:?} is not a whole number of 1 or more"))?)
}

fn size<T: TryFrom<u64>>(text: &str) -> anyhow::Result<T> {
    let bytes = text.replace('_', "").parse::<ByteSize>().ok().filter(|bytes| bytes.0 > 0);
    let refusal = || format!("{text:?} is not a size of 1 byte or more, such as 4096 or 16MiB");
    fit(text, bytes.with_context(refusal)?.0)
}

fn fit<T: TryFrom<u64>>(text: &str, number: u64) -> anyhow::Result<T> {
    T::try_from(number).map_err(|_| anyhow!("{text:?} is too large"))
}
