//! Every key, once. The file, the variables, the flags and the effective configuration follow it.

use serde_json::Value;

use super::Config;
use super::slot::Slot::{self, *};
use crate::auth::{check_credentials, check_token_keys};
use crate::cluster::check_nats_credential;

pub(super) struct Key {
    /// As in the file, with a dot after each table.
    pub name: &'static str,
    pub help: &'static str,
    pub slot: fn(&mut Config) -> Slot<'_>,
}

const fn key(name: &'static str, slot: fn(&mut Config) -> Slot<'_>, help: &'static str) -> Key {
    Key { name, help, slot }
}

#[rustfmt::skip]
pub(super) const KEYS: &[Key] = &[
    key("control", |c| Address(&mut c.control), "Where game servers publish, over gRPC"),
    key("clients", |c| Address(&mut c.clients), "Where clients connect, over WebSocket, gRPC or WebTransport"),
    key("webtransport", |c| Switch(&mut c.webtransport), "Whether the client port also takes WebTransport, on UDP"),
    key("admin", |c| Address(&mut c.admin), "Where probes, metrics, the API and the inspector are served"),

    key("token_key", |c| SecretText(&mut c.token_key, check_token_keys), ""),
    key("token_key_file", |c| SecretFile(&mut c.token_key), "Keys for viewer tokens. Without one, tokens end with the process"),
    key("token_lifetime", |c| Time(&mut c.token_lifetime), "The life of a token from IssueToken, unless the request names one"),
    key("control_credential", |c| SecretText(&mut c.control_credential, check_credentials), ""),
    key("control_credential_file", |c| SecretFile(&mut c.control_credential), "Credentials for the control port"),
    key("admin_credential", |c| SecretText(&mut c.admin_credential, check_credentials), ""),
    key("admin_credential_file", |c| SecretFile(&mut c.admin_credential), "Credentials for all of the admin port"),
    key("metrics_credential", |c| SecretText(&mut c.metrics_credential, check_credentials), ""),
    key("metrics_credential_file", |c| SecretFile(&mut c.metrics_credential), "Credentials for /metrics alone"),

    key("tls.cert_file", |c| File(&mut c.tls.cert_file), "The certificate and then its chain, in PEM"),
    key("tls.key_file", |c| File(&mut c.tls.key_file), "Its private key, in PEM"),
    key("tls.ports", |c| Ports(&mut c.tls.ports), "The ports that use TLS"),

    key("nats", |c| NatsUrls(&mut c.nats), "NATS servers, with commas between them. They make this relay a node of a cluster"),
    key("nats_credential", |c| SecretText(&mut c.nats_credential, check_nats_credential), ""),
    key("nats_credential_file", |c| SecretFile(&mut c.nats_credential), "A .creds file, an nkey seed, USER:PASSWORD or a token"),
    key("nats_ca_file", |c| File(&mut c.nats_ca_file), "The authorities that sign NATS's certificate, in PEM"),
    key("nats_cert_file", |c| File(&mut c.nats_cert_file), "A certificate to show to NATS, in PEM"),
    key("nats_key_file", |c| File(&mut c.nats_key_file), "Its private key, in PEM"),
    key("cluster.name", |c| Name(&mut c.cluster.name), "Starts every subject, and names the bucket of leases"),
    key("cluster.lease_replicas", |c| Count(&mut c.cluster.lease_replicas), "How many NATS servers keep that bucket"),

    key("log.format", |c| Format(&mut c.log.format), "Logs as text or json"),
    key("log.filter", |c| Filter(&mut c.log.filter), "A level, or directives such as warn,viewcast=debug"),

    key("limits.worlds", |c| Count(&mut c.limits.worlds), "Open worlds"),
    key("limits.world.entities", |c| Count(&mut c.limits.world.entities), "Entities in a world"),
    key("limits.world.viewers", |c| Count(&mut c.limits.world.viewers), "Viewers in a world"),
    key("limits.world.activity_bytes", |c| Size(&mut c.limits.world_activity_bytes), "A world's inputs, joins and leaves that its publisher has not read"),
    key("limits.world.rank_work", |c| Count(&mut c.limits.world.rank_work), "Candidates per tick in passes ahead of schedule"),
    key("limits.sockets", |c| Count(&mut c.limits.sockets), "TCP and QUIC connections on each port"),
    key("limits.unauthenticated_sockets", |c| Count(&mut c.limits.unauthenticated_sockets), "Those of them that have shown no token or credential yet"),
    key("limits.connections", |c| Count(&mut c.limits.connections), "Connected clients"),
    key("limits.revocations", |c| Count(&mut c.limits.revocations), "Records of whose tokens are void"),
    key("limits.message_bytes", |c| Size(&mut c.limits.message_bytes), "One message on the control port"),
    key("limits.message_entries", |c| Count(&mut c.limits.message_entries), "Its list and map entries"),
    key("limits.tick_bytes", |c| Size(&mut c.limits.tick_bytes), "All the parts of one tick"),
    key("limits.tick_entries", |c| Count(&mut c.limits.tick_entries), "Their list and map entries"),
    key("limits.payload_bytes", |c| Size(&mut c.limits.world.payload_bytes), "A block, event, viewer message or input ack"),
    key("limits.queued_ticks", |c| Count(&mut c.limits.queued_ticks), "A publisher's unanswered ticks"),
    key("limits.queued_tick_bytes", |c| Size32(&mut c.limits.queued_tick_bytes), "Its decoded ticks that wait"),
    key("limits.input_bytes", |c| Size(&mut c.limits.input_bytes), "One input"),
    key("limits.inputs_per_second", |c| Count32(&mut c.limits.inputs_per_second), "A connection's inputs, with a burst of as many"),
    key("limits.activity_bytes", |c| Size(&mut c.limits.activity_bytes), "A viewer's inputs, joins and leaves that the publisher has not read"),
    key("limits.in_flight_bytes", |c| Size(&mut c.limits.in_flight_bytes), "A connection's unacknowledged bytes"),
    key("limits.unwritten_bytes", |c| Size(&mut c.limits.unwritten_bytes), "Frames that its socket has not taken"),
    key("limits.backlog_bytes", |c| Size(&mut c.limits.world.backlog_bytes), "Events and messages for a client that is behind"),

    key("timeouts.handshake", |c| Time(&mut c.timeouts.handshake), "For a socket's first request, and for a hello"),
    key("timeouts.keepalive", |c| Time(&mut c.timeouts.keepalive), "Silence before a peer is probed"),
    key("timeouts.ack_margin", |c| Time(&mut c.timeouts.ack_margin), "An ack's lateness, before its link counts as slow"),
    key("timeouts.stall", |c| Time(&mut c.timeouts.stall), "For a client that is behind to make progress"),
    key("timeouts.close", |c| Time(&mut c.timeouts.close), "For a closed client to take its last frames"),
    key("timeouts.abandoned_world", |c| Time(&mut c.timeouts.abandoned_world), "For a new publisher, before a world is closed"),
    key("timeouts.lease", |c| Time(&mut c.timeouts.lease), "For a silent node of a cluster to count as gone"),
    key("timeouts.reload", |c| Time(&mut c.timeouts.reload), "Between looks at the files of secrets and TLS"),
    key("timeouts.shutdown", |c| Time(&mut c.timeouts.shutdown), "For everything to end, once told to stop"),
];

impl Key {
    pub fn variable(&self) -> String {
        format!("VIEWCAST_{}", self.name.replace('.', "_").to_uppercase())
    }

    /// Without its dashes.
    pub fn flag(&self) -> String {
        self.name.replace(['.', '_'], "-")
    }
}

impl Config {
    /// Every key's value, nested as in the file, with no secret.
    pub fn effective(&self) -> Value {
        let (mut config, mut tables) = (self.clone(), Value::Null);
        for key in KEYS {
            let place = key.name.split('.').fold(&mut tables, |table, name| &mut table[name]);
            *place = (key.slot)(&mut config).get();
        }
        tables
    }
}
