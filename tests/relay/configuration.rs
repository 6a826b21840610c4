//! Flags, variables and the file, through `viewcast serve --check`.

use std::process::{Command, Output};

use serde_json::{Value, json};

use crate::fixture::*;

const PAGE: &str = include_str!("../../docs/configuration.md");
const FILE: &str = "# The relay in Zürich
clients = \"0.0.0.0:7401\"
token_key_file = 'token.key'

[limits]
worlds = 1_000
message_bytes = \"2 MiB\"
world.entities = 0x10

[timeouts]
stall = \"1m 30s\" # generous
";

/// `words` are flags, and variables as `NAME=VALUE`.
fn run(file: impl AsRef<[u8]>, words: &[&str]) -> (Output, Folder) {
    let folder = Folder::new();
    folder.write("token.key", KEY);
    let mut command = Command::new(program());
    command.args(["serve", "--check"]).env_remove("RUST_LOG");
    command.env("VIEWCAST_CONFIG", folder.write("relay.toml", file));
    for word in words {
        match word.split_once('=') {
            Some((name, value)) if !word.starts_with("--") => command.env(name, value),
            _ => command.arg(word),
        };
    }
    (command.output().unwrap(), folder)
}

/// Returns the effective configuration, with the file's folder called `FOLDER`.
fn effective(file: impl AsRef<[u8]>, words: &[&str]) -> Value {
    let (output, folder) = run(file, words);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut config: Value = serde_json::from_slice(&output.stdout).unwrap();
    if config["token_key_file"] == json!(folder.path("token.key")) {
        config["token_key_file"] = json!("FOLDER/token.key");
    }
    config
}

fn refusal(file: impl AsRef<[u8]>, words: &[&str]) -> String {
    let (output, _) = run(file, words);
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0), "{words:?}");
    String::from_utf8(output.stderr).unwrap()
}

/// Returns each dotted key with its value.
pub fn leaves(prefix: &str, table: &Value) -> Vec<(String, Value)> {
    let entries = table.as_object().unwrap().iter();
    let leaves = entries.flat_map(|(name, value)| match value {
        Value::Object(_) => leaves(&format!("{prefix}{name}."), value),
        _ => vec![(format!("{prefix}{name}"), value.clone())],
    });
    leaves.collect()
}

#[test]
fn flags_win_over_variables_which_win_over_the_file() {
    let file = "limits = { worlds = 1, sockets = 1, connections = 1 }\ntoken_key_file = 'none'";
    let key = format!("VIEWCAST_TOKEN_KEY={KEY}");
    let variables = ["VIEWCAST_LIMITS_SOCKETS=2\r", "VIEWCAST_LIMITS_CONNECTIONS=2", &key];
    let logs = ["RUST_LOG=trace", "VIEWCAST_LOG_FILTER=warn", "VIEWCAST_LOG_FORMAT=JSON"];
    let config = effective(file, &[&variables[..], &logs, &["--limits-connections=3"]].concat());
    let limits = ["worlds", "sockets", "connections"].map(|key| config["limits"][key].clone());
    assert_eq!(limits, [1, 2, 3]);
    assert_eq!(config["log"], json!({"filter": "warn", "format": "json"}));
    assert_eq!(
        (&config["token_key"], &config["token_key_file"]),
        (&json!("(hidden)"), &json!(null))
    );
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let config = effective(FILE, &[]);
    assert_eq!(config["token_key_file"], "FOLDER/token.key");
    assert_eq!(config["limits"]["message_bytes"], 2 << 20);
    assert_eq!(
        (&config["limits"]["worlds"], &config["limits"]["world"]["entities"]),
        (&json!(1000), &json!(16))
    );
    assert_eq!(config["timeouts"]["stall"], "1m 30s");

    let saved = |text: &str| {
        let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.into_bytes()]
    };
    for (good, bad) in saved(FILE).into_iter().zip(saved(&FILE.replace("1m 30s", "soon"))) {
        assert_eq!(effective(good, &[]), config);
        assert!(refusal(bad, &[]).contains("line 11: timeouts.stall"));
    }
}

#[test]
fn a_fault_in_the_file_is_named_with_its_key_and_line() {
    let cases = [
        (
            "[limits]\nwrlds = 1",
            "line 3: unknown key \"limits.wrlds\"; did you mean limits.worlds?",
        ),
        ("[limit]\nworlds = 1", "line 2: unknown key \"limit\"; did you mean limits?"),
        ("[log]\nadmin = '[::1]:1'", "line 3: unknown key \"log.admin\"; did you mean admin?"),
        ("limits = 5", "line 2: limits: it must be a table"),
        ("clients = 7401", "line 2: clients: \"7401\" is not an IP address and port"),
        ("limits.worlds = 0", "line 2: limits.worlds: \"0\" is not a whole number of 1 or more"),
        ("limits.worlds = -1", "line 2: limits.worlds: \"-1\" is not"),
        ("limits.worlds = 1.5", "line 2: limits.worlds: it must be a string, a whole number or"),
        ("limits.worlds = [1]", "line 2: limits.worlds: it must be"),
        ("limits.input_bytes = '4 KiBs'", "line 2: limits.input_bytes: \"4 KiBs\" is not a size"),
        (
            "limits.queued_tick_bytes = '4GiB'",
            "line 2: limits.queued_tick_bytes: \"4GiB\" is too large",
        ),
        ("timeouts.stall = 30", "line 2: timeouts.stall: \"30\" is not a time with its unit"),
        ("timeouts.stall = '5M'", "line 2: timeouts.stall: \"5M\" is not a time with its unit"),
        ("timeouts.stall = '0s'", "line 2: timeouts.stall: \"0s\" is not from 1ms"),
        ("timeouts.stall = '999years'", "line 2: timeouts.stall: \"999years\" is not from"),
        ("[timeouts]\nstall = 30s", "line 3: stall: not valid TOML"),
        ("[limits]\nworlds = 1\nworlds = 2", "line 4: worlds: not valid TOML: duplicate key"),
        (
            "tls.ports = ['client']",
            "line 2: tls.ports: \"client\" is not control, clients or admin",
        ),
        ("tls.ports = []", "line 2: tls.ports: it is empty"),
        ("log.format = 'xml'", "line 2: log.format: \"xml\" is not text or json"),
        ("log.filter = 'warning'", "line 2: log.filter: \"warning\" is not a level"),
        ("token_key = 'x'\ntoken_key_file = 'y'", "line 2: token_key: set this or token_key_file"),
    ];
    for (text, expected) in cases {
        let refusal = refusal(format!("# A comment\n{text}\n"), &[]);
        assert!(refusal.contains(&format!("relay.toml, {expected}")), "{refusal}");
    }
    assert!(refusal(b"\n# Z\xfcrich", &[]).contains("line 2 is not UTF-8"));
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let same = "metrics_credential = '0123456789abcdef'\nadmin_credential = '0123456789abcdef'";
    let cases = [
        ("limits.input_bytes = '1000TB'", "limits.input_bytes must be at most"),
        ("limits.message_bytes = '99999999PB'", "limits.message_bytes must be at most"),
        ("token_lifetime = '500ms'", "token_lifetime must be at least"),
        ("admin = '127.0.0.1:7400'", "control and admin are both 127.0.0.1:7400"),
        ("nats_credential = 'a:0123456789'", "nats_credential is set, so set nats"),
        ("nats_ca_file = 'ca.crt'", "nats_ca_file is set, so set nats"),
        ("nats_key_file = 'nats.key'", "nats_cert_file and nats_key_file go together"),
        (same, "metrics_credential is for reading only"),
        ("token_key_file = 'k1:0123456789abcdef'", "line 1: token_key_file: cannot read the file"),
        ("token_key_file = 'my-0123456789-signing-key'", "its name is not shown"),
        ("admin_credential_file = '0123456789-admin-credential'", "its name is not shown"),
        // A secret can look like any file's name.
        ("admin_credential_file = 'a/0123456789.key'", "line 1: admin_credential_file: cannot"),
        ("tls = { cert_file = 'token.key', key_file = '0123456789' }", "tls.key_file: cannot read"),
    ];
    for (text, expected) in cases {
        let refusal = refusal(text, &[]);
        assert!(refusal.contains(expected) && !refusal.contains("0123456789"), "{refusal}");
    }
}

#[test]
fn a_filter_hides_warnings_only_if_it_says_so() {
    for (filter, warns) in [
        ("RUST_LOG=warning", true),
        ("--log-filter=Viewcast=debug", true),
        ("RUST_LOG=error", false),
    ] {
        let (output, _) = run("", &[filter, "VIEWCAST_UNKNOWN=1"]);
        assert_eq!(
            String::from_utf8_lossy(&output.stderr).contains("VIEWCAST_UNKNOWN"),
            warns,
            "{filter}"
        );
    }
}

#[test]
fn a_fault_elsewhere_is_named_too() {
    let folder = Folder::new();
    let authority = Authority::new("any");
    let flag =
        |flag: &str, name, text: &str| format!("--{flag}={}", folder.write(name, text).display());
    let certificate = flag("tls-cert-file", "cert", &authority.issue(2100)[0]);
    let expired = flag("tls-cert-file", "expired", &authority.issue(2001)[0]);
    let key = flag("tls-key-file", "key", &authority.issue(2100)[1]);
    let twice = flag("token-key-file", "twice", &format!("a:{KEY}\na:{KEY}!"));
    let cases: [(&[&str], &str); 9] = [
        (&["VIEWCAST_LIMITS_WORLDS=many"], "VIEWCAST_LIMITS_WORLDS: \"many\" is not"),
        (&["VIEWCAST_ADMIN_CREDENTIAL="], "VIEWCAST_ADMIN_CREDENTIAL: it is empty"),
        (&["--timeouts-close=3"], "--timeouts-close: \"3\" is not"),
        (&["--config=absent.toml"], "cannot read absent.toml"),
        (&["--control=0.0.0.0:0"], "set control_credential_file"),
        (&[&twice], "twice: key 2 has the id of an earlier one"),
        (&[&certificate], "tls.cert_file and tls.key_file go together"),
        (&[&certificate, &key], "the key is not that of the first certificate"),
        (&[&expired, &key], "expired at 2001-01-01"),
    ];
    for (words, expected) in cases {
        let refusal = refusal("", words);
        assert!(refusal.contains(expected), "{refusal}");
    }
    let credential =
        format!("control_credential = '{CONTROL}'\nmetrics_credential = ['{METRICS}']");
    let config = effective(credential, &["--control=0.0.0.0:0", "--admin=[::]:0"]);
    assert!(config["admin"] == "[::]:0" && !config.to_string().contains("credential-for"));
}

#[test]
fn an_error_quotes_no_secret() {
    let files = [
        "token_key = 'hunter2'",
        "token_key = hunter2",
        "token_key = \"hunter2",
        "tokenkey = 'hunter2'",
        "token_key = 'hunter2 hunter2:hunter2'",
        "admin_credential = 'hunter2 hunter2 hunter2'",
        "hunter2==",
    ];
    for file in files {
        let refusal = refusal(file, &[]);
        assert!(refusal.contains("line 1") && !refusal.contains("hunter2"), "{refusal}");
    }
}

#[test]
fn an_unknown_variable_is_only_a_warning() {
    // Kubernetes sets the first three for Services named viewcast and viewcast-admin.
    let variables = [
        "VIEWCAST_PORT=tcp://10.0.0.1:7400",
        "VIEWCAST_SERVICE_HOST=10.0.0.1",
        "VIEWCAST_ADMIN_PORT_7402_TCP_ADDR=10.0.0.1",
        "VIEWCAST_LIMITS_WORLD=1",
        "VIEWCAST_ADMIN_PORT=7402",
    ];
    let (output, _) = run("", &variables);
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && log.lines().count() == variables.len(), "{log}");
    assert!(log.contains("VIEWCAST_LIMITS_WORLD; did you mean VIEWCAST_LIMITS_WORLDS?"), "{log}");
    assert_eq!(effective("", &variables), effective("", &[]));
}

#[test]
fn every_key_sets_its_own_value_and_no_other() {
    let defaults = leaves("", &effective("", &[]));
    let (mut expected, mut flags) = (defaults.clone(), Vec::new());
    for (number, (key, value)) in (1..).zip(&mut expected) {
        match key.split('.').next() {
            Some("limits") => *value = json!(number),
            Some("timeouts") => *value = json!(format!("1s {number}ms")),
            _ => continue,
        }
        flags.push(format!("--{}={}", key.replace(['.', '_'], "-"), value).replace('"', ""));
    }
    let flags: Vec<_> = flags.iter().map(String::as_str).collect();
    assert_eq!(leaves("", &effective("", &flags)), expected);
}

#[test]
fn the_page_has_every_key_with_its_default() {
    let cells = |row: &'static str| row.split('|').skip(1).map(str::trim).collect::<Vec<_>>();
    let rows: Vec<_> = PAGE.lines().filter(|row| row.starts_with("| `")).map(cells).collect();
    let mut documented: Vec<_> = rows.iter().map(|row| row[0].trim_matches('`')).collect();
    let defaults = effective("", &[]);
    let mut keys: Vec<_> = leaves("", &defaults).into_iter().map(|(key, _)| key).collect();
    documented.sort();
    keys.sort();
    assert_eq!(documented, keys);

    let with_default = rows.iter().filter(|row| row[1].starts_with('`'));
    let file: String = with_default.map(|row| format!("{} = {}\n", row[0], row[1])).collect();
    assert_eq!(effective(file.replace('`', ""), &[]), defaults);
}

#[test]
fn the_sample_on_the_page_loads() {
    let folder = Folder::new();
    let mut sample = PAGE.split("```toml").nth(1).unwrap().split("```").next().unwrap().to_owned();
    for (name, text) in ["tls.crt", "tls.key"].into_iter().zip(Authority::new("any").issue(2100)) {
        let here = format!("'{}'", folder.write(name, text).display());
        sample = sample.replace(&format!("\"/etc/viewcast/{name}\""), &here);
    }
    let config = effective(sample, &[]);
    assert_eq!(config["limits"]["world"]["entities"], 2_000_000);
    assert_eq!(config["tls"]["ports"], json!(["clients"]));
}
