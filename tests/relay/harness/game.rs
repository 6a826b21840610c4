use std::collections::VecDeque;

use publish_response::Response;
use tokio::sync::mpsc;
use tonic::{Status, Streaming};

use super::*;

/// A game server's `Publish` stream.
#[derive(Debug)]
pub struct Game {
    pub opened: Opened,
    pub requests: Option<mpsc::Sender<PublishRequest>>,
    responses: Streaming<PublishResponse>,
    applied: VecDeque<TickApplied>,
    events: VecDeque<ViewerEvent>,
}

impl Relay {
    /// A stream on which nothing has been sent.
    pub async fn stream(&self) -> Game {
        Game::with_credential(self.rpc(), self.credential.as_deref()).await
    }

    pub async fn try_open(&self, world: World) -> Result<Game, Status> {
        self.stream().await.open(world).await
    }

    pub async fn open(&self) -> Game {
        self.try_open(world(WORLD)).await.unwrap()
    }

    /// Opens the world and publishes a [`scene`] as tick 1.
    pub async fn open_with(&self, entities: impl IntoIterator<Item = EntityUpdate>) -> Game {
        let mut game = self.open().await;
        game.apply(scene(1, entities)).await;
        game
    }
}

impl Game {
    pub async fn on(rpc: RelayServiceClient<Channel>) -> Self {
        Self::with_credential(rpc, None).await
    }

    async fn with_credential(
        mut rpc: RelayServiceClient<Channel>,
        credential: Option<&str>,
    ) -> Self {
        let (requests, receiver) = mpsc::channel(16);
        let responses = soon(rpc.publish(authorized(receiver_stream(receiver), credential)))
            .await
            .unwrap()
            .into_inner();
        let (opened, applied, events) = Default::default();
        Self { opened, requests: Some(requests), responses, applied, events }
    }

    pub async fn open(mut self, world: World) -> Result<Self, Status> {
        self.request(open_request(world)).await;
        match soon(self.responses.message()).await?.unwrap().response.unwrap() {
            Response::Opened(opened) => Ok(Self { opened, ..self }),
            other => panic!("{other:?} came before Opened"),
        }
    }

    /// It may come too late for the stream, as [`end`](Self::end) will then show.
    pub async fn request(&self, request: PublishRequest) {
        let _ = soon(self.requests.as_ref().unwrap().send(request)).await;
    }

    pub async fn send(&self, tick: Tick) {
        self.request(tick_request(tick)).await;
    }

    /// Sends a tick that must apply whole.
    pub async fn apply(&mut self, tick: Tick) {
        let number = tick.number;
        self.send(tick).await;
        assert_eq!(self.applied().await, TickApplied { number, rejections: vec![] });
    }

    pub async fn applied(&mut self) -> TickApplied {
        while self.applied.is_empty() {
            assert!(self.read().await.unwrap(), "the stream ended");
        }
        self.applied.pop_front().unwrap()
    }

    pub async fn event(&mut self) -> ViewerEvent {
        while self.events.is_empty() {
            assert!(self.read().await.unwrap(), "the stream ended");
        }
        self.events.pop_front().unwrap()
    }

    /// The next event in a word or two, checked to be of this connection.
    pub async fn event_of(&mut self, connection: u64) -> String {
        let event = self.event().await;
        assert_eq!(event.connection, connection, "{event:?}");
        match event.event.unwrap() {
            viewer_event::Event::Connected(_) => "connected".into(),
            viewer_event::Event::Disconnected(gone) => gone.reason,
            viewer_event::Event::Input(input) => format!("input {}", input.sequence),
        }
    }

    /// Reads until the relay ends the stream.
    pub async fn end(&mut self) -> Result<(), Status> {
        while self.read().await? {}
        Ok(())
    }

    pub async fn half_close(&mut self) -> Result<(), Status> {
        self.requests = None;
        self.end().await
    }

    /// The numbers of the ticks whose answers have been read but not taken.
    pub fn answered(&self) -> Vec<u64> {
        self.applied.iter().map(|applied| applied.number).collect()
    }

    /// The events that have been read but not taken.
    pub fn heard(&self) -> impl Iterator<Item = &ViewerEvent> {
        self.events.iter()
    }

    async fn read(&mut self) -> Result<bool, Status> {
        let Some(response) = soon(self.responses.message()).await? else { return Ok(false) };
        match response.response.unwrap() {
            Response::Applied(applied) => self.applied.push_back(applied),
            Response::Activity(activity) => self.events.extend(activity.events),
            Response::Opened(_) => panic!("a second Opened"),
        }
        Ok(true)
    }
}
