//! A follower's inputs and leaves, on their way to the owner.
//!
//! One report is under way at a time, and is repeated until the owner settles it. That keeps them
//! in order, and makes one batch of whatever happens during a round trip.

use std::time::Duration;

use prost::Message;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use viewcast_proto::ViewerEvent;
use viewcast_proto::cluster::{Follower, Receipt, Report, Verdict};
use viewcast_wire::{Close, CloseReason};

use super::rpc::{Unanswered, topic};
use super::{Cluster, decode, lease::Lease};
use crate::clock::now;
use crate::close::close;
use crate::telemetry::CLIENT_LEFT;
use crate::worlds::{Error, WorldHandle, publisher::PublisherSession};

/// When the owner changes, the old one has this long to settle the report that is under way.
const GRACE: Duration = Duration::from_millis(100);

pub(super) struct Reporter<'a> {
    cluster: &'a Cluster,
    world: &'a WorldHandle,
    tenure: &'a PublisherSession,
    name: Follower,
    owner: Option<Lease>,
    number: u64,
    report_due: Duration,
    summary_due: Duration,
}

impl<'a> Reporter<'a> {
    pub fn new(
        cluster: &'a Cluster,
        world: &'a WorldHandle,
        tenure: &'a PublisherSession,
        name: Follower,
    ) -> Self {
        let (report_due, summary_due) = (now(), now());
        Self { cluster, world, tenure, name, owner: None, number: 0, report_due, summary_due }
    }

    /// Reports to each owner in turn, until `owners` has no sender.
    pub async fn run(&mut self, mut owners: watch::Receiver<Option<Lease>>) {
        while owners.changed().await.is_ok() {
            self.owner = *owners.borrow_and_update();
            let mut next = owners.clone();
            tokio::select! {
                () = self.report(&owners) => {}
                () = async { drop(next.changed().await); sleep(GRACE).await } => {}
            }
        }
    }

    /// Returns between two reports, once the owner has changed.
    async fn report(&mut self, owners: &watch::Receiver<Option<Lease>>) {
        let is_current = || owners.has_changed().is_ok_and(|has_changed| !has_changed);
        let (roster, pace) = (&self.world.roster, self.cluster.pace);
        let mut is_known = false;
        while is_current() {
            let mut report = if is_known {
                let events = roster.lock().offer_activity();
                self.next_report(events, None)
            } else {
                let seats = roster.lock().call_roll();
                self.world.changed.notify_one();
                Report { seats, ..self.next_report(Vec::new(), Some(CloseReason::CutOff.name())) }
            };
            match self.settle(&mut report, is_current).await {
                Verdict::Taken => {
                    is_known = true;
                    roster.lock().confirm_activity();
                    let _ = timeout(pace.heartbeat, self.activity()).await;
                    if let Some(pause) = self.report_due.checked_sub(now()) {
                        sleep(pause.min(pace.heartbeat)).await;
                    }
                }
                Verdict::Forgotten => {
                    let lost = "the node with the game server lost touch with this one";
                    roster.lock().leave_all(&close(CloseReason::CutOff, lost));
                    is_known = false;
                }
                Verdict::Refused => {
                    roster.lock().take_back_activity();
                    sleep(pace.retry).await;
                }
                Verdict::Pending | Verdict::Unspecified => {}
            }
        }
    }

    /// Completes when there is some. A wake-up may be for what the last report has carried.
    async fn activity(&self) {
        while !self.world.roster.lock().has_activity() {
            self.tenure.activity.notified().await;
        }
    }

    /// Repeats the report for as long as the owner may have taken it without saying so.
    async fn settle(&mut self, report: &mut Report, is_current: impl Fn() -> bool) -> Verdict {
        let mut is_in_doubt = false;
        while is_current() {
            if is_in_doubt {
                self.world.runtime.telemetry.cluster.reports_repeated.increment(1);
            }
            match self.send(report).await {
                Ok(Verdict::Pending | Verdict::Unspecified) => {}
                Ok(verdict) => return verdict,
                Err(Unanswered { may_have_run: false, .. }) if !is_in_doubt => {
                    return Verdict::Refused;
                }
                Err(_) => {}
            }
            is_in_doubt = true;
            sleep(self.cluster.pace.retry).await;
        }
        Verdict::Pending
    }

    /// Tells the owner why this node's connections have all ended. If it is lost, silence will.
    pub async fn say_farewell(&mut self) {
        let reason = match self.world.roster.lock().closed() {
            None | Some(Error::NoWorld(_)) => CLIENT_LEFT,
            Some(error) => Close::from(&error).reason.name(),
        };
        let mut report = self.next_report(Vec::new(), Some(reason));
        let _ = self.send(&mut report).await;
    }

    fn next_report(&mut self, events: Vec<ViewerEvent>, roll_call: Option<&str>) -> Report {
        self.number += 1;
        let mut summary = Vec::new();
        if now() >= self.summary_due {
            self.summary_due = now() + self.cluster.pace.heartbeat;
            summary = serde_json::to_vec(&self.world.summary()).unwrap_or_default();
        }
        Report {
            world: self.world.name.clone(),
            term: self.owner.map_or(0, |owner| owner.term),
            follower: Some(self.name),
            number: self.number,
            seats: Vec::new(),
            sent_micros: 0,
            events,
            roll_call: roll_call.map(str::to_owned),
            summary: summary.into(),
        }
    }

    async fn send(&mut self, report: &mut Report) -> Result<Verdict, Unanswered> {
        let Some(owner) = self.owner else { return Ok(Verdict::Refused) };
        report.sent_micros = now().as_micros() as u64;
        let (bus, patience, sent_at) = (&self.cluster.bus, self.cluster.pace.patience, now());
        let reply =
            bus.request((owner.node, topic::REPORT), report.encode_to_vec().into(), patience);
        let receipt: Receipt = decode(reply.await?).await?;
        self.report_due = sent_at + Duration::from_micros(receipt.pause_micros.into());
        self.world.obey(&receipt.closed);
        Ok(receipt.verdict())
    }
}
