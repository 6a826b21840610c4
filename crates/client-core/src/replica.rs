//! The client's copy of what its viewer sees.

mod entity;

use foldhash::HashMap;
use viewcast_wire::{
    Datagram, Frame, LeaveReason, MotionKind, Precision, Record, RelayMessage, Slot,
};

use crate::error::{Fault, ProtocolError};
use crate::{Change, Entity, FrameHeader, InputAck, Snapshot, Welcome};
use entity::{ChangeLog, ReplicaEntity, SendOrder};

/// This is twice what a relay allows in a whole world by default.
const MAX_ENTITIES: usize = 2_000_000;
const MAX_BLOCK_BYTES: usize = 1 << 30;
/// A relay puts far fewer changes in a frame, but each byte of a faulty frame can be one.
const MAX_CHANGES: usize = 1 << 18;
/// This bounds the search for a cycle. A world allows 8, but a view can mix old and new parents.
const MAX_ANCESTORS: usize = 256;

/// The entities that one connection holds. Each connection starts with a new replica.
#[derive(Debug, Clone)]
pub struct Replica {
    precision: Precision,
    /// The last frame's header.
    header: FrameHeader,
    /// The last frame in which the clock went back.
    restart_frame: u64,
    /// How many frames and datagrams have been applied.
    messages: u64,
    entities: Vec<ReplicaEntity>,
    // These index `entities`. Slots number the whole world, so an array by slot would be sparse.
    by_slot: HashMap<Slot, u32>,
    by_id: HashMap<u64, u32>,
    block_bytes: usize,
    avatar: Option<u64>,
    synced: bool,
    input_ack: Option<InputAck>,
    input_ack_order: SendOrder,
    /// Frames are alike, so the last one's count saves growing the next one's list.
    last_changes: usize,
}

impl Replica {
    /// An empty replica for the connection that got this welcome.
    pub fn new(welcome: &Welcome) -> Self {
        Self {
            precision: Precision(welcome.precision),
            header: FrameHeader::default(),
            restart_frame: 0,
            messages: 0,
            entities: Vec::new(),
            by_slot: HashMap::default(),
            by_id: HashMap::default(),
            block_bytes: 0,
            avatar: None,
            synced: false,
            input_ack: None,
            input_ack_order: SendOrder::default(),
            last_changes: 0,
        }
    }

    /// Applies the connection's next frame, given as a whole message. After an error, the records
    /// before the faulty one have applied and later frames are refused: end the connection.
    pub fn apply(&mut self, frame: &[u8]) -> Result<Snapshot, ProtocolError> {
        let message = RelayMessage::decode(frame).map_err(Fault::Decode)?;
        let RelayMessage::Frame(Frame { header, records }) = message else {
            return Err(Fault::Unexpected("another message in place of a frame").into());
        };
        let header = FrameHeader::of(header);
        let expected = self.header.sequence + 1;
        if header.sequence != expected {
            return Err(Fault::Sequence { expected, received: header.sequence }.into());
        }
        let mut log = self.new_log(expected, 0);
        for record in records {
            self.apply_record(record.map_err(Fault::Decode)?, &mut log)?;
            check_limit(log.changes.len(), MAX_CHANGES, "changes in one frame")?;
        }
        self.header = header;
        if header.restart {
            self.restart_frame = expected;
        }
        self.synced |= header.synced;
        self.last_changes = log.changes.len();
        Ok(Snapshot { header, datagram: false, bytes: frame.len(), changes: log.changes })
    }

    /// Applies what is still new in a datagram, which may be late, early or repeated. Returns `None`
    /// if it overtook a frame that it needs, or is from before the clock went back.
    pub fn apply_datagram(&mut self, datagram: &[u8]) -> Result<Option<Snapshot>, ProtocolError> {
        let Datagram { header, records } = Datagram::decode(datagram).map_err(Fault::Decode)?;
        if header.needs_frame > self.header.sequence || header.follows_frame < self.restart_frame {
            return Ok(None);
        }
        let mut log = self.new_log(header.follows_frame, header.number);
        for record in records {
            match record.map_err(Fault::Decode)? {
                record @ Record::Motion { slot, motion } if motion.kind == MotionKind::Absolute => {
                    // The entity may have left since the datagram was sent.
                    if self.by_slot.contains_key(&slot) {
                        self.apply_record(record, &mut log)?;
                    }
                }
                record @ Record::InputAck { .. } => self.apply_record(record, &mut log)?,
                _ => return Err(Fault::NotForDatagrams.into()),
            }
        }
        let (tick, time_micros) = (header.tick, header.time_micros);
        let header = FrameHeader { tick, time_micros, more: false, restart: false, ..self.header };
        Ok(Some(Snapshot { header, datagram: true, bytes: datagram.len(), changes: log.changes }))
    }

    fn new_log(&mut self, frame: u64, datagram: u64) -> ChangeLog {
        self.messages += 1;
        let order = SendOrder { frame, datagram };
        ChangeLog { message: self.messages, order, changes: Vec::with_capacity(self.last_changes) }
    }

    /// The entity with this id, if it is in view.
    pub fn get(&self, id: u64) -> Option<&Entity> {
        self.by_id.get(&id).map(|&index| &self.entities[index as usize].entity)
    }

    /// Every entity in view, in no particular order.
    pub fn entities(&self) -> impl Iterator<Item = &Entity> {
        self.entities.iter().map(|entry| &entry.entity)
    }

    /// How many entities are in view.
    pub fn len(&self) -> usize {
        self.entities.len()
    }

    /// Whether nothing is in view.
    pub fn is_empty(&self) -> bool {
        self.entities.is_empty()
    }

    /// The viewer's avatar, while it is in view.
    pub fn avatar(&self) -> Option<&Entity> {
        self.get(self.avatar?)
    }

    /// Whether the first view is complete. Once true, this stays true.
    pub fn is_synced(&self) -> bool {
        self.synced
    }

    /// The latest input that the game has simulated.
    pub fn input_ack(&self) -> Option<&InputAck> {
        self.input_ack.as_ref()
    }

    #[inline]
    fn apply_record(&mut self, record: Record<'_>, log: &mut ChangeLog) -> Result<(), Fault> {
        let precision = self.precision;
        match record {
            Record::Enter { slot, id, class, parent } => {
                let parent = self.id_at(parent)?;
                self.enter(slot, Entity { id, class, parent, ..Entity::default() }, log)?;
            }
            Record::Traits { slot, class, parent } => {
                self.reparent(slot, parent, log)?;
                self.at(slot)?.set_class(class, log);
            }
            Record::Motion { slot, motion } => self.at(slot)?.set_motion(motion, precision, log)?,
            Record::Block { slot, id, data } => {
                let freed = self.at(slot)?.set_block(id, data, log);
                self.block_bytes = self.block_bytes - freed + data.len();
                check_limit(self.block_bytes, MAX_BLOCK_BYTES, "bytes of blocks")?;
            }
            Record::ClearBlocks { slot, mask } => {
                self.block_bytes -= self.at(slot)?.clear_blocks(mask, log);
            }
            Record::Wake { slot, micros_ago } => self.at(slot)?.set_rest(false, micros_ago, log),
            Record::Rest { slot, micros_ago } => self.at(slot)?.set_rest(true, micros_ago, log),
            Record::Rate { slot, shift } => self.at(slot)?.set_interval(1 << shift, log),
            Record::Event { slot, kind, data } => self.at(slot)?.event(kind, data, log),
            Record::Leave { slot, reason } => self.leave(slot, reason, log)?,
            Record::Message { kind, data } => {
                log.changes.push(Change::Message { kind, data: data.to_vec() });
            }
            Record::Missed => log.changes.push(Change::Missed),
            Record::InputAck { sequence, state } => {
                if log.order >= self.input_ack_order {
                    self.input_ack = Some(InputAck { sequence, state: state.to_vec() });
                    self.input_ack_order = log.order;
                }
            }
            Record::Avatar { slot } => self.avatar = self.id_at(slot)?,
        }
        Ok(())
    }

    #[inline]
    fn index(&self, slot: Slot) -> Result<usize, Fault> {
        let index = self.by_slot.get(&slot).ok_or(Fault::UnknownSlot(slot.0))?;
        Ok(*index as usize)
    }

    #[inline]
    fn at(&mut self, slot: Slot) -> Result<&mut ReplicaEntity, Fault> {
        self.index(slot).map(|index| &mut self.entities[index])
    }

    fn id_at(&self, slot: Option<Slot>) -> Result<Option<u64>, Fault> {
        slot.map(|slot| Ok(self.entities[self.index(slot)?].entity.id)).transpose()
    }

    /// A parent is always in view: it enters before its children and cannot leave before them.
    fn parent_mut(&mut self, id: Option<u64>) -> Option<&mut ReplicaEntity> {
        self.by_id.get(&id?).map(|&index| &mut self.entities[index as usize])
    }

    fn enter(&mut self, slot: Slot, entity: Entity, log: &mut ChangeLog) -> Result<(), Fault> {
        if self.by_slot.contains_key(&slot) {
            return Err(Fault::SlotInUse(slot.0));
        }
        if self.by_id.contains_key(&entity.id) {
            return Err(Fault::IdInUse(entity.id));
        }
        check_limit(self.entities.len() + 1, MAX_ENTITIES, "entities")?;
        if let Some(parent) = self.parent_mut(entity.parent) {
            parent.children += 1;
        }
        self.by_slot.insert(slot, self.entities.len() as u32);
        self.by_id.insert(entity.id, self.entities.len() as u32);
        self.entities.push(ReplicaEntity::enter(slot, entity, log));
        Ok(())
    }

    fn reparent(&mut self, slot: Slot, to: Option<Slot>, log: &mut ChangeLog) -> Result<(), Fault> {
        let (index, new) = (self.index(slot)?, self.id_at(to)?);
        let Entity { id, parent: old, .. } = self.entities[index].entity;
        if new == old {
            return Ok(());
        }
        let ancestors = std::iter::successors(new, |&id| self.get(id)?.parent);
        for (depth, ancestor) in (1..).zip(ancestors) {
            if ancestor == id {
                return Err(Fault::ParentCycle(id));
            }
            check_limit(depth, MAX_ANCESTORS, "ancestors of one entity")?;
        }
        if let Some(old) = self.parent_mut(old) {
            old.children -= 1;
        }
        let parent = self.parent_mut(new).map(|new| {
            new.children += 1;
            (new.entity.id, new.entered)
        });
        self.entities[index].set_parent(parent, log);
        Ok(())
    }

    fn leave(&mut self, slot: Slot, reason: LeaveReason, log: &mut ChangeLog) -> Result<(), Fault> {
        let index = self.index(slot)?;
        let Entity { id, parent, .. } = self.entities[index].entity;
        if self.entities[index].children > 0 {
            return Err(Fault::ParentLeftFirst(id));
        }
        let gone = self.entities.swap_remove(index);
        self.by_slot.remove(&slot);
        self.by_id.remove(&id);
        if let Some(moved) = self.entities.get(index) {
            self.by_slot.insert(moved.slot, index as u32);
            self.by_id.insert(moved.entity.id, index as u32);
        }
        if let Some(parent) = self.parent_mut(parent) {
            parent.children -= 1;
        }
        self.block_bytes -= gone.entity.blocks.values().map(Vec::len).sum::<usize>();
        self.avatar.take_if(|avatar| *avatar == id);
        log.changes.push(Change::Leave { id, reason });
        Ok(())
    }
}

fn check_limit(count: usize, limit: usize, what: &'static str) -> Result<(), Fault> {
    if count > limit { Err(Fault::OverLimit { what, limit }) } else { Ok(()) }
}
