//! What a game uses: a scene that stays connected.

mod backoff;
mod dialer;

use std::{io, time::Duration};

use tokio::sync::oneshot::error::TryRecvError;
use tokio::time::Instant;

use crate::connection::{self, Channel, Lead};
use crate::{ClientOptions, Error, Notice, Scene, Transport, UpAxis, Welcome};
use backoff::Backoff;
pub use dialer::Token;
use dialer::{Dialed, Dialer};

/// A relay could otherwise keep one update going for ever.
const FRAMES_PER_UPDATE: usize = 1024;

/// For the empty scene before the first connection.
const NO_WELCOME: Welcome = Welcome {
    viewer: 0,
    connection: 0,
    tick_rate: 20.0,
    precision: 1.0,
    up_axis: UpAxis::Y,
    datagrams: false,
};

/// A viewer's [`Scene`], fed by a connection that is made again whenever that may help.
///
/// No call blocks, and the game needs no async runtime: the I/O is on a thread of the client's own.
/// Dropping the client closes the connection.
#[derive(Debug)]
pub struct Client {
    scene: Scene,
    state: State,
    dialer: Dialer,
    backoff: Backoff,
    started: Instant,
    meter: Meter,
}

#[derive(Debug)]
enum State {
    Connecting(Dialed),
    Connected { channel: Box<Channel>, since: Instant },
    GivenUp,
}

/// Figures for a debug overlay. Times are in seconds. [`Predictor`](crate::Predictor) counts snaps.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// How long after its usual arrival a frame is drawn.
    pub delay: f64,
    /// The mean difference between the transit times of successive frames.
    pub jitter: f64,
    /// To the relay and back. `None` until this connection has measured it.
    pub round_trip: Option<f64>,
    /// Of frames and datagrams, over the last whole second.
    pub bytes_per_second: f64,
    /// How many times the scene has run out of frames.
    pub stalls: u64,
}

impl Client {
    /// Starts connecting to a URL as [`Connection::connect`](crate::Connection::connect) takes it.
    /// It fails only if the system gives no thread; [`update`](Self::update) reports the rest.
    pub fn connect(url: &str, token: impl Into<Token>) -> io::Result<Self> {
        Self::connect_with(url, token, &ClientOptions::default())
    }

    /// [`connect`](Self::connect), with options.
    pub fn connect_with(
        url: &str,
        token: impl Into<Token>,
        options: &ClientOptions,
    ) -> io::Result<Self> {
        let (token, started) = (token.into(), Instant::now());
        let backoff = Backoff::new(token.is_renewable());
        let dialer = Dialer::spawn(url.to_owned(), token, options.clone())?;
        let state = State::Connecting(dialer.dial(Duration::ZERO, false, Lead::WebTransport));
        let meter = Meter { since: started, bytes: 0, bytes_per_second: 0.0 };
        Ok(Self { scene: Scene::new(&NO_WELCOME), state, dialer, backoff, started, meter })
    }

    /// Takes what has arrived, and moves the scene on by `dt` seconds of real time.
    ///
    /// Call it once for each rendered frame, and now and then while minimised: a relay closes a
    /// connection that takes nothing for 30 s.
    pub fn update(&mut self, dt: f64, mut notify: impl FnMut(Notice<'_>)) {
        if let Err(error) = self.finish_connecting(&mut notify).and_then(|()| self.receive()) {
            let retry_in = self.redial(&error);
            notify(Notice::Disconnected { error: &error, retry_in });
        }
        self.meter.read(Instant::now());
        self.scene.advance(dt, notify);
    }

    fn finish_connecting(&mut self, notify: &mut impl FnMut(Notice<'_>)) -> Result<(), Error> {
        let State::Connecting(dialed) = &mut self.state else { return Ok(()) };
        let channel = match dialed.try_recv() {
            Ok(outcome) => outcome?,
            Err(TryRecvError::Empty) => return Ok(()),
            Err(TryRecvError::Closed) => {
                self.state = State::GivenUp;
                return Err(Error::TokenUnavailable { detail: "the callback panicked".into() });
            }
        };
        let welcome = channel.welcome.clone();
        self.scene.reconnect(&welcome);
        self.state = State::Connected { channel: Box::new(channel), since: Instant::now() };
        notify(Notice::Connected(&welcome));
        Ok(())
    }

    fn receive(&mut self) -> Result<(), Error> {
        let State::Connected { channel, .. } = &mut self.state else { return Ok(()) };
        for _ in 0..FRAMES_PER_UPDATE {
            let Some(queued) = channel.try_next()? else { break };
            self.meter.bytes += queued.message.len();
            let arrived = (queued.arrived - self.started).as_secs_f64();
            match queued.state()? {
                connection::State::Frame(frame) => self.scene.receive(frame, arrived)?,
                connection::State::Datagram(datagram) => {
                    self.scene.receive_datagram(datagram, arrived)?
                }
            }
        }
        Ok(())
    }

    fn redial(&mut self, error: &Error) -> Option<Duration> {
        let (lasted, lead) = match std::mem::replace(&mut self.state, State::GivenUp) {
            State::Connecting(_) => (Duration::ZERO, Lead::WebTransport),
            State::Connected { channel, since } => {
                let lasted = since.elapsed();
                (lasted, Lead::after(channel.transport, error, lasted))
            }
            State::GivenUp => return None,
        };
        let redial = self.backoff.after(error, lasted)?;
        self.state =
            State::Connecting(self.dialer.dial(redial.after, redial.with_fresh_token, lead));
        Some(redial.after)
    }

    /// What to draw. Between connections it stays as it was.
    pub fn scene(&self) -> &Scene {
        &self.scene
    }

    /// Sends an input, stamped with the render time, and returns its sequence. After an error the
    /// input was not sent and will not be, so do not predict it.
    pub fn send_input(&mut self, data: &[u8]) -> Result<u64, Error> {
        let State::Connected { channel, .. } = &mut self.state else {
            return Err(Error::NotConnected);
        };
        channel.send_input(data, self.scene.render_time().map(|time| (time * 1e6).round() as u64))
    }

    /// What the relay said of the world and of this connection, while there is one.
    pub fn welcome(&self) -> Option<&Welcome> {
        self.channel().map(|channel| &channel.welcome)
    }

    /// Which one this connection has: for an `https://` URL, that may be the fallback.
    pub fn transport(&self) -> Option<Transport> {
        self.channel().map(|channel| channel.transport)
    }

    /// The figures as of the last update.
    pub fn stats(&self) -> Stats {
        Stats {
            delay: self.scene.delay(),
            jitter: self.scene.jitter(),
            round_trip: self.channel().and_then(Channel::round_trip),
            bytes_per_second: self.meter.bytes_per_second,
            stalls: self.scene.stalls(),
        }
    }

    /// See [`Timeline::set_extra_delay`](crate::Timeline::set_extra_delay).
    pub fn set_extra_delay(&mut self, seconds: f64) {
        self.scene.set_extra_delay(seconds);
    }

    fn channel(&self) -> Option<&Channel> {
        if let State::Connected { channel, .. } = &self.state { Some(channel) } else { None }
    }
}

#[derive(Debug)]
struct Meter {
    since: Instant,
    bytes: usize,
    bytes_per_second: f64,
}

impl Meter {
    fn read(&mut self, now: Instant) {
        let seconds = (now - self.since).as_secs_f64();
        if seconds >= 1.0 {
            *self = Self { since: now, bytes: 0, bytes_per_second: self.bytes as f64 / seconds };
        }
    }
}
