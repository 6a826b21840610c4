"""A client's messages and replica, from nothing but what docs/protocol.md says."""

import math
import struct
from dataclasses import dataclass, field

WELCOME, FRAME, CLOSE, PONG, DATAGRAM = range(1, 6)
HELLO, ACK, INPUT, PING = range(0x11, 0x15)
ENTER, TRAITS, CLEAR_BLOCKS, WAKE, REST, RATE, EVENT = range(1, 8)
REMOVED, OUT_OF_VIEW, MESSAGE, MISSED, INPUT_ACK, AVATAR = range(8, 14)
BLOCK, MOTION = 0x40, 0x80
MORE, SYNCED, RESTART = 0x01, 0x02, 0x08
YAW, ORIENTATION, ABSOLUTE, TELEPORT = 0x08, 0x10, 0x20, 0x40
MAX_STEPS = 2**51 - 1

Order = tuple[int, int]
Rotation = float | list[float] | None


class ProtocolError(Exception):
    """The relay sent what the page says it never does."""


def require(condition: bool, fault: str) -> None:
    if not condition:
        raise ProtocolError(fault)


def encode(kind: int, *fields: int | bytes) -> bytes:
    """A client's message. Each of its fields is a varint or bytes."""
    message = bytearray([kind])
    for value in fields:
        number = len(value) if isinstance(value, bytes) else value
        while number >= 0x80:
            message.append(number & 0x7F | 0x80)
            number >>= 7
        message.append(number)
        if isinstance(value, bytes):
            message += value
    return bytes(message)


@dataclass
class Reader:
    rest: bytes

    def take(self, count: int) -> bytes:
        require(count <= len(self.rest), "a message that ends early")
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def u8(self) -> int:
        return self.take(1)[0]

    def varint(self, bits: int = 64) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.u8()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                require(value < 2**bits, f"a varint over {bits} bits")
                return value
        raise ProtocolError("a varint over 10 bytes")

    def signed(self) -> int:
        value = self.varint()
        return -(value + 1) // 2 if value % 2 else value // 2

    def f64(self) -> float:
        return float(struct.unpack("<d", self.take(8))[0])

    def data(self) -> bytes:
        return self.take(self.varint())

    def yaw(self) -> float:
        return int.from_bytes(self.take(2), "little", signed=True) * math.tau / 65536

    def orientation(self) -> list[float]:
        bits = int.from_bytes(self.take(5), "little")
        parts = [
            ((bits >> at & 0xFFF) - 2047) / 2047 / math.sqrt(2) for at in (0, 12, 24)
        ]
        parts.insert(
            bits >> 36 & 3, math.sqrt(max(0, 1 - sum(part**2 for part in parts)))
        )
        return parts


@dataclass
class Entity:
    id: int
    class_id: int
    parent: "Entity | None"
    order: Order
    steps: list[int] | None = None
    rotation: Rotation = None
    blocks: dict[int, bytes] = field(default_factory=dict)
    at_rest: bool = True
    interval_ticks: int = 1


class Replica:
    """One connection, from its welcome on."""

    def __init__(self, welcome: bytes) -> None:
        reader = Reader(welcome)
        require(reader.u8() == WELCOME, "a first message that is no welcome")
        require(reader.varint() == 1, "another version")
        self.capabilities, self.viewer, self.connection = (
            reader.varint() for _ in range(3)
        )
        self.tick_rate, self.precision, self.up_axis = (
            reader.f64(),
            reader.f64(),
            reader.u8(),
        )
        require(0 < self.tick_rate < math.inf, "a bad tick rate")
        require(0 < self.precision < math.inf, "a bad precision")
        require(self.up_axis in (1, 2), "an unknown up axis")
        self.input_limits = (
            [reader.varint() for _ in range(3)] if reader.rest else [4096, 256, 256]
        )
        self.slots: dict[int, Entity] = {}
        self.avatar: Entity | None = None
        self.synced = self.more = False
        self.sequence = self.last_restart = self.tick = 0
        self.input_ack: tuple[int, bytes] | None = None
        self.input_ack_order: Order = (0, 0)
        self.happened: list[tuple[object, ...]] = []

    def position(self, entity: Entity) -> list[float] | None:
        if entity.steps is None:
            return None
        return [steps / (1 / self.precision) for steps in entity.steps]

    def receive(self, message: bytes) -> None:
        reader = Reader(message)
        kind = reader.u8()
        if kind == FRAME:
            self.frame(reader)
        elif kind == PONG:
            self.happened.append(("pong", reader.varint()))
        elif kind == CLOSE:
            reason, retry, delay = reader.u8(), reader.u8(), reader.varint(32)
            require(retry <= 2, "an unknown retry")
            self.happened.append(
                ("close", reason, retry, delay, reader.data().decode())
            )
        else:
            raise ProtocolError("an unknown or misplaced kind")

    def frame(self, reader: Reader) -> None:
        flags = reader.u8()
        self.sequence += 1
        require(reader.varint() == self.sequence, "a gap in the sequence")
        self.tick, _time = reader.varint(), reader.varint()
        self.more = bool(flags & MORE)
        self.synced |= bool(flags & SYNCED)
        if flags & RESTART:
            self.last_restart = self.sequence
        while reader.rest:
            self.record(reader, (self.sequence, 0))

    def datagram(self, message: bytes) -> None:
        reader = Reader(message)
        require(reader.u8() == DATAGRAM, "a datagram of another kind")
        number, follows, needs, _tick, _time = (reader.varint() for _ in range(5))
        if needs > self.sequence or follows < self.last_restart:
            return
        while reader.rest:
            tag = reader.u8()
            if tag == INPUT_ACK:
                self.acknowledge(reader, (follows, number))
            else:
                kind = tag & (MOTION | TELEPORT | ABSOLUTE)
                require(kind == MOTION | ABSOLUTE, "a record that no datagram may have")
                self.move(
                    self.slots.get(reader.varint(32)), tag, reader, (follows, number)
                )

    def held(self, slot: int) -> Entity:
        require(slot in self.slots, "a slot that is not held")
        return self.slots[slot]

    def held_or_none(self, reader: Reader) -> Entity | None:
        slot = reader.varint(32)
        return self.held(slot - 1) if slot else None

    def record(self, reader: Reader, order: Order) -> None:
        tag = reader.u8()
        if tag == ENTER:
            slot, entity_id = reader.varint(32), reader.varint()
            require(slot not in self.slots, "a slot that is held")
            require(
                all(e.id != entity_id for e in self.slots.values()),
                "an id that is held",
            )
            self.slots[slot] = Entity(
                entity_id, reader.varint(32), self.held_or_none(reader), order
            )
        elif tag == MESSAGE:
            self.happened.append(("message", reader.varint(32), reader.data()))
        elif tag == MISSED:
            self.happened.append(("missed",))
        elif tag == INPUT_ACK:
            self.acknowledge(reader, order)
        elif tag == AVATAR:
            self.avatar = self.held_or_none(reader)
        else:
            require(TRAITS <= tag <= OUT_OF_VIEW or tag >= BLOCK, "an unknown record")
            self.entity_record(tag, reader, order)

    def entity_record(self, tag: int, reader: Reader, order: Order) -> None:
        slot = reader.varint(32)
        entity = self.held(slot)
        if tag >= MOTION:
            self.move(entity, tag, reader, order)
        elif tag >= BLOCK:
            entity.blocks[tag - BLOCK] = reader.data()
        elif tag == TRAITS:
            entity.class_id, entity.parent = (
                reader.varint(32),
                self.held_or_none(reader),
            )
            ancestor = entity.parent
            while ancestor:
                require(ancestor is not entity, "a cycle of parents")
                ancestor = ancestor.parent
        elif tag == CLEAR_BLOCKS:
            mask = reader.varint()
            entity.blocks = {
                n: data for n, data in entity.blocks.items() if not mask >> n & 1
            }
        elif tag in (WAKE, REST):
            reader.varint()
            entity.at_rest = tag == REST
        elif tag == RATE:
            shift = reader.u8()
            require(shift <= 7, "a shift over 7")
            entity.interval_ticks = 2**shift
        elif tag == EVENT:
            self.happened.append(("event", entity.id, reader.varint(32), reader.data()))
        else:
            require(
                all(e.parent is not entity for e in self.slots.values()), "a held child"
            )
            del self.slots[slot]
            if self.avatar is entity:
                self.avatar = None
            self.happened.append(
                ("leave", entity.id, "removed" if tag == REMOVED else "out_of_view")
            )

    def acknowledge(self, reader: Reader, order: Order) -> None:
        ack = reader.varint(), reader.data()
        if order >= self.input_ack_order:
            self.input_ack, self.input_ack_order = ack, order

    def move(
        self, entity: Entity | None, tag: int, reader: Reader, order: Order
    ) -> None:
        require(not (tag & YAW and tag & ORIENTATION), "a yaw with an orientation")
        require(
            not tag & TELEPORT or bool(tag & ABSOLUTE),
            "a teleport that is not absolute",
        )
        steps = [reader.signed() if tag >> axis & 1 else 0 for axis in range(3)]
        rotation = (
            reader.yaw()
            if tag & YAW
            else reader.orientation()
            if tag & ORIENTATION
            else None
        )
        if entity is None or order < entity.order:
            return
        if not tag & ABSOLUTE:
            if entity.steps is None:
                raise ProtocolError("a delta without a position")
            steps = [
                old + delta for old, delta in zip(entity.steps, steps, strict=True)
            ]
            rotation = entity.rotation if rotation is None else rotation
        require(
            all(abs(step) <= MAX_STEPS for step in steps), "a position out of range"
        )
        entity.steps, entity.rotation, entity.order = steps, rotation, order
