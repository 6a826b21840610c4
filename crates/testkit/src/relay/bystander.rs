use super::*;

/// A world of its own with a client on each transport, which must notice nothing of a test's trouble.
pub struct Bystander {
    game: Publisher,
    clients: Vec<Connection>,
    tick: u64,
}

impl Bystander {
    pub const WORLD: &str = "healthy";

    pub async fn on(relay: &Relay) -> Self {
        let mut clients = Vec::new();
        let game = relay.try_open(world(Self::WORLD)).await.unwrap();
        for (viewer, transport) in (1..).zip(TRANSPORTS) {
            let token = relay.token(Self::WORLD, viewer).await;
            clients.push(relay.connect(transport, &token).await.unwrap());
        }
        Self::with(game, clients).await
    }

    /// The clients are those of viewers 1 and 2, in that order.
    pub async fn with(mut game: Publisher, clients: Vec<Connection>) -> Self {
        for client in &clients {
            assert_eq!(game.event_of(id(client)).await, "connected");
        }
        let viewers = vec![player(1), player(2)];
        game.apply(Tick { viewers, ..tick(1, [at(1, 0.0), at(2, 0.0)]) }).await;
        Self { game, clients, tick: 1 }
    }

    /// Asserts that a tick reaches each client, and that an input from each reaches the game.
    pub async fn check(&mut self) {
        self.tick += 1;
        let x = (self.tick % 10) as f64;
        self.game.apply(tick(self.tick, [at(1, x)])).await;
        for client in &mut self.clients {
            reach(client, self.tick).await;
            assert_eq!(view(client), [(1, x), (2, 0.0)]);
            assert_heard(client, &mut self.game).await;
        }
    }
}
