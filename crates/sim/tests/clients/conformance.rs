//! Holds the client to the vectors in `conformance/`, or writes them when `WRITE_VECTORS` is set.

use std::{env, fs, path::PathBuf};

use serde_json::{Map, Value};

use crate::player::Player;
use crate::recordings;

const TOLERANCE: f64 = 1e-5;

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../conformance")
}

fn write(name: &str, ops: Vec<Value>) {
    let (mut player, mut text) = (Player::default(), String::new());
    for mut op in ops {
        let expected = player.play(&op);
        let line = op.take().to_string();
        text += &format!("{},\"expect\":{expected}}}\n", &line[..line.len() - 1]);
    }
    fs::write(folder().join(name).with_extension("jsonl"), text).unwrap();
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
    for (name, ops) in recordings::all() {
        if env::var_os("WRITE_VECTORS").is_some() {
            write(name, ops);
        }
        let text = fs::read_to_string(folder().join(name).with_extension("jsonl")).unwrap();
        assert!(!text.is_empty(), "{name} is empty");
        let mut player = Player::default();
        for (number, line) in (1..).zip(text.lines()) {
            let op: Value = serde_json::from_str(line).unwrap();
            let got = player.play(&op);
            assert!(agree(&got, &op["expect"]), "{name}, line {number}: got {got} for {line}");
            if let Some(about) = op["about"].as_str() {
                assert_eq!(got["refused"] == true, !about.starts_with("valid"), "{about}");
            }
        }
    }
}
