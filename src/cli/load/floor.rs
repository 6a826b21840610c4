//! The socket floor: what it costs only to write the frames, with no relay in front.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::{Duration, Instant};

use tokio::task::{JoinSet, spawn_blocking};
use tokio::{io::AsyncReadExt, net::TcpListener};
use viewcast::process::thread_cpu_time;

/// The longest measurement. The figure is steady well before this.
const LONGEST_SECONDS: u32 = 3;
/// These ticks are not counted, because a new socket's first writes cost more.
const WARM_UP_TICKS: u32 = 5;
const READ_BYTES: usize = 64 * 1024;

pub(super) struct Floor {
    pub sockets: usize,
    pub frame_bytes: usize,
    pub tick_interval: Duration,
}

impl Floor {
    /// The writer's CPU time per frame, on loopback. Readers drain the sockets as clients would.
    pub async fn measure(self, seconds: u32) -> anyhow::Result<Option<Duration>> {
        if self.frame_bytes == 0 {
            return Ok(None);
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (mut writers, mut readers) = (Vec::new(), JoinSet::new());
        for _ in 0..self.sockets {
            let mut reader = tokio::net::TcpStream::connect(listener.local_addr()?).await?;
            let writer = listener.accept().await?.0.into_std()?;
            writer.set_nonblocking(false)?;
            writer.set_nodelay(true)?;
            writers.push(writer);
            // The buffer is larger than a frame, so one short read shows the socket to be empty.
            let mut buffer = vec![0; READ_BYTES.min(2 * self.frame_bytes)];
            readers.spawn(async move { while let Ok(1..) = reader.read(&mut buffer).await {} });
        }
        let length = Duration::from_secs(seconds.min(LONGEST_SECONDS).into());
        Ok(spawn_blocking(move || self.write(&writers, length)).await??)
    }

    fn write(&self, sockets: &[TcpStream], length: Duration) -> io::Result<Option<Duration>> {
        let frame = vec![0x55; self.frame_bytes];
        let mut due = Instant::now();
        // Sleeping is left out of the count: only the writes are the floor.
        let mut tick = || {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            due += self.tick_interval;
            let before = thread_cpu_time();
            sockets.iter().try_for_each(|mut socket| socket.write_all(&frame))?;
            io::Result::Ok(thread_cpu_time().zip(before).map(|(after, before)| after - before))
        };
        for _ in 0..WARM_UP_TICKS {
            tick()?;
        }
        let (started, mut spent, mut frames) = (Instant::now(), Duration::ZERO, 0);
        while started.elapsed() < length {
            let Some(cpu_time) = tick()? else { return Ok(None) };
            spent += cpu_time;
            frames += sockets.len();
        }
        Ok(Some(spent.div_f64(frames as f64)))
    }
}
