//! What a program may rely on since the first release. It is only compiled: add to it with the API,
//! and change nothing in it.
#![allow(dead_code, clippy::type_complexity)]

use std::collections::BTreeMap;
use std::{fmt::Debug, time::Duration};

use viewcast_client::*;

fn has<T>(_: T) {}
fn is_data<T: Debug + Clone + Send + Sync + 'static>() {}
fn is_value<T: Debug + Clone + PartialEq + Send + Sync + 'static>() {}
fn is_copy<T: Debug + Copy + PartialEq + Send + Sync + 'static>() {}
fn is_error<T: std::error::Error + Clone + Eq + Send + Sync + 'static>() {}

fn traits() {
    let _ = [is_data::<Scene>, is_data::<SceneEntity>, is_data::<Replica>, is_data::<Correction>];
    let _ = [is_data::<Timeline<u8>>, is_data::<Predictor<Game>>, is_error::<ProtocolError>];
    let _ = [is_value::<Welcome>, is_value::<Close>, is_value::<Snapshot>, is_value::<Change>];
    let _ = [is_value::<Entity>, is_value::<Update>, is_value::<InputAck>];
    let _ = [is_copy::<Pose>, is_copy::<Rotation>, is_copy::<UpAxis>, is_copy::<FrameHeader>];
    let _ = [is_copy::<CloseReason>, is_copy::<LeaveReason>, is_copy::<Retry>];
    let _ = [is_copy::<Corrected>, is_copy::<CorrectionSettings>, is_copy::<ClassicSettings>];
    let _ = (Entity::default(), Update::default(), FrameHeader::default(), Pose::default());
}

fn welcome_and_close(welcome: Welcome, close: Close) {
    let _: fn(&[u8]) -> Result<Welcome, ProtocolError> = Welcome::decode;
    let Welcome { viewer, connection, tick_rate, precision, up_axis, datagrams, .. } = welcome;
    let _: ([u64; 2], [f64; 2], bool) = ([viewer, connection], [tick_rate, precision], datagrams);
    let (UpAxis::Y | UpAxis::Z) = up_axis;
    let _: (String, &'static str, String) = (close.to_string(), close.reason.name(), close.detail);
    let _: Duration = match close.retry {
        Retry::After(delay) => delay,
        _ => return,
    };
    let _ = [Retry::Never, Retry::WithFreshToken];
}

fn close_reasons() {
    use CloseReason::*;
    let _ = [Unknown, ProtocolError, UnsupportedVersion, BadToken, WorldNotFound, WorldClosed];
    let _ = [WorldReset, Replaced, ViewerRemoved, TooSlow, InputOverflow, Overloaded];
    let _ = [ShuttingDown, Internal, Kicked, CutOff];
}

fn replica(welcome: &Welcome, message: &[u8]) {
    let mut it = Replica::new(welcome);
    let _: Result<Snapshot, ProtocolError> = it.apply(message);
    let _: Result<Option<Snapshot>, ProtocolError> = it.apply_datagram(message);
    let _: [Option<&Entity>; 3] = [it.get(1_u64), it.avatar(), it.entities().next()];
    let _: (usize, [bool; 2]) = (it.len(), [it.is_empty(), it.is_synced()]);
    let _: Option<(u64, &Vec<u8>)> = it.input_ack().map(|ack| (ack.sequence, &ack.state));
}

fn snapshot(it: Snapshot) {
    let _: (bool, usize, Vec<Change>) = (it.datagram, it.bytes, it.changes);
    let FrameHeader { sequence, tick, time_micros, more, synced, partial, restart, .. } = it.header;
    let _: ([u64; 3], [bool; 4]) =
        ([sequence, tick, time_micros], [more, synced, partial, restart]);
}

fn change(it: Change) {
    match it {
        Change::Enter(entity) => has::<Entity>(entity),
        Change::Update(update) => has::<Update>(update),
        Change::Event { id, kind, data, .. } => has::<(u64, u32, Vec<u8>)>((id, kind, data)),
        Change::Message { kind, data, .. } => has::<(u32, Vec<u8>)>((kind, data)),
        Change::Leave { id, reason, .. } => has::<(u64, LeaveReason)>((id, reason)),
        Change::Missed => {}
        _ => {}
    }
    let _ = [LeaveReason::Removed, LeaveReason::OutOfView];
}

fn entity(it: Entity) {
    let _: (u64, u32, Option<u64>, Option<[f64; 3]>) = (it.id, it.class, it.parent, it.position);
    let _: (BTreeMap<u8, Vec<u8>>, bool, u32) = (it.blocks, it.at_rest, it.interval_ticks);
    let _: [f32; 4] = match it.rotation {
        Some(Rotation::Yaw(yaw)) => [yaw; 4],
        Some(Rotation::Orientation(parts)) => parts,
        None => return,
    };
}

fn update(it: Update) {
    let _: (u64, [Option<u32>; 2], bool) = (it.id, [it.class, it.interval_ticks], it.teleport);
    let _: (Option<Option<u64>>, Option<[f64; 3]>) = (it.parent, it.position);
    let _: (Option<Option<Rotation>>, BTreeMap<u8, Option<Vec<u8>>>) = (it.rotation, it.blocks);
    let _: [Option<u64>; 2] = [it.woke_micros_ago, it.rested_micros_ago];
}

fn scene(welcome: &Welcome, message: &[u8], seconds: f64) {
    let mut it = Scene::new(welcome);
    it.reconnect(welcome);
    it.set_extra_delay(seconds);
    it.advance(seconds, notice);
    let _: [Result<(), ProtocolError>; 2] =
        [it.receive(message, seconds), it.receive_datagram(message, seconds)];
    let _: [Option<&SceneEntity>; 3] = [it.get(1_u64), it.avatar(), it.entities().next()];
    let _: (&Replica, Option<f64>, u64) = (it.replica(), it.render_time(), it.stalls());
    let _: [f64; 2] = [it.delay(), it.jitter()];
}

fn scene_entity(it: SceneEntity) {
    let _: (u64, u32, Option<u64>, bool, f64) =
        (it.id, it.class, it.parent, it.is_avatar, it.yaw());
    let _: ([Pose; 2], BTreeMap<u8, Vec<u8>>) = ([it.pose, it.local_pose], it.blocks);
}

fn notice(it: Notice<'_>) {
    match it {
        Notice::Enter(entity) | Notice::Traits(entity) => has::<&SceneEntity>(entity),
        Notice::Block { entity, block, data, .. } => {
            has::<(&SceneEntity, u8, Option<&[u8]>)>((entity, block, data))
        }
        Notice::Event { entity, kind, data, time, .. } => {
            has::<(&SceneEntity, u32, &[u8], f64)>((entity, kind, data, time))
        }
        Notice::Leave { entity, reason, .. } => {
            has::<(&SceneEntity, LeaveReason)>((entity, reason))
        }
        Notice::Message { kind, data, time, .. } => has::<(u32, &[u8], f64)>((kind, data, time)),
        Notice::InputAck { sequence, state, pose, .. } => {
            has::<(u64, &[u8], Option<Pose>)>((sequence, state, pose))
        }
        Notice::Missed => {}
        #[cfg(feature = "websocket")]
        Notice::Connected(welcome) => has::<&Welcome>(welcome),
        #[cfg(feature = "websocket")]
        Notice::Disconnected { error, retry_in, .. } => {
            has::<(&Error, Option<Duration>)>((error, retry_in))
        }
        _ => {}
    }
}

fn pose(position: [f64; 3], rotation: [f64; 4], number: f64, up: UpAxis) {
    let it = Pose { position, rotation };
    let _ = [Pose::at(position), Pose::with_yaw(position, number, up)];
    let _: ([Pose; 2], f64) = ([it.interpolate(&it, number), it.compose(&it)], it.yaw(up));
}

fn timeline(seconds: f64) {
    let it = ClassicSettings::new(seconds);
    let _: ([f64; 3], bool) = ([it.send_interval, it.buffer_multiplier, it.tolerance], it.dynamic);
    let _: [f64; 4] = [it.catchup_speed, it.slowdown_speed, it.drift_seconds, it.delivery_seconds];
    let _: [f64; 2] = [it.catchup_threshold, it.slowdown_threshold];
    let [mut it, _] = [Timeline::new(seconds), Timeline::classic(it)];
    it.insert(seconds, seconds, 'a');
    it.advance(seconds);
    it.set_extra_delay(seconds);
    it.restart();
    let _: Option<(&char, &char, f64)> =
        it.sample().map(|Sample { from, to, t, .. }| (from, to, t));
    let _: (Option<f64>, u64, usize) = (it.time(), it.stalls(), it.buffered());
    let _: [f64; 3] = [it.delay(), it.jitter(), it.time_scale()];
}

#[derive(Debug, Clone)]
struct Game(Pose);

impl Predicted for Game {
    type Input = char;

    fn step(&mut self, _: &char) {}

    fn pose(&self) -> Pose {
        self.0
    }
}

fn prediction(pose: Pose, number: f64) {
    let it = CorrectionSettings::new(number);
    let _: [f64; 4] = [it.budget, it.max_speed, it.max_turn_speed, it.snap_distance];
    let _: [f64; 3] = [it.snap_angle, it.distance_tolerance, it.angle_tolerance];
    let _ = [Corrected::Nothing, Corrected::Merged, Corrected::Replaced, Corrected::Snapped];

    let mut it = Correction::new(it);
    it.advance(number);
    it.clear();
    let _: (Corrected, Pose, u64) = (it.add(&pose, &pose), it.apply(&pose), it.snaps());

    let mut it = Predictor::new(Game(pose), it.settings);
    it.predict(1_u64, 'w');
    it.advance(number);
    it.restart();
    let _: (Corrected, Pose) = (it.reconcile(1_u64, Game(pose)), it.pose(number));
    let _: (&Game, usize, u64) = (it.state(), it.unacknowledged(), it.snaps());
}

#[cfg(feature = "websocket")]
mod connected {
    use super::*;

    fn send<T: Send>(it: T) -> T {
        it
    }

    fn options(mut it: ClientOptions) {
        let _ = [is_data::<ClientOptions>, is_value::<Fallback>, is_copy::<Transport>];
        it.ca_pem = Some(vec![0_u8]);
        let _ = [it.fallback, Fallback::SamePort, Fallback::Url(String::new()), Fallback::Off];
        let _ = [Transport::WebSocket, Transport::Grpc, Transport::WebTransport];
    }

    fn client(text: &str, seconds: f64) -> std::io::Result<()> {
        let token = send(Token::fetch(async || Ok(String::new())));
        Client::connect_with(text, token, &ClientOptions::default())?;
        Client::connect(text, String::new())?;
        let mut it = send(Client::connect(text, text)?);
        it.update(seconds, notice);
        it.set_extra_delay(seconds);
        let _: Result<u64, Error> = it.send_input(text.as_bytes());
        let _: (&Scene, Option<&Welcome>, Option<Transport>) =
            (it.scene(), it.welcome(), it.transport());
        let Stats { delay, jitter, round_trip, bytes_per_second, stalls, .. } = it.stats();
        let _: ([f64; 3], Option<f64>, u64) =
            ([delay, jitter, bytes_per_second], round_trip, stalls);
        Ok(())
    }

    async fn connection(text: &str) -> Result<(), Error> {
        send(Connection::connect_with(text, text, &ClientOptions::default())).await?;
        let mut it = send(Connection::connect(text, text)).await?;
        let _: (Snapshot, u64) = (send(it.next()).await?, it.send_input(&[], Some(0_u64))?);
        let _: (&Welcome, Transport, &Replica) = (it.welcome(), it.transport(), it.replica());
        Ok(())
    }

    fn error(it: Error, close: Close, fault: ProtocolError) -> Option<String> {
        let _ = [is_error::<Error>, is_copy::<Stats>];
        let _ = [Error::Closed(close), Error::Malformed(fault.clone()), fault.into()];
        let _ = [Error::NotConnected, Error::InputsWaiting];
        match it {
            Error::Network { detail, .. }
            | Error::Timeout { detail, .. }
            | Error::TokenUnavailable { detail, .. }
            | Error::UnusableUrl { detail, .. } => Some(detail),
            _ => None,
        }
    }
}
