//! Declares each key once. Its field, default, variable, flag and help all follow from that.

use serde_json::Value;

use super::limits::WORLD_KEYS;
use super::{Cluster, Config, Limits, Log, Timeouts, Tls, slot::Slot};

pub(super) struct Key {
    /// The name in the file, with a dot after each table.
    pub name: &'static str,
    pub help: &'static str,
    pub slot: fn(&mut Config) -> Slot<'_>,
}

/// Declares a struct, its `Default` and its `KEYS`. The struct's name is followed by the prefix of
/// its keys and by its place in a [`Config`].
///
/// A field is a key if it has a `kind`, which is a variant of [`Slot`]. The first line of its
/// comment is its help. A secret also has a `file`, and so a second key that ends in `_file`.
macro_rules! table {
    (
        $(#[$attribute:meta])*
        pub struct $table:ident($prefix:literal, |$config:ident| $place:expr) {$(
            #[doc = $help:literal]
            $(#[doc = $more:literal])*
            $field:ident: $type:ty = $default:expr $(, kind: $kind:ident)? $(, file: $file:ident)?;
        )*}
    ) => {
        $(#[$attribute])*
        #[derive(Debug, Clone)]
        pub struct $table {$(
            #[doc = $help]
            $(#[doc = $more])*
            pub $field: $type,
        )*}

        impl Default for $table {
            fn default() -> Self {
                Self { $($field: $default),* }
            }
        }

        impl $table {
            pub(in crate::config) const KEYS: &[Key] = &[$(
                $(Key {
                    name: concat!($prefix, stringify!($field)),
                    help: $help,
                    slot: |$config| Slot::$kind(&mut $place.$field),
                },)?
                $(Key {
                    name: concat!($prefix, stringify!($field), "_file"),
                    help: $help,
                    slot: |$config| Slot::$file(&mut $place.$field),
                },)?
            )*];
        }
    };
}
pub(super) use table;

/// Every key, in the order of `--help`.
pub(super) fn keys() -> impl Iterator<Item = &'static Key> {
    [Config::KEYS, Tls::KEYS, Cluster::KEYS, Log::KEYS, Limits::KEYS, WORLD_KEYS, Timeouts::KEYS]
        .into_iter()
        .flatten()
}

impl Key {
    pub fn variable(&self) -> String {
        format!("VIEWCAST_{}", self.name.replace('.', "_").to_uppercase())
    }

    /// The flag's name, without the leading dashes.
    pub fn flag(&self) -> String {
        self.name.replace(['.', '_'], "-")
    }
}

impl Config {
    /// Every key's value, nested as in the file, with no secret.
    pub fn effective(&self) -> Value {
        let (mut config, mut tables) = (self.clone(), Value::Null);
        for key in keys() {
            let place = key.name.split('.').fold(&mut tables, |table, name| &mut table[name]);
            *place = (key.slot)(&mut config).get();
        }
        tables
    }
}
