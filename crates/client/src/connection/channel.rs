//! The application's end of a connection's task: the handshake, messages in and inputs out.

use std::{fmt, pin::Pin, time::Duration};

use futures_util::{Stream, StreamExt, stream};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, watch};
use viewcast_wire::{ClientMessage, DATAGRAMS, RelayMessage, VERSION};

use super::inbox::{Inbox, Queued};
use super::transport::{CopyInput, Opened, Transport};
use super::{ClientOptions, Error, Fallback, Lead, heartbeat::Heartbeat, receive};
use crate::Welcome;

/// From the start of connecting to the welcome.
pub(crate) const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// As many inputs as a relay takes in one burst by default.
const UNSENT_INPUTS: usize = 256;

/// Whole messages for the relay.
pub(super) type Outgoing = Pin<Box<dyn Stream<Item = Vec<u8>> + Send>>;

pub(crate) struct Channel {
    pub welcome: Welcome,
    pub transport: Transport,
    inbox: Inbox,
    copy_input: Option<CopyInput>,
    inputs: mpsc::Sender<Vec<u8>>,
    inputs_sent: u64,
    round_trip: watch::Receiver<Option<f64>>,
    ended: Option<Error>,
}

impl Channel {
    /// Tries once more, with the fallback in the lead, if a session is lost before its welcome.
    pub async fn open(
        url: &str,
        token: &str,
        options: &ClientOptions,
        mut lead: Lead,
    ) -> Result<Self, Error> {
        loop {
            let mut opened_by = None;
            let handshake = Self::handshake(url, token, options, lead, &mut opened_by);
            let error = match tokio::time::timeout(CONNECT_DEADLINE, handshake).await {
                Ok(Ok(channel)) => return Ok(channel),
                Ok(Err(error)) => error,
                Err(_) => Error::Timeout {
                    detail: format!("no welcome from the relay within {CONNECT_DEADLINE:?}"),
                },
            };
            let next = opened_by.map(|transport| Lead::after(transport, &error, Duration::ZERO));
            let may_swap = lead == Lead::WebTransport && options.fallback != Fallback::Off;
            if !may_swap || next != Some(Lead::Fallback) {
                return Err(error);
            }
            lead = Lead::Fallback;
        }
    }

    async fn handshake(
        url: &str,
        token: &str,
        options: &ClientOptions,
        lead: Lead,
        opened_by: &mut Option<Transport>,
    ) -> Result<Self, Error> {
        // A relay turns them down on a transport that has none.
        let hello =
            ClientMessage::Hello { version: VERSION, capabilities: DATAGRAMS, token }.to_vec();
        let (acks, unsent_acks) = newest_only(|sequence| ClientMessage::Ack { sequence });
        let (pings, unsent_pings) = newest_only(|number| ClientMessage::Ping { number });
        let (inputs, mut unsent_inputs) = mpsc::channel(UNSENT_INPUTS);
        let unsent_inputs = stream::poll_fn(move |context| unsent_inputs.poll_recv(context));
        let unsent = stream::select(stream::select(unsent_acks, unsent_pings), unsent_inputs);
        let outgoing = Box::pin(stream::iter([hello]).chain(unsent));

        let mut opened = Opened::at(url, token, options, lead, outgoing).await?;
        *opened_by = Some(opened.transport);
        let (transport, copy_input) = (opened.transport, opened.copy_input.take());
        let (inbox_sender, mut inbox) = Inbox::new(transport == Transport::WebTransport);
        let (round_trips, round_trip) = watch::channel(None);
        tokio::spawn(receive::run(opened, inbox_sender, acks, Heartbeat::new(pings, round_trips)));

        let first = inbox.next().await?;
        if let Ok(RelayMessage::Close(close)) = RelayMessage::decode(&first.message) {
            return Err(Error::Closed(close));
        }
        let welcome = Welcome::decode(&first.message)?;
        let copy_input = copy_input.filter(|_| welcome.datagrams);
        Ok(Self {
            welcome,
            transport,
            inbox,
            copy_input,
            inputs,
            inputs_sent: 0,
            round_trip,
            ended: None,
        })
    }

    pub async fn next(&mut self) -> Result<Queued, Error> {
        self.check_open()?;
        self.inbox.next().await
    }

    pub fn try_next(&mut self) -> Result<Option<Queued>, Error> {
        self.inbox.try_next().transpose()
    }

    /// Closes the transport. Later calls repeat the error.
    pub fn end(&mut self, error: &Error) {
        self.inbox.close();
        self.ended = Some(error.clone());
    }

    fn check_open(&self) -> Result<(), Error> {
        self.ended.clone().map_or(Ok(()), Err)
    }

    pub fn send_input(
        &mut self,
        data: &[u8],
        render_time_micros: Option<u64>,
    ) -> Result<u64, Error> {
        self.check_open()?;
        let place = self.inputs.try_reserve().map_err(|error| match error {
            TrySendError::Full(()) => Error::InputsWaiting,
            TrySendError::Closed(()) => Error::NotConnected,
        })?;
        self.inputs_sent += 1;
        let sequence = self.inputs_sent;
        let input = ClientMessage::Input { sequence, render_time_micros, data }.to_vec();
        if let Some(copy) = &mut self.copy_input {
            copy(&input);
        }
        place.send(input);
        Ok(sequence)
    }

    /// Seconds, once a ping has been answered.
    pub fn round_trip(&self) -> Option<f64> {
        *self.round_trip.borrow()
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { welcome, transport, ended, .. } = self;
        f.debug_tuple("Channel").field(welcome).field(transport).field(ended).finish()
    }
}

/// Messages of which only the newest is worth waiting to send.
fn newest_only(
    message: fn(u64) -> ClientMessage<'static>,
) -> (watch::Sender<u64>, impl Stream<Item = Vec<u8>> + Send) {
    let (sender, receiver) = watch::channel(0);
    let unsent = stream::unfold(receiver, move |mut receiver| async move {
        receiver.changed().await.ok()?;
        let number = *receiver.borrow_and_update();
        Some((message(number).to_vec(), receiver))
    });
    (sender, unsent)
}
