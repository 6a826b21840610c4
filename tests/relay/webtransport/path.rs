//! A UDP proxy for one client, which can be a bad network.

use std::sync::{Arc, Mutex};
use std::{net::SocketAddr, time::Duration};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use tokio::time::{Instant, sleep_until};
use tokio::{net::UdpSocket, task::JoinSet};

/// The conditions are the same in both directions.
#[derive(Clone, Copy, Default)]
pub struct Conditions {
    pub loss: f64,
    pub duplication: f64,
    pub delay: Duration,
    /// Each packet is delayed by up to this much more, so packets overtake one another.
    pub jitter: Duration,
    /// Larger packets vanish.
    pub max_bytes: Option<usize>,
    /// The path queues 50 ms at this rate, and drops packets beyond that.
    pub bytes_per_second: Option<f64>,
}

pub struct Path {
    pub address: SocketAddr,
    conditions: Arc<Mutex<Conditions>>,
    _task: JoinSet<()>,
}

impl Path {
    pub async fn to(relay: SocketAddr, conditions: Conditions) -> Self {
        let socket = Arc::new(UdpSocket::bind("127.0.0.1:0").await.unwrap());
        let (conditions, mut task) = (Arc::new(Mutex::new(conditions)), JoinSet::new());
        let address = socket.local_addr().unwrap();
        task.spawn(forward(socket, relay, conditions.clone()));
        Self { address, conditions, _task: task }
    }

    pub fn set(&self, conditions: Conditions) {
        *self.conditions.lock().unwrap() = conditions;
    }
}

async fn forward(socket: Arc<UdpSocket>, relay: SocketAddr, conditions: Arc<Mutex<Conditions>>) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let (mut buffer, mut client, mut busy_until) = ([0; 2048], relay, [Instant::now(); 2]);
    while let Ok((len, from)) = socket.recv_from(&mut buffer).await {
        let (now, path) = (Instant::now(), *conditions.lock().unwrap());
        let is_up = from != relay;
        if is_up {
            client = from;
        }
        let busy_until = &mut busy_until[usize::from(is_up)];
        if rng.random_bool(path.loss)
            || path.max_bytes.is_some_and(|max| len > max)
            || *busy_until > now + Duration::from_millis(50)
        {
            continue;
        }
        let sending = path.bytes_per_second.map_or(0.0, |rate| len as f64 / rate);
        *busy_until = now.max(*busy_until) + Duration::from_secs_f64(sending);
        for _ in 0..=u8::from(rng.random_bool(path.duplication)) {
            let due = *busy_until + path.delay + path.jitter.mul_f64(rng.random());
            let (socket, packet) = (socket.clone(), buffer[..len].to_vec());
            tokio::spawn(async move {
                sleep_until(due).await;
                let _ = socket.send_to(&packet, if is_up { relay } else { client }).await;
            });
        }
    }
}
