//! A link between two TUN devices that delays every IP packet and loses some. Not every kernel has netem.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng};
use tun::{Configuration, Device};

const MTU: usize = 1500;
const PACKETS_ON_THE_WAY: usize = 10_000;

/// Starts the link, which runs until the process ends.
pub fn start(names: [&str; 2], loss: f64, delay: Duration) -> Result<()> {
    let [a, b] =
        names.map(|name| tun::create(Configuration::default().tun_name(name)).map(Arc::new));
    let (a, b) = (a.context("cannot make a TUN device")?, b.context("cannot make a TUN device")?);
    carry(a.clone(), b.clone(), Rng::seed_from_u64(1), loss, delay);
    carry(b, a, Rng::seed_from_u64(2), loss, delay);
    Ok(())
}

fn carry(from: Arc<Device>, to: Arc<Device>, mut rng: Rng, loss: f64, delay: Duration) {
    let (sender, on_the_way) = mpsc::sync_channel(PACKETS_ON_THE_WAY);
    thread::spawn(move || {
        let mut packet = [0; MTU];
        while let Ok(len) = from.recv(&mut packet) {
            if !rng.random_bool(loss) {
                sender.try_send((Instant::now() + delay, packet[..len].to_vec())).ok();
            }
        }
    });
    thread::spawn(move || {
        for (due, packet) in on_the_way {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            // The other end is down at first.
            to.send(&packet).ok();
        }
    });
}
