//! How a relay reaches NATS: credentials, TLS, and what it says when it cannot.

use std::{process::Command, sync::Arc};

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::fixture::*;

const RIGHT: &str = "open-sesame-5c1f0b";
const WRONG: &str = "open-barley-9e27aa";

/// Asserts that two nodes serve one world, and tell nobody the secret.
async fn assert_works(command: impl Fn() -> Command, secret: &str) {
    let talkative = || {
        let mut command = command();
        command.env("RUST_LOG", "trace");
        Node::spawn(command)
    };
    let (owner, follower) = tokio::join!(talkative(), talkative());
    let mut game = owner.open_with([at(2, 2.0)]).await;
    let mut client = follower.watch(1, 1).await;
    assert_eq!(view(&client), [(1, 0.0), (2, 2.0)]);
    assert_eq!(game.event_of(id(&client)).await, "connected");
    assert_heard(&mut client, &mut game).await;
    assert!(!follower.log().contains(secret), "it is in the log");
    assert!(!follower.get("/v1/config").await.1.contains(secret), "it is in /v1/config");
}

/// Asserts that the relay exits with one of these words for the cause, and without any secret.
async fn assert_fails(command: Command, causes: &[&str], secret: &str) {
    let mut command = tokio::process::Command::from(command);
    let output = soon(command.kill_on_drop(true).output()).await.unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(1), "{said}");
    let cause = said.lines().rfind(|line| line.starts_with("error: ")).unwrap().to_lowercase();
    assert!(causes.iter().any(|it| cause.contains(it)), "{said}");
    assert!(!said.contains(secret) && !said.contains(KEY), "{said}");
}

fn with_credential(nats: &Nats, credential: &str) -> Command {
    let mut command = Node::command(&nats.url("nats"));
    command.env("VIEWCAST_NATS_CREDENTIAL", credential);
    command
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_user_and_password() {
    let nats =
        Nats::start(&format!("authorization {{ user: relay, password: \"a:{RIGHT}\" }}")).await;
    assert_works(|| with_credential(&nats, &format!("relay:a:{RIGHT}")), RIGHT).await;
    assert_fails(with_credential(&nats, &format!("relay:{WRONG}")), &["authoriz"], WRONG).await;
    assert_fails(Node::command(&nats.url("nats")), &["authoriz"], RIGHT).await;
    let in_url = nats.url("nats").replace("//", &format!("//relay:{RIGHT}@"));
    assert_fails(Node::command(&in_url), &["nats_credential"], RIGHT).await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_token_from_a_file() {
    let nats = Nats::start(&format!("authorization {{ token: \"{RIGHT}\" }}")).await;
    let folder = Folder::new();
    let with_file = |token: &str| {
        let mut command = Node::command(&nats.url("nats"));
        command.arg("--nats-credential-file").arg(folder.write(&token[..7], format!("{token}\n")));
        command
    };
    assert_works(|| with_file(RIGHT), RIGHT).await;
    assert_fails(with_file(WRONG), &["authoriz"], WRONG).await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn an_nkey() {
    let keys = [(); 2].map(|()| nkeys::KeyPair::new_user());
    let users = format!("authorization {{ users: [{{ nkey: {} }}] }}", keys[0].public_key());
    let (nats, [right, wrong]) = (Nats::start(&users).await, keys.map(|key| key.seed().unwrap()));
    assert_works(|| with_credential(&nats, &right), &right).await;
    assert_fails(with_credential(&nats, &wrong), &["authoriz"], &wrong).await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn tls_with_a_private_authority_and_a_client_certificate() {
    let (folder, authority) = (Folder::new(), Authority::new("ours"));
    let ca = folder.write("ca.pem", authority.pem());
    let other_ca = folder.write("other.pem", Authority::new("theirs").pem());
    let [cert, key] = authority.issue(2100);
    let secret = key.lines().nth(1).unwrap();
    let (cert_file, key_file) = (folder.write("cert.pem", &cert), folder.write("key.pem", &key));
    let tls = format!("cert_file: {cert_file:?}, key_file: {key_file:?}, ca_file: {ca:?}");
    let command = |url: String, ca, has_certificate| {
        let mut command = Node::command(&url);
        command.arg("--nats-ca-file").arg(ca);
        if has_certificate {
            command.arg("--nats-cert-file").arg(&cert_file);
            command.arg("--nats-key-file").arg(&key_file);
        }
        command
    };

    let nats = Nats::start(&format!("tls {{ {tls}, timeout: 30 }}")).await;
    assert_works(|| command(nats.url("tls"), &ca, false), secret).await;
    assert_fails(command(nats.url("tls"), &other_ca, false), &["certificate"], secret).await;
    assert_fails(Node::command(&nats.url("tls")), &["certificate"], secret).await;

    let nats = Nats::start(&format!("tls {{ {tls}, timeout: 30, verify: true }}")).await;
    assert_works(|| command(nats.url("nats"), &ca, true), secret).await;
    assert_fails(command(nats.url("tls"), &ca, false), &["certificate", "tls"], secret).await;

    // The relay does not fall back to plain text.
    let nats = Nats::start("").await;
    assert_fails(command(nats.url("nats"), &ca, false), &["tls", "corrupt message"], secret).await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_relay_that_cannot_join_says_why() {
    let nats = Nats::without_jetstream().await;
    assert_fails(Node::command(&nats.url("nats")), &["jetstream"], KEY).await;

    let nats = Nats::start("").await;
    let mut keyless = Node::command(&nats.url("nats"));
    keyless.env_remove("VIEWCAST_TOKEN_KEY");
    assert_fails(keyless, &["token_key"], KEY).await;
    let mut replicated = Node::command(&nats.url("nats"));
    replicated.args(["--cluster-lease-replicas", "3"]);
    assert_fails(replicated, &["replicas"], KEY).await;

    // The socket is bound, so that no other test can have its port, but it does not listen.
    let deaf = tokio::net::TcpSocket::new_v4().unwrap();
    deaf.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let refusing = format!("nats://{}", deaf.local_addr().unwrap());
    assert_fails(Node::command(&refusing), &["refused"], KEY).await;
    // One reachable server in a list is enough.
    assert_works(|| Node::command(&format!("{refusing},{}", nats.url("nats"))), KEY).await;
}

/// Stands in for `handshake_first`, which NATS 2.9 lacks: says nothing until TLS has started.
async fn behind_tls(nats: &Nats, [certificate, key]: [String; 2]) -> String {
    let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
    let config =
        rustls::ServerConfig::builder_with_provider(viewcast_webtransport::PROVIDER.clone())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap());
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("tls://{}", listener.local_addr().unwrap());
    let server = nats.address.borrow().unwrap();
    tokio::spawn(async move {
        while let Ok((node, _)) = listener.accept().await {
            let handshake = acceptor.accept(node);
            tokio::spawn(async move {
                let mut node = handshake.await?;
                tokio::io::copy_bidirectional(&mut node, &mut TcpStream::connect(server).await?)
                    .await
            });
        }
    });
    url
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_server_that_wants_the_tls_handshake_first() {
    let (nats, authority, folder) = (Nats::start("").await, Authority::new("ours"), Folder::new());
    let url = behind_tls(&nats, authority.issue(2100)).await;
    let ca = folder.write("ca.pem", authority.pem());
    let command = |is_first: bool| {
        let mut command = Node::command(&url);
        command.arg(format!("--nats-tls-first={is_first}")).arg("--nats-ca-file").arg(&ca);
        command
    };
    assert_works(|| command(true), KEY).await;
    assert_fails(command(false), &["needs nats_tls_first"], KEY).await;
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn an_account_that_requires_a_limit_on_each_stream() {
    let account = |storage| {
        format!(
            "accounts {{ GAME {{ users: [{{ user: relay, password: {RIGHT} }}], \
             jetstream {{ max_file: {storage}, max_bytes_required: true }} }} }}"
        )
    };
    let (nats, credential) = (Nats::start(&account("100MB")).await, format!("relay:{RIGHT}"));
    assert_works(|| with_credential(&nats, &credential), RIGHT).await;
    let nats = Nats::start(&account("1MB")).await;
    assert_fails(with_credential(&nats, &credential), &["insufficient storage"], RIGHT).await;
}

/// Starts a server whose user has the subjects that the docs list, apart from one.
async fn denying(action: &str, subject: &str) -> Nats {
    let rules = ["publish", "subscribe"].map(|each| {
        let denied = if each == action { subject } else { "other" };
        let allowed = r#"["viewcast.>", "$KV.viewcast.>", "$JS.API.>", "_INBOX.>"]"#;
        format!("{each} {{ allow: {allowed}, deny: [{denied:?}] }}")
    });
    let user = format!("user: relay, password: {RIGHT}, permissions {{ {} }}", rules.join(", "));
    Nats::start(&format!("authorization {{ users: [{{ {user} }}] }}")).await
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_node_that_may_not_use_its_subjects_says_which() {
    let credential = format!("relay:{RIGHT}");
    let nats = denying("publish", "other").await;
    assert_works(|| with_credential(&nats, &credential), RIGHT).await;

    let own = ["viewcast.node.>", "viewcast.log.>", "viewcast.revocations"];
    for (action, words, its_own) in
        [("subscribe", "subscription to", "_INBOX.>"), ("publish", "publish to", "$JS.API.>")]
    {
        for subject in own.into_iter().chain([its_own]) {
            let nats = denying(action, subject).await;
            let cause = format!("{words} \"{}", subject.trim_end_matches('>')).to_lowercase();
            assert_fails(with_credential(&nats, &credential), &[&cause], RIGHT).await;
        }
    }

    // Only a node with a publisher writes to the bucket.
    let nats = denying("publish", "$KV.>").await;
    let node = Node::spawn(with_credential(&nats, &credential)).await;
    assert_refused(node.try_open(world(WORLD)).await, Code::Unavailable, &["NATS"]);
    let is_warning = |line: &str| line.contains("WARN") && line.contains("$KV.viewcast.");
    assert!(node.log().lines().any(is_warning), "{}", node.log());
}
