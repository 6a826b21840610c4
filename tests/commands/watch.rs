//! `viewcast watch` against a real relay, on every transport.

use futures_util::stream;
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, sync::mpsc};
use tonic::{Streaming, transport::Channel};
use viewcast::{Config, Server, rpc::relay_service_client::RelayServiceClient};
use viewcast_proto::{publish_request::Request, publish_response::Response, *};

use crate::process::{Ended, Viewcast, in_time};

const SCHEMES: [&str; 3] = ["ws", "http", "https"];

/// A relay, and a game server with one viewer.
struct Game {
    server: Server,
    token: String,
    requests: mpsc::UnboundedSender<Request>,
    responses: Streaming<PublishResponse>,
    ticks: u64,
}

impl Game {
    async fn start() -> Self {
        let mut config = Config::ephemeral();
        config.limits.inputs_per_second = 10_000;
        let server = Server::start(config).await.unwrap();
        let channel = Channel::from_shared(format!("http://{}", server.control_addr())).unwrap();
        let mut control = RelayServiceClient::new(channel.connect().await.unwrap());
        let (requests, mut unsent) = mpsc::unbounded_channel();
        let world = World { name: "w".into(), tick_rate: 20.0, ..Default::default() };
        requests.send(Request::Open(Open { world: Some(world) })).unwrap();
        let wrap = |request| PublishRequest { request: Some(request) };
        let outgoing = stream::poll_fn(move |cx| unsent.poll_recv(cx).map(|next| next.map(wrap)));
        let mut responses = control.publish(outgoing).await.unwrap().into_inner();
        in_time(responses.message()).await.unwrap();
        let request = IssueTokenRequest { world: "w".into(), viewer: 1, lifetime_seconds: None };
        let token = control.issue_token(request).await.unwrap().into_inner().token;
        let mut game = Self { server, token, requests, responses, ticks: 0 };
        game.tick(ViewerUpdate { avatar: Some(9), ..Default::default() });
        game
    }

    /// The avatar stands at x = the tick's number.
    fn tick(&mut self, viewer: ViewerUpdate) {
        self.ticks += 1;
        let position = Some(Vec3 { x: self.ticks as f64, y: 0.0, z: 0.0 });
        let tick = Tick {
            number: self.ticks,
            entities: vec![EntityUpdate { id: 9, position, ..Default::default() }],
            viewers: vec![ViewerUpdate { id: 1, ..viewer }],
            ..Default::default()
        };
        self.requests.send(Request::Tick(tick)).unwrap();
    }

    async fn watch(&self, scheme: &str) -> Viewcast {
        let url = format!("{scheme}://{}", self.server.clients_addr());
        let mut watch = Viewcast::start(&["watch", &url, "--token", &self.token, "--json"]);
        let line: Value = serde_json::from_str(&watch.line_with("enter").await).unwrap();
        let enter = json!({
            "type": "enter", "id": "9", "class": 0, "position": [1.0, 0.0, 0.0], "blocks": {}
        });
        assert_eq!((&line["tick"], &line["records"]), (&json!(1), &json!([enter])));
        watch
    }

    async fn wait_until_applied(&mut self) {
        loop {
            let message = in_time(self.responses.message()).await.unwrap().unwrap();
            if matches!(message.response, Some(Response::Applied(tick)) if tick.number == self.ticks)
            {
                return;
            }
        }
    }

    async fn inputs(&mut self, count: usize) -> Vec<Bytes> {
        let mut inputs = Vec::new();
        while inputs.len() < count {
            let message = in_time(self.responses.message()).await.unwrap().unwrap();
            let Some(Response::Activity(activity)) = message.response else { continue };
            for event in activity.events {
                if let Some(viewer_event::Event::Input(input)) = event.event {
                    inputs.push(input.data);
                }
            }
        }
        inputs
    }
}

#[tokio::test]
async fn every_line_of_input_reaches_the_game_and_their_end_does_not_end_it() {
    for scheme in SCHEMES {
        let mut game = Game::start().await;
        let mut watch = game.watch(scheme).await;
        // More than the connection queues, and the last without a newline.
        let mut lines = vec![b"\xff\x00not text\r".to_vec(), Vec::new()];
        lines.extend((0..998).map(|number| number.to_string().into_bytes()));
        watch.child.stdin.take().unwrap().write_all(&lines.join(&b'\n')).await.unwrap();
        assert_eq!(game.inputs(lines.len()).await, lines);

        let input_ack = Some(InputAck { sequence: 1000, ..Default::default() });
        game.tick(ViewerUpdate { input_ack, ..Default::default() });
        let line = watch.line_with(r#""input_ack":1000"#).await;
        assert!(line.contains(r#"{"type":"update","id":"9","position":[2.0,0.0,0.0]}"#), "{line}");
        assert_eq!(line.contains(r#""datagram":true"#), scheme == "https", "{line}");
    }
}

#[tokio::test]
async fn a_close_ends_it_with_the_reason_though_its_input_is_open() {
    for scheme in SCHEMES {
        let mut game = Game::start().await;
        let mut watch = game.watch(scheme).await;
        let messages = vec![ViewerMessage { kind: 2, data: "bye".into() }];
        game.tick(ViewerUpdate { messages, remove: true, ..Default::default() });
        let Ended { status, stdout, stderr } = watch.end().await;
        assert!(stdout.concat().contains(r#"{"type":"message","kind":2,"data":"Ynll"}"#));
        assert!(stderr.contains("viewer_removed"), "{stderr}");
        assert_eq!(status, Some(1));
    }
}

/// h2 ends a connection that has many small messages unread.
#[tokio::test]
async fn it_catches_up_after_thousands_of_small_frames_that_nobody_read() {
    // The pipe takes some hundreds. The rest are 30 s at 128 Hz, the longest stall allowed.
    const TICKS: u32 = 4_500;
    for scheme in SCHEMES {
        let mut game = Game::start().await;
        let mut watch = game.watch(scheme).await;
        for kind in 0..TICKS {
            let messages = vec![ViewerMessage { kind, data: Bytes::new() }];
            game.tick(ViewerUpdate { messages, ..Default::default() });
        }
        game.wait_until_applied().await;
        let last_position = format!(r#""position":[{}.0,"#, game.ticks);
        let mut is_current = false;
        for kind in 0..TICKS {
            let line = watch.line_with(r#""type":"message""#).await;
            assert!(line.contains(&format!(r#""kind":{kind},"#)), "{kind}: {line}");
            is_current = line.contains(&last_position);
        }
        if !is_current {
            watch.line_with(&last_position).await;
        }
    }
}

#[tokio::test]
async fn a_closed_output_ends_it_quietly() {
    for scheme in SCHEMES {
        let mut game = Game::start().await;
        let mut watch = game.watch(scheme).await;
        watch.stdout = None;
        game.tick(ViewerUpdate::default());
        let Ended { status, stderr, .. } = watch.end().await;
        assert_eq!((status, stderr.as_str()), (Some(0), ""));
    }
}

#[tokio::test]
async fn an_endless_line_is_refused() {
    let game = Game::start().await;
    let mut watch = game.watch("ws").await;
    watch.child.stdin.as_mut().unwrap().write_all(&vec![b'a'; (1 << 20) + 1]).await.unwrap();
    let Ended { status, stderr, .. } = watch.end().await;
    assert!(stderr.contains("a line on standard input is over 1048576 bytes"), "{stderr}");
    assert_eq!(status, Some(1));
}

#[tokio::test]
async fn a_failure_to_connect_names_its_cause() {
    let game = Game::start().await;
    // Bound, so that nobody else has the port, and not listening.
    let unused = tokio::net::TcpSocket::new_v4().unwrap();
    unused.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let cases = [
        (game.server.clients_addr(), "bad_token"),
        (game.server.control_addr(), "is this a relay's client port?"),
        (unused.local_addr().unwrap(), "refused"),
    ];
    // A forged token names no certificate, so `https` gets no further than TLS.
    let over_tls = [(cases[0].0, "UnknownIssuer"), (cases[1].0, "does not speak TLS"), cases[2]];
    for scheme in SCHEMES {
        for (address, cause) in if scheme == "https" { over_tls } else { cases } {
            let url = format!("{scheme}://{address}");
            let ended = Viewcast::start(&["watch", &url, "--token", "forged"]).end().await;
            assert!(ended.stderr.contains(cause), "{url}: {}", ended.stderr);
            assert_eq!((ended.status, ended.stdout.len()), (Some(1), 0));
        }
    }
}

/// On Unix, 0.0.0.0 leads to this machine without being a loopback address. QUIC refuses it.
#[cfg(unix)]
#[tokio::test]
async fn off_loopback_it_does_not_fall_back_to_clear_text() {
    let game = Game::start().await;
    let url = format!("https://0.0.0.0:{}", game.server.clients_addr().port());
    let mut watch = Viewcast::start(&["watch", &url, "--token", &game.token]);
    // If it did connect, a closed output would end it with status 0.
    watch.stdout = None;
    let Ended { status, stderr, .. } = watch.end().await;
    assert!(stderr.contains("give the relay a certificate, or name a ws:// URL"), "{stderr}");
    assert_eq!(status, Some(1));
}
