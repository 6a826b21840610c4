//! A connected client, whose replica must accept all that it is sent.

use std::time::Duration;

use viewcast_client::{Replica, Welcome};
use viewcast_core::{DatagramPath, FrameSink};
use viewcast_fuzz::Draw;

pub struct Client {
    pub replica: Replica,
    pub frames: u64,
    is_ready: bool,
    path: Option<DatagramPath>,
    /// Then acks are lost, and each datagram comes only when the link has healed, if at all.
    is_lossy: bool,
    late_datagram: Option<Vec<u8>>,
}

impl Client {
    pub fn new(welcome: &Welcome, has_datagrams: bool) -> Self {
        let path = DatagramPath { max_bytes: 1_200, bytes_per_second: 0, frames_acked: 0 };
        Self {
            replica: Replica::new(welcome),
            frames: 0,
            is_ready: true,
            path: has_datagrams.then_some(path),
            is_lossy: false,
            late_datagram: None,
        }
    }

    pub fn disturb(&mut self, draw: &mut Draw) {
        match (draw.below(4), &mut self.path) {
            (1, Some(_)) => self.is_lossy = true,
            (2, Some(path)) => {
                path.max_bytes = draw.pick(&[1_200, 100, 0]);
                path.bytes_per_second = draw.pick(&[0, 1, 2_000]);
            }
            (3, _) => self.heal(),
            _ => self.is_ready ^= true,
        }
    }

    pub fn heal(&mut self) {
        (self.is_ready, self.is_lossy) = (true, false);
        if let Some(datagram) = self.late_datagram.take() {
            self.send_datagram(&datagram, Duration::ZERO);
        }
    }
}

impl FrameSink for Client {
    fn is_ready(&mut self, _: Duration) -> bool {
        self.is_ready
    }

    fn inputs_received(&self) -> u64 {
        4
    }

    fn send(&mut self, pieces: &[&[u8]], _: u64, _: Duration) {
        self.replica.apply(&pieces.concat()).expect("the relay keeps to the protocol");
        self.frames += 1;
    }

    fn datagram_path(&mut self) -> Option<DatagramPath> {
        if let Some(path) = self.path.as_mut().filter(|_| !self.is_lossy) {
            path.frames_acked = self.frames;
        }
        self.path
    }

    fn send_datagram(&mut self, datagram: &[u8], _: Duration) {
        if self.is_lossy {
            self.late_datagram.get_or_insert_with(|| datagram.to_vec());
        } else {
            self.replica.apply_datagram(datagram).expect("the relay keeps to the protocol");
        }
    }
}
