//! Small changes to large worlds, whose cost must follow the change and not the world.
//!
//! Each case takes turns with a control that does the same job without what makes the case hard.

use anyhow::{Result, ensure};
use serde_json::json;
use viewcast_proto::{self as proto, GetNearestViewersRequest};
use viewcast_testkit::bench::{BenchWorld, timed};
use viewcast_testkit::messages::*;

pub const HEADING: &str = "case            size         ms  control ms    ratio";
/// Each case runs at a tenth of its size, and at all of it.
pub const DIVISORS: [u64; 2] = [10, 1];
const TURNS: usize = 5;
const SURVIVORS: u64 = 10;
const NEAR: u64 = 1_000;
const CLASSES: u32 = 1_024;
const LIST_LEN: u64 = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    /// Ten movers are left of 1,000,000 entities. The control never had more.
    Shrunk,
    /// `GetNearestViewers` finds 1,000 of 545,000 entities. The control has only those.
    Nearest,
    /// A parent of 100,000 in view gets a child in each tick. In the control it gets none.
    Child,
    /// 100,000 entities tie for the budgets of 1,024 classes. The control has one class.
    Classes,
    /// An entity is replaced in each tick, with 500,000 ids in lists. The control removes none.
    Lists,
}

pub struct Point {
    case: Case,
    size: u64,
    /// The case's and the control's mean time for one step, as medians of the turns.
    ms: [f64; 2],
}

impl Point {
    pub fn to_row(&self) -> String {
        let Self { case, size, ms: [ms, control] } = self;
        format!("{:<9} {size:>10} {ms:>10.4} {control:>11.4} {:>7.2}×", case.name(), ms / control)
    }

    pub fn to_json(&self) -> String {
        let Self { case, size, ms: [ms, control] } = self;
        json!({ "case": case.name(), "size": size, "ms": ms, "control_ms": control }).to_string()
    }
}

pub fn measure(case: Case, divisor: u64) -> Result<Point> {
    let size = case.size() / divisor;
    let mut sides = [Side::new(case, size, false)?, Side::new(case, size, true)?];
    let mut readings = [[0.0; TURNS]; 2];
    for turn in 0..TURNS {
        for (side, readings) in sides.iter_mut().zip(&mut readings) {
            let steps = 2 * side.bench.pass_ticks();
            readings[turn] = (0..steps).map(|_| side.step()).sum::<Result<f64>>()? / steps as f64;
        }
    }
    let median = |mut readings: [f64; TURNS]| {
        readings.sort_by(f64::total_cmp);
        readings[TURNS / 2]
    };
    Ok(Point { case, size, ms: readings.map(median) })
}

impl Case {
    pub const ALL: [Self; 5] =
        [Self::Shrunk, Self::Nearest, Self::Child, Self::Classes, Self::Lists];

    pub fn name(self) -> &'static str {
        match self {
            Self::Shrunk => "shrunk",
            Self::Nearest => "nearest",
            Self::Child => "child",
            Self::Classes => "classes",
            Self::Lists => "lists",
        }
    }

    fn size(self) -> u64 {
        match self {
            Self::Shrunk => 1_000_000,
            Self::Nearest => 545_000,
            Self::Child | Self::Classes => 100_000,
            Self::Lists => 500_000,
        }
    }
}

/// A case or its control. Viewer 0 is connected, and has entity 0 as its avatar.
struct Side {
    case: Case,
    size: u64,
    is_control: bool,
    bench: BenchWorld,
    ticks: u64,
    /// How many entities the viewer must have in view.
    in_view: u64,
}

impl Side {
    fn new(case: Case, size: u64, is_control: bool) -> Result<Self> {
        let classes = if case == Case::Classes && !is_control { CLASSES } else { 1 };
        let budget = if case == Case::Classes { 2 * CLASSES / classes } else { 0 };
        let class = |id| proto::ClassSpec { id, budget, ..Default::default() };
        let world = proto::World {
            name: case.name().into(),
            tick_rate: 20.0,
            classes: (0..classes).map(class).collect(),
            policy: Some(proto::Policy { bytes_per_second: Some(0), ..Default::default() }),
            ..Default::default()
        };
        let bench = BenchWorld::new(&world, 1)?;
        let mut side = Self { case, size, is_control, bench, ticks: 0, in_view: 1 };
        side.apply(changes([at(0, 0.0)], [player(0)]))?;

        let far = |id| entity(id).to(point(1e3 + (id % 1_000) as f64, 0.0, (id / 1_000) as f64));
        let (entities, viewers): (Vec<_>, Vec<_>) = match case {
            Case::Shrunk => {
                // The survivors are the newest, which leaves them the highest slots.
                let crowd = SURVIVORS..if is_control { SURVIVORS } else { size };
                side.apply(changes(crowd.clone().map(far), []))?;
                side.in_view = SURVIVORS;
                let survivors = (1..SURVIVORS).map(|id| at(id, 1.0));
                (survivors.chain(crowd.map(|id| entity(id).removed())).collect(), vec![])
            }
            Case::Nearest => {
                side.in_view = NEAR;
                let others = (NEAR..if is_control { NEAR } else { size }).map(far);
                ((1..NEAR).map(|id| at(id, id as f64 / 20.0)).chain(others).collect(), vec![])
            }
            Case::Child => {
                side.in_view = size + 2;
                let children = (2..size + 2).map(|id| at(id, 0.0).parent(1));
                ([at(1, 5.0)].into_iter().chain(children).collect(), vec![])
            }
            Case::Classes => {
                side.in_view += u64::from(classes * budget);
                ((1..size).map(|id| at(id, 5.0).class(id as u32 % classes)).collect(), vec![])
            }
            Case::Lists => {
                let list = |id| Vec::from_iter(id..id + LIST_LEN);
                let viewers = (1..=size / LIST_LEN).map(|id| viewer(id).reveal(&list(id)));
                ((1..size / LIST_LEN + LIST_LEN).map(far).collect(), viewers.collect())
            }
        };
        side.apply(changes(entities, viewers))?;
        side.bench.connect_all();
        Ok(side)
    }

    /// Returns the milliseconds of CPU that the step took.
    fn step(&mut self) -> Result<f64> {
        let (ticks, is_control) = (self.ticks, self.is_control);
        let entities = match self.case {
            Case::Shrunk => (0..SURVIVORS).map(|id| at(id, (ticks % 7) as f64)).collect(),
            Case::Nearest => return self.ask_for_nearest(),
            Case::Child if !is_control => {
                self.in_view += 1;
                vec![at(self.size + ticks, 0.0).parent(1)]
            }
            Case::Child | Case::Classes => vec![],
            Case::Lists if is_control => vec![at(ticks, 1e3).teleported()],
            Case::Lists => vec![entity(ticks).removed(), at(ticks, 1e3)],
        };
        let ms = self.apply(changes(entities, []))?;
        self.bench.clear_buffers();
        let in_view = self.bench.core.viewer(viewcast_core::ViewerId(0))?.in_view;
        ensure!(in_view as u64 == self.in_view, "{}: {in_view} are in view", self.case.name());
        Ok(ms)
    }

    fn ask_for_nearest(&self) -> Result<f64> {
        let request = GetNearestViewersRequest { within: Some(60.0), ..Default::default() };
        let (answer, ms) = timed(|| self.bench.core.nearest_viewers(&request));
        ensure!(answer?.results.len() as u64 == NEAR, "nearest: the answer is wrong");
        Ok(ms)
    }

    fn apply(&mut self, tick: Tick) -> Result<f64> {
        self.ticks += 1;
        let parts = [Tick { number: self.ticks, ..tick }];
        let (applied, ms) = timed(|| self.bench.apply(&parts));
        applied.map(|()| ms)
    }
}
