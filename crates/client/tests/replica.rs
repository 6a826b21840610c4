//! The replica's rules, on real frame bytes.

mod support;

use support::{WELCOME, frame};
use viewcast_client::{Change, Entity, Replica, Update};
use viewcast_wire::MotionKind::{Absolute, Delta, Teleport};
use viewcast_wire::*;

struct Client {
    replica: Replica,
    sequence: u64,
}

impl Client {
    /// Holds entity 101 in slot 1 at (1, 0, 0), and its child 102 in slot 2, without a position.
    fn new() -> Self {
        let mut client = Self { replica: Replica::new(&WELCOME.into()), sequence: 0 };
        client.apply(&[enter(1, None), motion(1, Absolute, 100, None), enter(2, Some(1))]);
        client
    }

    fn try_apply(&mut self, records: &[Record<'_>]) -> Result<Vec<Change>, String> {
        self.sequence += 1;
        let bytes = frame(self.sequence, records);
        self.replica
            .apply(&bytes)
            .map(|snapshot| snapshot.changes)
            .map_err(|error| error.to_string())
    }

    fn apply(&mut self, records: &[Record<'_>]) -> Vec<Change> {
        self.try_apply(records).unwrap()
    }

    fn entity(&self, id: u64) -> Entity {
        self.replica.get(id).unwrap().clone()
    }
}

fn enter(slot: u32, parent: Option<u32>) -> Record<'static> {
    let id = 100 + u64::from(slot);
    Record::Enter { slot: Slot(slot), id, class: 0, parent: parent.map(Slot) }
}

fn adopt(slot: u32, parent: Option<u32>) -> Record<'static> {
    Record::Traits { slot: Slot(slot), class: 0, parent: parent.map(Slot) }
}

fn motion(slot: u32, kind: MotionKind, x: i64, yaw: Option<i16>) -> Record<'static> {
    let motion = Motion { kind, position: [x, 0, 0], rotation: yaw.map(PackedRotation::Yaw) };
    Record::Motion { slot: Slot(slot), motion }
}

fn block(slot: u32, id: u8, data: &[u8]) -> Record<'_> {
    Record::Block { slot: Slot(slot), id, data }
}

fn leave(slot: u32) -> Record<'static> {
    Record::Leave { slot: Slot(slot), reason: LeaveReason::Removed }
}

fn update(id: u64, fill: impl FnOnce(&mut Update)) -> Change {
    let mut update = Update::default();
    update.id = id;
    fill(&mut update);
    Change::Update(update)
}

#[test]
fn an_entitys_records_merge_into_its_enter_though_others_come_between() {
    let mut client = Client::new();
    let changes = client.apply(&[
        enter(3, None),
        enter(4, Some(3)),
        motion(3, Absolute, 35, Some(16_384)),
        block(3, 63, b"open"),
        Record::Wake { slot: Slot(3), micros_ago: 0 },
        Record::Rate { slot: Slot(3), shift: 2 },
    ]);
    let mut expected = Entity::default();
    (expected.id, expected.at_rest, expected.interval_ticks) = (103, false, 4);
    expected.position = Some([0.35, 0.0, 0.0]);
    expected.rotation = Some(Rotation::Yaw(std::f32::consts::FRAC_PI_2));
    expected.blocks = [(63, b"open".to_vec())].into();
    assert_eq!(client.entity(103), expected);
    assert_eq!(changes, [Change::Enter(expected), Change::Enter(client.entity(104))]);
}

#[test]
fn nothing_merges_across_an_event_or_ahead_of_a_new_parent() {
    let event = Record::Event { slot: Slot(1), kind: 4, data: b"boom" };
    let changes = Client::new().apply(&[block(1, 0, b"a"), event, block(1, 0, b"b")]);
    let set = |data: &[u8]| update(101, |u| u.blocks = [(0, Some(data.to_vec()))].into());
    let [before, Change::Event { id: 101, kind: 4, data, .. }, after] = &changes[..] else {
        panic!("{changes:?}");
    };
    assert_eq!((before, &data[..], after), (&set(b"a"), &b"boom"[..], &set(b"b")));

    let mut client = Client::new();
    let changes = client.apply(&[block(1, 0, b"a"), enter(3, None), adopt(1, Some(3))]);
    let adopted = update(101, |u| u.parent = Some(Some(103)));
    assert_eq!(changes, [set(b"a"), Change::Enter(client.entity(103)), adopted]);
}

#[test]
fn deltas_add_up_without_drift_and_keep_the_rotation() {
    let mut client = Client::new();
    client.apply(&[motion(1, Delta, 0, Some(-32_768))]);
    for _ in 0..9_999 {
        client.apply(&[motion(1, Delta, 1, None)]);
    }
    let changes = client.apply(&[motion(1, Delta, 1, None)]);
    assert_eq!(changes, [update(101, |u| u.position = Some([101.0, 0.0, 0.0]))]);
    assert_eq!(client.entity(101).rotation, Some(Rotation::Yaw(-std::f32::consts::PI)));
    let changes = client.apply(&[motion(1, Absolute, 10_100, None)]);
    assert_eq!(changes, [update(101, |u| u.rotation = Some(None))]);
}

#[test]
fn records_that_change_nothing_report_nothing_but_a_teleport_does() {
    let mut client = Client::new();
    client.apply(&[block(1, 0, b"a")]);
    let clear_others = Record::ClearBlocks { slot: Slot(1), mask: !1 };
    let same_rate = Record::Rate { slot: Slot(1), shift: 0 };
    let same = [motion(1, Absolute, 100, None), block(1, 0, b"a"), adopt(2, Some(1))];
    assert_eq!(client.apply(&same), []);
    assert_eq!(client.apply(&[clear_others, same_rate, motion(1, Delta, 0, None)]), []);
    let teleported = update(101, |u| (u.position, u.teleport) = (Some([1.0, 0.0, 0.0]), true));
    assert_eq!(client.apply(&[motion(1, Teleport, 100, None)]), [teleported]);
    let changes = client.apply(&[Record::ClearBlocks { slot: Slot(1), mask: u64::MAX }]);
    assert_eq!(changes, [update(101, |u| u.blocks = [(0, None)].into())]);
}

#[test]
fn rest_and_rate_alone_are_reported() {
    let (mut client, slot) = (Client::new(), Slot(1));
    let changes = client.apply(&[Record::Wake { slot, micros_ago: 5 }]);
    assert_eq!(changes, [update(101, |u| u.woke_micros_ago = Some(5))]);
    assert!(!client.entity(101).at_rest);
    let changes = client.apply(&[Record::Rate { slot, shift: 7 }]);
    assert_eq!(changes, [update(101, |u| u.interval_ticks = Some(128))]);
    let changes = client.apply(&[Record::Rest { slot, micros_ago: 9 }]);
    assert_eq!(changes, [update(101, |u| u.rested_micros_ago = Some(9))]);
    assert!(client.entity(101).at_rest);
}

#[test]
fn a_reused_slot_and_id_inherit_nothing() {
    let mut client = Client::new();
    let fresh = client.entity(102);
    client.apply(&[Record::Avatar { slot: Some(Slot(2)) }, motion(2, Absolute, 5, Some(1))]);
    assert_eq!(client.replica.avatar().map(|it| it.id), Some(102));
    let changes = client.apply(&[block(2, 0, b"old"), leave(2), enter(2, Some(1))]);
    assert!(matches!(changes[1], Change::Leave { id: 102, reason: LeaveReason::Removed, .. }));
    assert_eq!(changes[2..], [Change::Enter(fresh)]);
    assert_eq!(client.replica.avatar().map(|it| it.id), None);
}

#[test]
fn a_parent_may_leave_once_its_child_has_another() {
    let mut client = Client::new();
    client.apply(&[adopt(2, None), adopt(1, Some(2)), leave(1), leave(2)]);
    assert!(client.replica.is_empty());
}

#[test]
fn each_broken_rule_has_its_error() {
    let same_id = Record::Enter { slot: Slot(9), id: 101, class: 0, parent: None };
    let cases = [
        (block(9, 0, b""), "slot 9 holds no entity"),
        (leave(9), "slot 9 holds no entity"),
        (enter(3, Some(9)), "slot 9 holds no entity"),
        (enter(3, Some(3)), "slot 3 holds no entity"),
        (adopt(1, Some(9)), "slot 9 holds no entity"),
        (Record::Avatar { slot: Some(Slot(9)) }, "slot 9 holds no entity"),
        (enter(1, None), "slot 1 entered twice"),
        (same_id, "entity 101 entered twice"),
        (adopt(1, Some(1)), "entity 101 would be its own ancestor"),
        (adopt(1, Some(2)), "entity 101 would be its own ancestor"),
        (leave(1), "entity 101 left before its children"),
        (motion(2, Delta, 1, None), "entity 102 has no position to add a delta to"),
        (motion(1, Delta, MAX_COORDINATE, None), "entity 101 is beyond the largest coordinate"),
        (
            motion(1, Absolute, -MAX_COORDINATE - 1, None),
            "entity 101 is beyond the largest coordinate",
        ),
    ];
    for (record, error) in cases {
        let mut client = Client::new();
        assert_eq!(client.try_apply(&[record]), Err(error.into()), "{record:?}");
        let refused = "frame 3 came where frame 2 was due";
        assert_eq!(client.try_apply(&[]), Err(refused.into()));
    }
}

#[test]
fn the_search_for_a_cycle_is_bounded() {
    let mut client = Client::new();
    client.apply(&(3..1000).map(|slot| enter(slot, Some(slot - 1))).collect::<Vec<_>>());
    let error = client.try_apply(&[enter(1000, None), adopt(1000, Some(999))]).unwrap_err();
    assert_eq!(error, "the view has more than 256 ancestors of one entity");
}

#[test]
fn a_frame_of_countless_small_records_is_refused() {
    let bytes = frame(1, &vec![Record::Missed; 300_000]);
    let error = Replica::new(&WELCOME.into()).apply(&bytes).unwrap_err();
    assert_eq!(error.to_string(), "the view has more than 262144 changes in one frame");
}

#[test]
fn another_message_is_not_taken_for_a_frame_or_a_datagram() {
    let mut replica = Replica::new(&WELCOME.into());
    let error = replica.apply(&WELCOME.to_vec()).unwrap_err();
    assert_eq!(error.to_string(), "another message in place of a frame");
    let error = replica.apply_datagram(&frame(1, &[])).unwrap_err();
    assert_eq!(error.to_string(), "unknown message kind 0x02");
}
