import { type ChangeLog, isBefore, ReplicaEntity, type SendOrder } from "./replica/entity.js";
import type { Entity, InputAck, LeaveReason, Snapshot } from "./snapshot.js";
import {
  type FrameHeader,
  readDatagramHeader,
  readFrameHeader,
  type Welcome,
} from "./wire/messages.js";
import { readMotion } from "./wire/motion.js";
import { hex, outOfRange, ProtocolError, Reader } from "./wire/reader.js";

/** Twice what a relay allows in a whole world by default. */
const MAX_ENTITIES = 2_000_000;
const MAX_BLOCK_BYTES = 2 ** 30;
/** Bounds the search for a cycle. A world allows 8, but a view can mix old and new parents. */
const MAX_ANCESTORS = 256;
/** A record of one byte becomes an object, so the limit on a message's size is not enough. */
const MAX_CHANGES = 2 ** 18;
const MAX_RATE_SHIFT = 7;

const Tag = {
  Enter: 0x01,
  Traits: 0x02,
  ClearBlocks: 0x03,
  Wake: 0x04,
  Rest: 0x05,
  Rate: 0x06,
  Event: 0x07,
  Removed: 0x08,
  OutOfView: 0x09,
  Message: 0x0a,
  Missed: 0x0b,
  InputAck: 0x0c,
  Avatar: 0x0d,
  FirstBlock: 0x40,
  FirstMotion: 0x80,
} as const;

const NO_FRAME: FrameHeader = {
  sequence: 0,
  tick: 0n,
  timeMicros: 0,
  more: false,
  synced: false,
  partial: false,
  restart: false,
};

/** The entities that one connection holds, as last received. */
export class Replica {
  readonly #stepsPerUnit: number;
  readonly #bySlot = new Map<number, ReplicaEntity>();
  readonly #byId = new Map<bigint, Entity>();
  #lastFrame = NO_FRAME;
  /** The last frame in which the clock went back. */
  #restartFrame = 0;
  #log: ChangeLog = { changes: [], start: 0, order: { frame: 0, datagram: 0 } };
  #blockBytes = 0;
  #avatar: ReplicaEntity | undefined;
  #synced = false;
  #inputAck: InputAck | undefined;
  #inputAckOrder = this.#log.order;
  #broken = false;

  /** An empty replica for the connection that got this welcome. */
  constructor(welcome: Pick<Welcome, "precision">) {
    this.#stepsPerUnit = 1 / welcome.precision;
  }

  /** Every entity in view, by id. */
  get entities(): ReadonlyMap<bigint, Entity> {
    return this.#byId;
  }

  /** @internal */
  get entries(): Iterable<ReplicaEntity> {
    return this.#bySlot.values();
  }

  /** The viewer's avatar, while it is in view. */
  get avatar(): Entity | undefined {
    return this.#avatar?.entity;
  }

  /** @internal */
  get avatarSlot(): number | undefined {
    return this.#avatar?.slot;
  }

  /** Whether the first view is complete. Once true, it stays true. */
  get isSynced(): boolean {
    return this.#synced;
  }

  /** The latest input that the game has simulated. */
  get inputAck(): InputAck | undefined {
    return this.#inputAck;
  }

  /**
   * Applies the connection's next frame: a whole message, from its kind on.
   *
   * @throws {ProtocolError} The records before the faulty one have applied, and later frames are
   * refused: end the connection.
   */
  apply(frame: Uint8Array): Snapshot {
    if (this.#broken) throw new ProtocolError("an earlier frame was malformed");
    this.#broken = true;
    const reader = new Reader(frame);
    const header = readFrameHeader(reader);
    const due = this.#lastFrame.sequence + 1;
    if (header.sequence !== due) {
      throw new ProtocolError(`frame ${header.sequence} came where frame ${due} was due`);
    }
    const log = this.#startLog({ frame: due, datagram: 0 });
    while (!reader.done) {
      this.#applyRecord(reader, log);
      checkLimit(log.changes.length, MAX_CHANGES, "changes in one frame");
    }
    this.#broken = false;
    this.#lastFrame = header;
    if (header.restart) this.#restartFrame = due;
    this.#synced ||= header.synced;
    return { header, datagram: false, changes: log.changes };
  }

  /**
   * Applies a datagram, which may be late, early or repeated, and skips its stale records. Returns
   * undefined if it overtook a frame that it needs, or is from before the clock went back.
   *
   * @throws {ProtocolError} End the connection.
   */
  applyDatagram(datagram: Uint8Array): Snapshot | undefined {
    if (this.#broken) throw new ProtocolError("an earlier frame was malformed");
    const reader = new Reader(datagram);
    const { number, followsFrame, needsFrame, tick, timeMicros } = readDatagramHeader(reader);
    if (needsFrame > this.#lastFrame.sequence || followsFrame < this.#restartFrame) return;
    const log = this.#startLog({ frame: followsFrame, datagram: number });
    while (!reader.done) this.#applyDatagramRecord(reader, log);
    const header = { ...this.#lastFrame, tick, timeMicros, more: false, restart: false };
    return { header, datagram: true, changes: log.changes };
  }

  #startLog(order: SendOrder): ChangeLog {
    const { start, changes } = this.#log;
    this.#log = { changes: [], start: start + changes.length, order };
    return this.#log;
  }

  #applyDatagramRecord(reader: Reader, log: ChangeLog): void {
    const tag = reader.byte("record tag");
    if (tag === Tag.InputAck) return this.#setInputAck(reader, log);
    if (tag >= Tag.FirstMotion) {
      // The entity may have left since the datagram was sent.
      const entry = this.#bySlot.get(reader.varint32("slot"));
      const motion = readMotion(tag, reader);
      if (motion.kind === "absolute") return entry?.move(motion, this.#stepsPerUnit, log);
    }
    throw new ProtocolError(`record tag ${hex(tag)} does not belong in a datagram`);
  }

  #applyRecord(reader: Reader, log: ChangeLog): void {
    const tag = reader.byte("record tag");
    if (tag >= Tag.FirstMotion) {
      this.#subject(reader).move(readMotion(tag, reader), this.#stepsPerUnit, log);
      return;
    }
    if (tag >= Tag.FirstBlock) {
      const entry = this.#subject(reader);
      this.#blockBytes += entry.setBlock(tag - Tag.FirstBlock, reader.bytes("block"), log);
      checkLimit(this.#blockBytes, MAX_BLOCK_BYTES, "bytes of blocks");
      return;
    }
    switch (tag) {
      case Tag.Enter:
        this.#enter(reader, log);
        break;
      case Tag.Traits:
        this.#setTraits(this.#subject(reader), reader, log);
        break;
      case Tag.ClearBlocks:
        this.#clearBlocks(this.#subject(reader), reader.varint64("block mask"), log);
        break;
      case Tag.Wake:
      case Tag.Rest:
        this.#subject(reader).setRest(tag === Tag.Rest, reader.varint("time ago"), log);
        break;
      case Tag.Rate:
        this.#subject(reader).setInterval(readInterval(reader), log);
        break;
      case Tag.Event:
        this.#subject(reader).event(reader.varint32("event kind"), reader.bytes("event data"), log);
        break;
      case Tag.Removed:
      case Tag.OutOfView:
        this.#leave(this.#subject(reader), tag === Tag.Removed ? "removed" : "out_of_view", log);
        break;
      case Tag.Message: {
        const kind = reader.varint32("message kind");
        log.changes.push({ type: "message", kind, data: reader.bytes("message data") });
        break;
      }
      case Tag.Missed:
        log.changes.push({ type: "missed" });
        break;
      case Tag.InputAck:
        this.#setInputAck(reader, log);
        break;
      case Tag.Avatar:
        this.#avatar = this.#optional(reader, "avatar");
        break;
      default:
        throw new ProtocolError(`unknown record tag ${hex(tag)}`);
    }
  }

  #subject(reader: Reader): ReplicaEntity {
    return this.#at(reader.varint32("slot"));
  }

  #optional(reader: Reader, field: string): ReplicaEntity | undefined {
    const slotPlusOne = reader.varint32(field);
    return slotPlusOne === 0 ? undefined : this.#at(slotPlusOne - 1);
  }

  #at(slot: number): ReplicaEntity {
    const entry = this.#bySlot.get(slot);
    if (!entry) throw new ProtocolError(`slot ${slot} holds no entity`);
    return entry;
  }

  #enter(reader: Reader, log: ChangeLog): void {
    const slot = reader.varint32("slot");
    const id = reader.varint64("entity id");
    const entityClass = reader.varint32("class");
    const parent = this.#optional(reader, "parent");
    if (this.#bySlot.has(slot)) throw new ProtocolError(`slot ${slot} entered twice`);
    if (this.#byId.has(id)) throw new ProtocolError(`entity ${id} entered twice`);
    checkLimit(this.#byId.size + 1, MAX_ENTITIES, "entities");
    const entry = new ReplicaEntity(slot, id, entityClass, log);
    if (parent) entry.setParent(parent, log);
    this.#bySlot.set(slot, entry);
    this.#byId.set(id, entry.entity);
  }

  #setTraits(entry: ReplicaEntity, reader: Reader, log: ChangeLog): void {
    const entityClass = reader.varint32("class");
    const parent = this.#optional(reader, "parent");
    if (parent !== entry.parent) {
      for (let ancestor = parent, depth = 1; ancestor; ancestor = ancestor.parent, depth++) {
        if (ancestor === entry) {
          throw new ProtocolError(`entity ${entry.entity.id} would be its own ancestor`);
        }
        checkLimit(depth, MAX_ANCESTORS, "ancestors of one entity");
      }
      entry.setParent(parent, log);
    }
    entry.setClass(entityClass, log);
  }

  #setInputAck(reader: Reader, { order }: ChangeLog): void {
    const ack = { sequence: reader.varint("input sequence"), state: reader.bytes("input state") };
    if (isBefore(order, this.#inputAckOrder)) return;
    this.#inputAck = ack;
    this.#inputAckOrder = order;
  }

  #clearBlocks(entry: ReplicaEntity, mask: bigint, log: ChangeLog): void {
    for (const id of entry.entity.blocks.keys()) {
      if ((mask >> BigInt(id)) & 1n) this.#blockBytes += entry.setBlock(id, null, log);
    }
  }

  #leave(entry: ReplicaEntity, reason: LeaveReason, log: ChangeLog): void {
    const { id, blocks } = entry.entity;
    if (entry.children > 0) throw new ProtocolError(`entity ${id} left before its children`);
    this.#bySlot.delete(entry.slot);
    this.#byId.delete(id);
    if (entry.parent) entry.parent.children--;
    for (const block of blocks.values()) this.#blockBytes -= block.length;
    if (this.#avatar === entry) this.#avatar = undefined;
    log.changes.push({ type: "leave", id, reason, slot: entry.slot });
  }
}

function readInterval(reader: Reader): number {
  const shift = reader.byte("rate");
  if (shift > MAX_RATE_SHIFT) throw outOfRange("rate");
  return 1 << shift;
}

function checkLimit(count: number, limit: number, what: string): void {
  if (count > limit) throw new ProtocolError(`the view has more than ${limit} ${what}`);
}
