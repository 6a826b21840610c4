//! Checks the client and the encoder against the vectors in `conformance/`.

use std::{env, fs, path::PathBuf};

use serde_json::{Map, Value, json};
use viewcast_client::Welcome;
use viewcast_wire::{Datagram, Records, RelayMessage};

use crate::recordings;
use crate::runner::VectorRunner;

const TOLERANCE: f64 = 1e-5;

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../conformance")
}

/// Each file's name and text.
fn files() -> Vec<(String, String)> {
    let names = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().file_name());
    let names = names.map(|name| name.into_string().unwrap()).filter(|it| it.ends_with(".jsonl"));
    let files: Vec<_> = names
        .map(|name| (name.clone(), fs::read_to_string(folder().join(name)).unwrap()))
        .collect();
    assert!(!files.is_empty(), "there are no vectors");
    files
}

fn parse(line: &str) -> Value {
    serde_json::from_str(line).unwrap()
}

/// Puts the operation first and its result last, so that the line is easy to read.
fn line_of(mut op: Value, expected: &Value) -> String {
    op.as_object_mut().unwrap().remove("expect");
    format!("{},\"expect\":{expected}}}\n", op.to_string().strip_suffix('}').unwrap())
}

fn agree(got: &Value, expected: &Value) -> bool {
    let same_keys = |a: &Map<_, _>, b: &Map<_, _>| a.keys().eq(b.keys());
    match (got, expected) {
        (Value::Number(a), Value::Number(b)) => {
            (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() <= TOLERANCE
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            same_keys(a, b) && a.iter().all(|(key, a)| agree(a, &b[key]))
        }
        _ => got == expected,
    }
}

#[test]
fn the_vectors_hold() {
    for (name, text) in files() {
        assert!(!text.is_empty(), "{name} is empty");
        let mut runner = VectorRunner::default();
        for (number, line) in (1..).zip(text.lines()) {
            let op = parse(line);
            let got = runner.run(&op);
            assert!(agree(&got, &op["expect"]), "{name}, line {number}: got {got} for {line}");
            if let Some(expected) = op.get("input_limits") {
                let bytes = hex::decode(op["bytes"].as_str().unwrap()).unwrap();
                let it = Welcome::decode(&bytes).unwrap();
                let limits = json!([it.max_input_bytes, it.inputs_per_second, it.inputs_at_once]);
                assert_eq!(&limits, expected, "{name}, line {number}");
            }
            if let Some(about) = op["about"].as_str() {
                assert_eq!(got["refused"] == true, !about.starts_with("valid"), "{about}");
            }
        }
    }
}

/// A decoder that took a new encoding beside the old would pass the vectors, and old clients fail.
#[test]
fn the_encoder_still_writes_the_recorded_bytes() {
    let mut messages = 0;
    for (name, text) in files() {
        for op in text.lines().map(parse).filter(|op| op["about"].is_null()) {
            let Some(recorded) = op["bytes"].as_str() else { continue };
            assert_eq!(
                hex::encode(encode_again(&hex::decode(recorded).unwrap())),
                recorded,
                "{name}"
            );
            messages += 1;
        }
    }
    assert!(messages > 300, "only {messages} messages");
}

fn encode_again(message: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    let records: Records<'_> = match RelayMessage::decode(message) {
        Ok(RelayMessage::Welcome(welcome)) => return welcome.to_vec(),
        Ok(RelayMessage::Frame(frame)) => {
            frame.header.encode(&mut out);
            frame.records
        }
        _ => {
            let datagram = Datagram::decode(message).unwrap();
            datagram.header.encode(&mut out);
            datagram.records
        }
    };
    records.for_each(|record| record.unwrap().encode(&mut out));
    out
}

/// Records the files that are missing. In the others, messages and their results stay as they are.
#[test]
#[ignore = "it changes the vectors"]
fn write_vectors() {
    for (name, ops) in recordings::all() {
        let path = folder().join(name).with_extension("jsonl");
        let (mut runner, mut text) = (VectorRunner::default(), String::new());
        if path.exists() {
            for line in fs::read_to_string(&path).unwrap().lines() {
                let op = parse(line);
                let got = runner.run(&op);
                let is_kept = op["bytes"].is_string() || agree(&got, &op["expect"]);
                text += &if is_kept { format!("{line}\n") } else { line_of(op, &got) };
            }
        } else {
            text.extend(ops.into_iter().map(|op| line_of(op.clone(), &runner.run(&op))));
        }
        fs::write(path, text).unwrap();
    }
}
