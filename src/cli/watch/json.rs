//! The lines of `--json`, as `docs/protocol.md` specifies them. Tools rely on these names.

use std::{collections::BTreeMap, io, ops::Not};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;
use viewcast_client::{Change, Replica, Rotation, Snapshot, Update};

use super::text::{as_update, leave_reason, only_pacing};

#[derive(Serialize)]
struct Line {
    tick: u64,
    bytes: usize,
    synced: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_ack: Option<u64>,
    #[serde(skip_serializing_if = "Not::not")]
    more: bool,
    #[serde(skip_serializing_if = "Not::not")]
    partial: bool,
    #[serde(skip_serializing_if = "Not::not")]
    restart: bool,
    #[serde(skip_serializing_if = "Not::not")]
    datagram: bool,
    records: Vec<Record>,
}

/// Ids are strings, because JSON's numbers lose the low bits of large ones.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Record {
    Enter(Fields),
    Update(Fields),
    Event { id: String, kind: u32, data: String },
    Message { kind: u32, data: String },
    Leave { id: String, reason: &'static str },
    Missed,
}

/// An inner `None` is a cleared value, and prints as null.
#[derive(Serialize)]
struct Fields {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    class: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<[f64; 3]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    yaw: Option<Option<f32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    orientation: Option<Option<[f32; 4]>>,
    #[serde(skip_serializing_if = "Not::not")]
    teleport: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    blocks: Option<BTreeMap<u8, Option<String>>>,
}

pub(super) fn write_frame(
    out: &mut Vec<u8>,
    snapshot: &Snapshot,
    replica: &Replica,
) -> io::Result<()> {
    let line = Line {
        tick: snapshot.header.tick,
        bytes: snapshot.bytes,
        synced: replica.is_synced(),
        input_ack: replica.input_ack().map(|ack| ack.sequence),
        more: snapshot.header.more,
        partial: snapshot.header.partial,
        restart: snapshot.header.restart,
        datagram: snapshot.datagram,
        records: snapshot.changes.iter().filter_map(record).collect(),
    };
    serde_json::to_writer(&mut *out, &line)?;
    out.push(b'\n');
    Ok(())
}

fn record(change: &Change) -> Option<Record> {
    Some(match change {
        Change::Enter(entity) => {
            let mut fields = Fields::new(&as_update(entity));
            // An enter lists its blocks even if it has none.
            fields.blocks.get_or_insert_default();
            Record::Enter(fields)
        }
        Change::Update(update) if only_pacing(update) => return None,
        Change::Update(update) => Record::Update(Fields::new(update)),
        Change::Event { id, kind, data, .. } => {
            Record::Event { id: id.to_string(), kind: *kind, data: base64(data) }
        }
        Change::Message { kind, data, .. } => Record::Message { kind: *kind, data: base64(data) },
        Change::Leave { id, reason, .. } => {
            Record::Leave { id: id.to_string(), reason: leave_reason(*reason) }
        }
        Change::Missed => Record::Missed,
        _ => return None,
    })
}

impl Fields {
    fn new(update: &Update) -> Self {
        let blocks = update.blocks.iter().map(|(&id, data)| (id, data.as_deref().map(base64)));
        let (yaw, orientation) = match update.rotation {
            None => (None, None),
            Some(None) => (Some(None), Some(None)),
            Some(Some(Rotation::Yaw(yaw))) => (Some(Some(yaw)), None),
            Some(Some(Rotation::Orientation(quaternion))) => (None, Some(Some(quaternion))),
        };
        Self {
            id: update.id.to_string(),
            class: update.class,
            parent: update.parent.map(|parent| parent.map(|id| id.to_string())),
            position: update.position,
            yaw,
            orientation,
            teleport: update.teleport,
            blocks: (!update.blocks.is_empty()).then(|| blocks.collect()),
        }
    }
}

fn base64(data: &[u8]) -> String {
    BASE64_STANDARD.encode(data)
}
