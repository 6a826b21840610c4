//! A client's messages against a real relay in this process, over loopback sockets.
//!
//! Beside a panic in any task, it finds a connection that hangs or ends without a reason, an
//! input that reaches the game altered or out of turn, and harm to another client.

#![no_main]

mod generator;

use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt, stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::{net::TcpStream, runtime::Runtime, time::timeout};
use tokio_tungstenite::tungstenite::Message;
use tonic::transport::Channel;
use viewcast::{Config, Server};
use viewcast_fuzz::Draw;
use viewcast_testkit::relay::*;
use viewcast_wire::RelayMessage;

const BYSTANDER: u64 = 0;
const DEADLINE: Duration = Duration::from_secs(30);
/// No message is of this kind, so every connection ends with a close.
const LAST_MESSAGE: u8 = 0xff;

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap());
static FIXTURE: LazyLock<Mutex<Fixture>> =
    LazyLock::new(|| RUNTIME.block_on(Fixture::start()).into());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut fixture, mut draw) = (FIXTURE.lock().unwrap(), Draw::new(bytes));
    let visit = async { timeout(DEADLINE, fixture.visit(&mut draw)).await };
    RUNTIME.block_on(visit).expect("the relay answers");
});

struct Fixture {
    _server: Server,
    relay: Relay,
    game: Publisher,
    tokens: Vec<String>,
    ticks: u64,
    viewers: ViewerServiceClient<Channel>,
    bystander: Connection,
}

impl Fixture {
    async fn start() -> Self {
        let mut config = Config::ephemeral();
        config.limits.input_bytes = generator::INPUT_BYTES;
        config.limits.inputs_per_second = generator::INPUTS_PER_SECOND;
        config.limits.joins_per_second = 100_000;
        let server = Server::start(config).await.unwrap();
        let relay = Relay::at(server.control_addr(), server.clients_addr(), server.admin_addr());
        let world = World { name: WORLD.into(), tick_rate: 20.0, ..Default::default() };
        let game = relay.try_open(world).await.unwrap();

        let mut tokens = Vec::new();
        // The last three are a declared viewer, an undeclared one, and one of no world.
        for (viewer, world) in (BYSTANDER..).zip([WORLD, WORLD, WORLD, "absent"]) {
            tokens.push(relay.try_token(world, viewer, Some(86_400)).await.unwrap());
        }
        let bystander = relay.connect("ws", &tokens.remove(0)).await.unwrap();
        let viewers = ViewerServiceClient::new(endpoint(relay.clients).connect_lazy());
        Self { _server: server, relay, game, tokens, ticks: 0, viewers, bystander }
    }

    async fn visit(&mut self, draw: &mut Draw<'_>) {
        // The undeclared viewer is a new one each time, so that it has all its inputs left.
        self.tokens[1] = self.relay.token(WORLD, 2 + self.ticks).await;
        if draw.one_in(4) {
            self.send_bytes(&generator::socket_bytes(draw, &self.tokens)).await;
        } else {
            let is_grpc = draw.one_in(3);
            let mut sent = generator::messages(draw, &self.tokens);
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
        let socket = TcpStream::connect(self.relay.clients).await.unwrap();
        socket.set_nodelay(true).unwrap();
        // Without this, closed sockets would use up the ports.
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
            assert!(input.data.len() <= generator::INPUT_BYTES, "{input:?} is over the limit");
        }
    }

    /// Returns every input that the game gets from the connection, until it hears that it has
    /// ended.
    async fn inputs_of(&mut self, connection: u64) -> Vec<ViewerInput> {
        let mut inputs = Vec::new();
        loop {
            let event = self.game.event().await;
            match event.event.filter(|_| event.connection == connection) {
                Some(viewer_event::Event::Input(input)) => inputs.push(input),
                Some(viewer_event::Event::Disconnected(_)) => return inputs,
                _ => {}
            }
        }
    }

    /// Moves the bystander's avatar, which it must see.
    async fn tick(&mut self) {
        self.ticks += 1;
        let viewers = [BYSTANDER, 1].map(|id| viewer(id).avatar_is(0));
        self.game.apply(tick(self.ticks, [at(0, self.ticks as f64)]).with_viewers(viewers)).await;
        self.game.forget_events();
        let x = |bystander: &Connection| Some(bystander.replica().get(0)?.position?[0]);
        while x(&self.bystander) != Some(self.ticks as f64) {
            self.bystander.next().await.expect("the bystander stays connected");
        }
    }
}
