//! The order of the modules in the relay and in the core. No import may run back up it.

use std::fs;
use std::path::{Path, PathBuf};

struct Crate {
    src: &'static str,
    /// The text of `lib.rs`.
    root: &'static str,
    /// A module may import only from the layers below its own.
    layers: &'static [&'static [&'static str]],
}

const RELAY: Crate = Crate {
    src: "src",
    root: include_str!("../src/lib.rs"),
    layers: &[
        &["server"],
        &["guards"],
        &["admin", "ingest", "transport"],
        &["session"],
        &["relay"],
        &["cluster"],
        &["api"],
        &["worlds"],
        &["auth", "journal", "outbox"],
        &["net"],
        &["reload"],
        &["memory", "telemetry"],
        &["config"],
        &["clock", "close", "process", "rpc", "text_file", "token_bucket"],
    ],
};
const CORE: Crate = Crate {
    src: "crates/core/src",
    root: include_str!("../crates/core/src/lib.rs"),
    layers: &[
        &["replicator"],
        &["connection"],
        &["inspect", "pack"],
        &["interest"],
        &["view"],
        &["encode"],
        &["apply"],
        &["expand"],
        &["world"],
        &["config", "threads"],
        &["collections", "error", "ids", "prefetch", "sink", "stats"],
    ],
};
/// The roots of crates, and the binary's own modules, which the library cannot import.
const UNLAYERED: [&str; 3] = ["lib", "main", "cli"];

#[test]
fn no_import_runs_back_up() {
    let mut faults = Vec::new();
    for package in [RELAY, CORE] {
        let src = Path::new(env!("CARGO_MANIFEST_DIR")).join(package.src);
        for file in rust_files(&src) {
            let path = file.strip_prefix(&src).unwrap();
            let upward = upward_imports(&package, path, &fs::read_to_string(&file).unwrap());
            faults
                .extend(upward.iter().map(|module| format!("{} imports {module}", file.display())));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_way_to_write_an_import_is_seen() {
    let cases = [
        ("worlds/actor.rs", "use crate::cluster::Log;", "cluster"),
        ("worlds/actor.rs", "use crate::{\n    clock::{now, cluster},\n    api::Call,\n};", "api"),
        ("worlds/actor.rs", "let log = super::super::cluster::log();", "cluster"),
        ("worlds/mod.rs", "use super::api;", "api"),
        ("worlds/mod.rs", "use crate::{Limits, Server};", "server"),
        ("admin/mod.rs", "use crate::{admin::Error, ingest};", "ingest"),
    ];
    for (path, code, expected) in cases {
        assert_eq!(upward_imports(&RELAY, Path::new(path), code), [expected], "{code}");
    }
    let code = "use crate::Replicator;";
    assert_eq!(upward_imports(&CORE, Path::new("world/store.rs"), code), ["replicator"]);
}

/// The modules that a file names and may not. `path` starts from `src/`.
fn upward_imports(package: &Crate, path: &Path, code: &str) -> Vec<String> {
    let path = path.with_extension("");
    let own = path.iter().next().unwrap().to_str().unwrap();
    // A unit test may drive its module through the layers above.
    if UNLAYERED.contains(&own) || path.ends_with("tests") {
        return Vec::new();
    }
    let own_layer = layer(package, own);
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let depth = path.iter().filter(|part| *part != "mod").count();
    let code = lines.collect::<String>().replace(&"super::".repeat(depth), "crate::");
    let names = code.split("crate::").skip(1).flat_map(first_names);
    let modules = names.filter(|name| !name.is_empty()).filter_map(|name| module_of(package, name));
    modules.filter(|module| module != own && layer(package, module) <= own_layer).collect()
}

/// The first name of each path that `text` starts with: `a` and `d` for `{a::{b, c}, d};`.
fn first_names(text: &str) -> Vec<&str> {
    let mut starts = vec![text];
    if text.starts_with('{') {
        let mut depth = 0;
        for (at, character) in text.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => starts.push(&text[at + 1..]),
                _ => {}
            }
        }
    }
    starts.into_iter().filter_map(|start| words(start.trim_start()).next()).collect()
}

/// The module that a name in the library's root is, or is exported from.
fn module_of(package: &Crate, name: &str) -> Option<String> {
    let mut exports = package.root.split("pub use ").skip(1);
    let export = exports.find(|rest| words(rest.split(';').next().unwrap()).any(|it| it == name));
    let module = export.and_then(|export| words(export).next()).unwrap_or(name);
    // An inline `mod tests` reaches its own file with `super::`, and those names are not the root's.
    package.layers.concat().contains(&module).then(|| module.to_owned())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_')
}

fn layer(package: &Crate, module: &str) -> usize {
    let layer = package.layers.iter().position(|layer| layer.contains(&module));
    layer.unwrap_or_else(|| panic!("give the module {module} a layer"))
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}
