//! The order of the modules in `src/`. No import may run back up it.

use std::fs;
use std::path::{Path, PathBuf};

/// A module may import only from the layers below its own.
const LAYERS: &[&[&str]] = &[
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
    &["telemetry"],
    &["config"],
    &["clock", "close", "process", "rpc", "text_file"],
];
/// The roots of the two crates, and the binary's own modules, which the library cannot import.
const UNLAYERED: [&str; 3] = ["lib", "main", "cli"];

#[test]
fn no_import_runs_back_up() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut faults = Vec::new();
    for file in rust_files(&src) {
        let path = file.strip_prefix(&src).unwrap();
        let upward = upward_imports(path, &fs::read_to_string(&file).unwrap());
        faults.extend(upward.iter().map(|module| format!("{} imports {module}", path.display())));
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
        assert_eq!(upward_imports(Path::new(path), code), [expected], "{code}");
    }
}

/// The modules that a file names and may not. `path` starts from `src/`.
fn upward_imports(path: &Path, code: &str) -> Vec<String> {
    let path = path.with_extension("");
    let own = path.iter().next().unwrap().to_str().unwrap();
    // A unit test may drive its module through the layers above.
    if UNLAYERED.contains(&own) || path.ends_with("tests") {
        return Vec::new();
    }
    let own_layer = layer(own);
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let depth = path.iter().filter(|part| *part != "mod").count();
    let code = lines.collect::<String>().replace(&"super::".repeat(depth), "crate::");
    let names = code.split("crate::").skip(1).flat_map(first_names);
    let modules = names.filter(|name| !name.is_empty()).filter_map(module_of);
    modules.filter(|module| module != own && layer(module) <= own_layer).collect()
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
fn module_of(name: &str) -> Option<String> {
    let mut exports = include_str!("../src/lib.rs").split("pub use ").skip(1);
    let export = exports.find(|rest| words(rest.split(';').next().unwrap()).any(|it| it == name));
    let module = export.and_then(|export| words(export).next()).unwrap_or(name);
    // An inline `mod tests` reaches its own file with `super::`, and those names are not the root's.
    LAYERS.concat().contains(&module).then(|| module.to_owned())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_')
}

fn layer(module: &str) -> usize {
    let layer = LAYERS.iter().position(|layer| layer.contains(&module));
    layer.unwrap_or_else(|| panic!("give the module {module} a place in LAYERS"))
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
