//! A race between a transport and its fallback, in which the leader has a head start.

use std::time::Duration;

use super::route::{Dial, Route, Transport};
use crate::Error;

/// The leader has this long to itself, as blocked UDP often gives no error, only silence.
const HEAD_START: Duration = Duration::from_secs(2);
/// If the other fails, the leader has this long in all, so that both causes are reported in time.
const LEADER_TIMEOUT: Duration = Duration::from_secs(6);

pub(super) struct Race {
    started: Duration,
    /// The one or two routes, in the order in which they start.
    routes: Vec<(Route, Status)>,
}

#[derive(PartialEq)]
enum Status {
    Waiting,
    Dialing,
    /// The route has turned to its spare address, which is dialled at once.
    Redialing,
    Failed(String),
}

impl Race {
    pub fn new(mut routes: Vec<Route>, fallback_leads: bool, now: Duration) -> Self {
        if fallback_leads {
            routes.reverse();
        }
        let routes = routes.into_iter().map(|route| (route, Status::Waiting)).collect();
        Self { started: now, routes }
    }

    pub fn fail(&mut self, transport: Transport, cause: String) {
        let failed = self.routes.iter_mut().find(|(route, _)| route.dial.transport == transport);
        if let Some((route, status)) = failed {
            *status =
                if route.use_spare(&cause) { Status::Redialing } else { Status::Failed(cause) };
        }
    }

    /// When the race stops waiting for the leader, if that is what it waits for.
    pub fn deadline(&self) -> Option<Duration> {
        match self.routes[..] {
            [(_, Status::Dialing), (_, Status::Waiting)] => Some(self.started + HEAD_START),
            [(_, Status::Dialing), (_, Status::Failed(_))] => Some(self.started + LEADER_TIMEOUT),
            _ => None,
        }
    }

    /// Returns the dial to start now, if any, or an error when no route is left.
    pub fn poll_dial(&mut self, now: Duration) -> Result<Option<Dial>, Error> {
        if let Some(dial) = self.start(&Status::Redialing) {
            return Ok(Some(dial));
        }
        let is_dialing = self.routes.iter().any(|(_, status)| *status == Status::Dialing);
        if is_dialing && self.deadline().is_none_or(|deadline| now < deadline) {
            return Ok(None);
        }
        if let Some(dial) = self.start(&Status::Waiting) {
            return Ok(Some(dial));
        }
        // The error names the fallback last, even if it led.
        self.routes.sort_by_key(|(route, _)| route.dial.transport == Transport::WebSocket);
        let causes = self.routes.iter().map(|(Route { dial, context, advice, .. }, status)| {
            let cause: &str = match (status, dial.transport) {
                (Status::Failed(cause), _) => cause,
                (_, Transport::WebTransport) => "no answer over UDP",
                _ => "no answer",
            };
            format!("{context}: {cause}{advice}")
        });
        Err(Error::network(causes.collect::<Vec<_>>().join("; and ")))
    }

    /// Starts the first route that has this status.
    fn start(&mut self, wanted: &Status) -> Option<Dial> {
        let (route, status) = self.routes.iter_mut().find(|(_, status)| status == wanted)?;
        *status = Status::Dialing;
        Some(route.dial.clone())
    }
}
