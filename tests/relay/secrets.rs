//! What is pasted along with a secret is refused by name, and never becomes part of it.

use std::{fs, process::Command};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::fixture::*;

const SECRET: &str = "q8Zk/3vT+1xW9bN4mR7cY2hL5pD0sJ6fA+eU/gK3oIw=";
const KEYS: [&str; 5] = [
    "token_key",
    "control_credential",
    "admin_credential",
    "metrics_credential",
    "nats_credential",
];
/// Lines in which `@` stands for the secret, each with a word of its refusal.
const FAULTS: [(&str, &str); 25] = [
    ("@ # since May", "comment"),
    ("k1:@ #new", "comment"),
    ("@# since May", "comment"),
    ("@ // since May", "other words"),
    ("- @", "other words"),
    ("@\u{200b}", "zero-width space (U+200B)"),
    ("\u{200b}@", "character 1 is invisible"),
    ("\u{feff}@", "U+FEFF"),
    ("@\u{ad}@", "U+00AD"),
    ("@\u{a0}@", "no-break space"),
    ("@\tnew", "tab"),
    ("@–@", "dash"),
    ("\"@\"", "quotes"),
    ("'k1:@'", "quotes"),
    ("k1:`@`", "quotes"),
    ("\"@\",", "quotes"),
    ("[\"@\"]", "quotes"),
    ("“@”", "curly quote"),
    ("KEY=@", "name and ="),
    ("SIGNING=@", "name and ="),
    ("export JWT_SECRET=@", "name and ="),
    ("k1:JWT_SECRET=@", "name and ="),
    ("token_key = \"@\"", "name and ="),
    ("Bearer @", "Bearer"),
    ("Authorization: Bearer @", "Bearer"),
];

fn check() -> Command {
    let mut command = Command::new(program());
    command.args(["serve", "--check"]).env("RUST_LOG", "trace");
    command
}

#[track_caller]
fn assert_names(said: &str, words: &[&str]) {
    assert!(words.iter().all(|word| said.contains(word)), "{words:?}: {said}");
    assert!(!said.contains(&SECRET[..8]) && !said.contains(&SECRET[36..]), "{said}");
}

#[test]
fn each_fault_is_named_with_its_line_wherever_the_secret_comes_from() {
    let folder = Folder::new();
    // Each fault meets each source, and each kind of secret meets several faults.
    for ((line, cause), key) in FAULTS.into_iter().zip(KEYS.into_iter().cycle()) {
        let lines = ["# The secret".to_owned(), line.replace('@', SECRET)];
        let variable = format!("VIEWCAST_{}", key.to_uppercase());
        let file = folder.write("secret", lines.join("\r\n"));
        let config = folder.write("relay.toml", format!("\n\n{key} = {}", json!(lines)));
        let mut commands = [check(), check(), check()];
        commands[0].env(format!("{variable}_FILE"), &file);
        commands[1].env(&variable, lines.join("\n"));
        commands[2].arg("--config").arg(config);
        let places = [file.to_str().unwrap(), &variable, &format!("line 3: {key}")];
        for (mut command, place) in commands.into_iter().zip(places) {
            if key == "nats_credential" {
                command.env("VIEWCAST_TOKEN_KEY", KEY).arg("--nats=127.0.0.1:1");
            }
            let output = command.output().unwrap();
            assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0), "{line}");
            let place = format!("{place}: line 2: ");
            assert_names(&String::from_utf8(output.stderr).unwrap(), &[&place, cause]);
        }
    }
}

#[test]
fn what_generators_and_people_choose_is_taken_as_it_stands() {
    let random = (0..5000_u32).map(|seed| Sha256::digest(seed.to_le_bytes()));
    let generated = random
        .flat_map(|bytes| [BASE64_STANDARD.encode(bytes), BASE64_URL_SAFE.encode(&bytes[1..])]);
    let chosen = [
        KEY,
        "k1: 0123456789abcdef0123456789abcdef",
        "KEYS0123456789abcdef0123456789abcdef==",
        "django-insecure-7#x=w!k$2(m^9)_z+4@q%r&v*8-j=c#5",
        "'n\"4`Z;[u]~Q,7\\e<T>{2}|x?R.9/b=K",
        "Grüße aus Zürich, it's \"long\" enough",
        "user:pass=word",
        "Gru\u{308}ße, नमस्ते and a few more words",
    ];
    for secret in generated.chain(chosen.map(String::from)) {
        let entries = Secret::entries(&format!(" {secret}\u{a0}\r\n"), |it| Ok(it.to_owned()));
        assert_eq!(entries.unwrap(), [secret]);
    }
}

#[test]
fn a_space_beside_the_colon_of_a_nats_password_is_named() {
    let mut command = check();
    command.env("VIEWCAST_TOKEN_KEY", KEY).arg("--nats=127.0.0.1:1");
    let output = command.env("VIEWCAST_NATS_CREDENTIAL", format!("relay: {SECRET}")).output();
    assert_names(&String::from_utf8(output.unwrap().stderr).unwrap(), &["line 1", "a space"]);
}

#[tokio::test]
async fn a_fault_in_a_file_that_is_read_again_is_logged_and_the_old_secrets_stay() {
    let folder = Folder::new();
    let mut command = Relay::supervised_command();
    command.env_remove("VIEWCAST_TOKEN_KEY").env("RUST_LOG", "info");
    command.arg("--token-key-file").arg(folder.write("key", KEY));
    command.arg("--control-credential-file").arg(folder.write("control", CONTROL));
    command.arg("--timeouts-reload=10ms").stderr(fs::File::create(folder.path("log")).unwrap());
    let mut relay = Relay::spawn(&mut command);
    relay.credential = Some(CONTROL.into());
    let _game = relay.open().await;

    let files = ["key", "control"].into_iter().cycle();
    for (count, ((line, cause), file)) in FAULTS.into_iter().zip(files).enumerate() {
        folder.write(file, format!("\n{}\n", line.replace('@', SECRET)));
        relay.metric_becomes("reloads_total{result=\"failed\"}", count as f64 + 1.0).await;
        let logged = || {
            let log = fs::read_to_string(folder.path("log")).unwrap();
            log.lines().filter(|it| it.contains("cannot reload")).nth(count).map(String::from)
        };
        until(async || logged().is_some()).await;
        assert_names(&logged().unwrap(), &[file, "line 2: ", cause]);
    }
    relay.token(WORLD, 1).await;
    relay.connect("ws", &minted(json!({}))).await.unwrap();
}
