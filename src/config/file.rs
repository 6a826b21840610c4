//! The TOML file. Its errors never quote a line, which could hold a secret.

use std::path::Path;

use anyhow::{Context, anyhow, bail};
use toml::de::{DeTable, DeValue};

use super::sources::{Setting, nearest};
use super::{Config, keys::keys};
use crate::text_file::{self, line_at};

struct File<'a> {
    path: &'a Path,
    text: &'a str,
}

pub(super) fn read(path: &Path) -> anyhow::Result<Vec<Setting>> {
    let text = text_file::read(path)?;
    let file = File { path, text: &text };
    let table = DeTable::parse(&text).map_err(|error| file.syntax_error(&error))?;
    let mut settings = Vec::new();
    file.collect("", table.get_ref(), &mut settings)?;
    Ok(settings)
}

impl File<'_> {
    fn place(&self, offset: usize) -> String {
        format!("{}, line {}", self.path.display(), line_at(self.text, offset))
    }

    fn collect(
        &self,
        prefix: &str,
        table: &DeTable<'_>,
        settings: &mut Vec<Setting>,
    ) -> anyhow::Result<()> {
        for (name, value) in table {
            let place = self.place(name.span().start);
            let name = format!("{prefix}{}", name.get_ref());
            let inner = format!("{name}.");
            if let Some(key) = keys().find(|key| key.name == name) {
                let origin = format!("{place}: {name}");
                let is_list = (key.slot)(&mut Config::default()).takes_a_list();
                let text = as_text(value.get_ref(), is_list).context(origin.clone())?;
                settings.push(Setting { key, text, origin });
            } else if keys().any(|key| key.name.starts_with(&inner)) {
                let table = value.get_ref().as_table();
                let refusal = || format!("{place}: {name}: it must be a table, written [{name}]");
                self.collect(&inner, table.with_context(refusal)?, settings)?;
            } else {
                bail!("{place}: unknown key {name:?}{}", suggestion(&name));
            }
        }
        Ok(())
    }

    fn syntax_error(&self, error: &toml::de::Error) -> anyhow::Error {
        let offset = error.span().map_or(0, |span| span.start);
        let line = self.text.lines().nth(line_at(self.text, offset) - 1).unwrap_or("");
        let name = line.split(['=', ':']).next().unwrap_or("").trim();
        let is_key = keys().any(|key| key.name == name || last_word(key.name) == name);
        let name = if is_key { format!("{name}: ") } else { String::new() };
        anyhow!("{}: {name}not valid TOML: {}", self.place(offset), error.message())
    }
}

/// The value as a variable or a flag would give it.
fn as_text(value: &DeValue<'_>, is_list: bool) -> anyhow::Result<String> {
    match value {
        DeValue::String(text) => Ok(text.to_string()),
        DeValue::Boolean(is_on) => Ok(is_on.to_string()),
        DeValue::Integer(number) => {
            let number = i128::from_str_radix(number.as_str(), number.radix());
            Ok(number.ok().context("the number is too large")?.to_string())
        }
        DeValue::Array(items) if is_list => {
            let items = items.iter().map(|item| as_text(item.get_ref(), false));
            Ok(items.collect::<anyhow::Result<Vec<_>>>()?.join("\n"))
        }
        other => {
            bail!(
                "it must be a string, a whole number or a boolean; this is a TOML {}",
                other.type_str()
            )
        }
    }
}

/// Suggests the same key in another table, or else one that is spelled much the same.
fn suggestion(name: &str) -> String {
    let names = || keys().map(|key| key.name.to_owned());
    let tables = names().filter_map(|name| Some(name.rsplit_once('.')?.0.to_owned()));
    match names().find(|known| last_word(known) == last_word(name)) {
        Some(known) => format!("; did you mean {known}?"),
        None => nearest(name, names().chain(tables)),
    }
}

fn last_word(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}
