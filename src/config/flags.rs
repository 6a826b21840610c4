//! The keys, as the flags of `viewcast serve`.

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};

use super::Config;
use super::keys::{Key, keys};
use super::sources::Setting;

const EPILOGUE: &str = "\
Each flag with a value is also a variable and a key of the file: --limits-worlds is
VIEWCAST_LIMITS_WORLDS, and worlds under [limits]. A secret can be given itself in either
of those, as VIEWCAST_TOKEN_KEY or token_key, but not as a flag.";

/// `--config`, and a flag for each key.
pub struct Flags {
    pub(super) file: Option<PathBuf>,
    pub(super) settings: Vec<Setting>,
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        let file = Arg::new("config")
            .long("config")
            .env("VIEWCAST_CONFIG")
            .value_name("FILE")
            .value_parser(value_parser!(PathBuf))
            .help("A TOML file. Flags win over VIEWCAST_* variables, which win over it");
        command.arg(file).args(keys().filter_map(flag)).after_help(EPILOGUE)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

fn flag(key: &Key) -> Option<Arg> {
    let mut defaults = Config::default();
    let slot = (key.slot)(&mut defaults);
    let mut help = key.help.trim().trim_end_matches('.').to_owned();
    if let Some(default) = slot.shown() {
        help += &format!(" [default: {default}]");
    }
    let heading = match key.name.split(['.', '_']).next() {
        Some("nats" | "cluster") => Some("Cluster"),
        Some("limits") => Some("Limits"),
        Some("timeouts") => Some("Timeouts"),
        _ => None,
    };
    let flag = Arg::new(key.name).long(key.flag()).value_name(slot.placeholder()?);
    Some(flag.help(help).help_heading(heading))
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |key: &'static Key| {
            let text = matches.try_get_one::<String>(key.name).ok()??.clone();
            Some(Setting { key, text, origin: format!("--{}", key.flag()) })
        };
        let settings = keys().filter_map(given).collect();
        Ok(Self { file: matches.get_one("config").cloned(), settings })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
