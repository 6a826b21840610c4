//! A client of the admin API, and a world to point it at.

pub use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub use crate::harness::*;

pub const TOWN: &str = "/v1/worlds/town";

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub text: String,
}

impl Reply {
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        assert!(self.head.contains("content-type: application/json"), "{self:?}");
        serde_json::from_str(&self.text).unwrap()
    }

    /// It is an error in the one shape, whose message has these words.
    #[track_caller]
    pub fn assert_error(&self, status: u16, code: &str, words: &str) {
        let body = self.json(status);
        let message = body["error"]["message"].as_str().unwrap();
        assert_eq!(body, json!({"error": {"code": code, "message": message}}));
        assert!(message.contains(words), "{words:?} is not in {message:?}");
    }
}

pub async fn send(relay: &Relay, method: &str, path: &str, kind: &str, body: &str) -> Reply {
    let request = format!(
        "{method} {path} HTTP/1.0\r\nHost: {}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n\r\n{body}",
        relay.admin,
        body.len()
    );
    let mut socket = tokio::net::TcpStream::connect(relay.admin).await.unwrap();
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut response = String::new();
    soon(socket.read_to_string(&mut response)).await.unwrap();
    let (head, text) = response.split_once("\r\n\r\n").unwrap();
    Reply { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), text: text.into() }
}

pub async fn call(relay: &Relay, method: &str, path: &str) -> Reply {
    send(relay, method, path, "application/json", "").await
}

pub async fn get(relay: &Relay, path: &str) -> Value {
    call(relay, "GET", path).await.json(200)
}

pub async fn patch(relay: &Relay, body: Value) -> Reply {
    send(relay, "PATCH", TOWN, "application/json", &body.to_string()).await
}

/// One field of each item.
pub fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// A field of the items of `list`, page by page. `path` has a query.
pub async fn pages(relay: &Relay, path: &str, list: &str, field: &str) -> Value {
    let (mut pages, mut token) = (Vec::new(), String::new());
    while pages.len() < 100 {
        let page = get(relay, &format!("{path}&page_token={token}")).await;
        pages.push(column(&page[list], field));
        match page["next_page_token"].as_str() {
            Some(next) => token = next.into(),
            None => return pages.into(),
        }
    }
    panic!("the pages never end");
}

/// Viewer 1 stands at the origin. It gets 2 at full rate and 3 at less; 4 is over the budget,
/// 5 is pinned, 6 is hidden and 7 is out of range.
pub async fn town(relay: &Relay) -> Game {
    let class = ClassSpec { name: "walker".into(), budget: 2, ..Default::default() };
    let policy =
        Policy { full_rate_cap: Some(1), budget_hysteresis: Some(1.0), ..Default::default() };
    let world = World { classes: vec![class], policy: Some(policy), ..world(WORLD) };
    let mut game = relay.try_open(world).await.unwrap();
    let entities = [(1, 0.0), (2, 10.0), (3, 50.0), (4, 75.0), (5, 500.0), (6, 20.0), (7, 900.0)];
    let list = |id| Some(IdList { ids: vec![id] });
    let viewers = vec![ViewerUpdate { pinned: list(5), hidden: list(6), ..viewer(1) }];
    game.apply(Tick { viewers, ..tick(1, entities.map(|(id, x)| at(id, x))) }).await;
    game
}

/// Viewer 1's client, once it has its first view.
pub async fn player(relay: &Relay, transport: &str) -> Connection {
    let mut client = relay.join(transport, 1).await;
    reach(&mut client, 1).await;
    client
}

pub async fn until_it_holds(client: &mut Connection, ids: &[u64]) {
    while !view(client).iter().map(|(id, _)| id).eq(ids) {
        soon(client.next()).await.unwrap();
    }
}
