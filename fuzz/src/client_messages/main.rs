//! A client's messages against a real relay in this process, over loopback sockets.
//!
//! Beside a panic in any task, it finds a connection that hangs or ends without a reason, an
//! input that reaches the game altered or out of turn, and harm to another client.

#![no_main]

mod script;

use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt, stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::{net::TcpStream, runtime::Runtime, sync::mpsc, time::timeout};
use tokio_tungstenite::tungstenite::Message;
use tonic::{Streaming, transport::Channel};
use viewcast::rpc::relay_service_client::RelayServiceClient;
use viewcast::rpc::viewer_service_client::ViewerServiceClient;
use viewcast::{Config, Server};
use viewcast_client::Connection;
use viewcast_fuzz::Draw;
use viewcast_proto::{publish_request::Request, publish_response::Response, *};
use viewcast_wire::{ClientMessage, CloseReason, RelayMessage};

const WORLD: &str = "fuzzed";
const BYSTANDER: u64 = 0;
const DEADLINE: Duration = Duration::from_secs(30);
/// No message is of this kind, so every script ends with a close.
const LAST_MESSAGE: u8 = 0xff;

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap());
static RELAY: LazyLock<Mutex<Relay>> = LazyLock::new(|| RUNTIME.block_on(Relay::start()).into());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut relay, mut draw) = (RELAY.lock().unwrap(), Draw::new(bytes));
    let visit = async { timeout(DEADLINE, relay.visit(&mut draw)).await };
    RUNTIME.block_on(visit).expect("the relay answers");
});

struct Relay {
    server: Server,
    tokens: Vec<String>,
    requests: mpsc::Sender<PublishRequest>,
    responses: Streaming<PublishResponse>,
    ticks: u64,
    viewers: ViewerServiceClient<Channel>,
    bystander: Connection,
}

impl Relay {
    async fn start() -> Self {
        let mut config = Config::ephemeral();
        config.limits.input_bytes = script::INPUT_BYTES;
        config.limits.inputs_per_second = script::INPUTS_PER_SECOND;
        let server = Server::start(config).await.unwrap();
        let channel = |to| Channel::from_shared(format!("http://{to}")).unwrap().connect_lazy();
        let mut control = RelayServiceClient::new(channel(server.control_addr()));

        let (requests, mut unsent) = mpsc::channel(1);
        let world = World { name: WORLD.into(), tick_rate: 20.0, ..Default::default() };
        let open = Request::Open(Open { world: Some(world) });
        requests.send(PublishRequest { request: Some(open) }).await.unwrap();
        let publish = control.publish(stream::poll_fn(move |cx| unsent.poll_recv(cx)));
        let mut responses = publish.await.unwrap().into_inner();
        responses.message().await.expect("the world opens");

        let mut tokens = Vec::new();
        // The last three are a declared viewer, an undeclared one, and one of no world.
        for (viewer, world) in (BYSTANDER..).zip([WORLD, WORLD, WORLD, "absent"]) {
            let lifetime_seconds = Some(86_400);
            let request = IssueTokenRequest { world: world.into(), viewer, lifetime_seconds };
            tokens.push(control.issue_token(request).await.unwrap().into_inner().token);
        }
        let url = format!("ws://{}", server.clients_addr());
        let bystander = Connection::connect(&url, &tokens.remove(0)).await.unwrap();
        let viewers = ViewerServiceClient::new(channel(server.clients_addr()));
        Self { server, tokens, requests, responses, ticks: 0, viewers, bystander }
    }

    async fn visit(&mut self, draw: &mut Draw<'_>) {
        if draw.one_in(4) {
            self.send_bytes(&script::socket_bytes(draw, &self.tokens)).await;
        } else {
            let is_grpc = draw.one_in(3);
            let mut sent = script::messages(draw, &self.tokens);
            sent.push(vec![LAST_MESSAGE]);
            let answers = match is_grpc {
                true => self.over_grpc(sent.clone()).await,
                false => self.over_websocket(sent.clone()).await,
            };
            self.check(&sent, &answers).await;
        }
        self.tick().await;
    }

    async fn socket(&self) -> TcpStream {
        let socket = TcpStream::connect(self.server.clients_addr()).await.unwrap();
        socket.set_nodelay(true).unwrap();
        // Or closed sockets would use up the ports.
        socket.set_zero_linger().unwrap();
        socket
    }

    /// The relay may end the socket at any point, so errors mean nothing.
    async fn send_bytes(&self, bytes: &[u8]) {
        let mut socket = self.socket().await;
        let _ = socket.write_all(bytes).await;
        // A request that is followed at once by the end of its socket is dropped unanswered.
        tokio::task::yield_now().await;
        let _ = socket.shutdown().await;
        // The relay may linger for seconds, which would be most of a run.
        let _ = timeout(Duration::from_millis(20), socket.read_to_end(&mut Vec::new())).await;
    }

    async fn over_websocket(&self, messages: Vec<Vec<u8>>) -> Vec<Bytes> {
        let opening =
            tokio_tungstenite::client_async("ws://localhost/v1/watch", self.socket().await);
        let (mut socket, _) = opening.await.unwrap();
        let mut messages = stream::iter(messages).map(|message| Ok(Message::binary(message)));
        let _ = socket.send_all(&mut messages).await;
        let mut answers = Vec::new();
        while let Some(Ok(Message::Binary(answer))) = socket.next().await {
            answers.push(answer);
        }
        answers
    }

    async fn over_grpc(&mut self, messages: Vec<Vec<u8>>) -> Vec<Bytes> {
        let requests = stream::iter(messages).map(|data| WatchRequest { data: data.into() });
        let mut responses = self.viewers.watch(requests).await.unwrap().into_inner();
        let mut answers = Vec::new();
        while let Ok(Some(answer)) = responses.message().await {
            answers.push(answer.data);
        }
        answers
    }

    async fn check(&mut self, sent: &[Vec<u8>], answers: &[Bytes]) {
        let answers = answers.iter().map(|answer| RelayMessage::decode(answer).unwrap());
        let answers: Vec<_> = answers.collect();
        let Some(RelayMessage::Close(close)) = answers.last() else {
            panic!("it ended without a close: {answers:?}");
        };
        assert_ne!(close.reason, CloseReason::Internal);
        let RelayMessage::Welcome(welcome) = answers[0] else { return };

        let mut sent = sent.iter().filter_map(|message| match ClientMessage::decode(message) {
            Ok(ClientMessage::Input { data, .. }) => Some(data),
            _ => None,
        });
        for (due, input) in (1..).zip(self.inputs_of(welcome.connection).await) {
            assert_eq!((input.sequence, Some(&input.data[..])), (due, sent.next()));
            assert!(input.data.len() <= script::INPUT_BYTES, "{input:?} is over the limit");
        }
    }

    /// All that the game gets from the connection, until it hears that it has ended.
    async fn inputs_of(&mut self, connection: u64) -> Vec<ViewerInput> {
        let mut inputs = Vec::new();
        loop {
            let Response::Activity(activity) = self.response().await else { continue };
            for event in activity.events.into_iter().filter(|it| it.connection == connection) {
                match event.event.unwrap() {
                    viewer_event::Event::Connected(_) => {}
                    viewer_event::Event::Input(input) => inputs.push(input),
                    viewer_event::Event::Disconnected(_) => return inputs,
                }
            }
        }
    }

    async fn response(&mut self) -> Response {
        self.responses.message().await.unwrap().expect("the stream goes on").response.unwrap()
    }

    /// Moves the bystander's avatar, which it must see.
    async fn tick(&mut self) {
        self.ticks += 1;
        let position = Some(Vec3 { x: self.ticks as f64, y: 0.0, z: 0.0 });
        let viewer = |id| ViewerUpdate { id, avatar: Some(0), ..Default::default() };
        let tick = Tick {
            number: self.ticks,
            entities: vec![EntityUpdate { id: 0, position, ..Default::default() }],
            viewers: [BYSTANDER, 1].map(viewer).into(),
            ..Default::default()
        };
        self.requests.send(PublishRequest { request: Some(Request::Tick(tick)) }).await.unwrap();
        while !matches!(self.response().await, Response::Applied(_)) {}
        let x = |bystander: &Connection| Some(bystander.replica().get(0)?.position?[0]);
        while x(&self.bystander) != Some(self.ticks as f64) {
            self.bystander.next().await.expect("the bystander stays connected");
        }
    }
}
