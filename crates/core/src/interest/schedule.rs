//! When each viewer gets a pass: in its turn, and sooner when something cannot wait.

use std::time::Duration;

use viewcast_wire::Slot;

use super::earshot::lacks_event_source;
use super::pass::Scope;
use super::rules::{Sight, Verdict};
use crate::view::View;
use crate::world::{Change, Grid, News, Step};

pub(crate) struct Schedule {
    /// Spreads viewers' turns over the ticks of a pass interval.
    offset: u64,
    last_pass: Duration,
    declared: bool,
    /// Since when it has wanted a pass out of turn.
    wanted_since: Option<Step>,
    /// The candidates that such a pass would look at.
    work: usize,
    /// The pass to run in this step.
    due: Option<Scope>,
}

impl Schedule {
    /// A join is ranked at once.
    pub fn new(offset: u64, now: Duration) -> Self {
        let due = Some(Scope::Everything);
        Self { offset, last_pass: now, declared: false, wanted_since: None, work: 0, due }
    }

    pub fn is_waiting(&self) -> bool {
        self.wanted_since.is_some()
    }

    pub fn force(&mut self) {
        self.due = Some(Scope::Everything);
    }

    pub fn want(&mut self, step: Step) {
        self.wanted_since.get_or_insert(step);
    }

    /// `ticks` counts the world's ticks; `period` is the pass interval in ticks.
    pub fn take_turn(&mut self, ticks: u64, period: u64) {
        if (ticks + self.offset).is_multiple_of(period) {
            self.force();
        }
    }

    pub fn want_unless_ranked_since(&mut self, time: Duration, step: Step) {
        if self.last_pass < time {
            self.want(step);
        }
    }

    /// Looks at what the step changed for this viewer.
    pub fn review(&mut self, sight: &Sight<'_>, view: &View) {
        if self.due == Some(Scope::Everything) {
            return;
        }
        let step = sight.world.step;
        if sight.declared != self.declared
            || sight.viewer.changed == step
            || is_stirred(view, sight)
        {
            // Taking sight away is never deferred, whatever becomes of the whole pass.
            self.due = Some(Scope::View);
            self.want(step);
        }
        if !self.is_waiting() && has_newcomer(sight) {
            self.want(step);
        }
        if self.is_waiting() {
            let known = view.pairs.len() + sight.entities.everywhere.len();
            self.work = 1 + known + sight.count_nearby();
        }
    }

    /// The pass to run now, if any.
    pub fn take_due(&mut self, sight: &Sight<'_>, view: &View, now: Duration) -> Option<Scope> {
        self.declared = sight.declared;
        let due = self.due.take();
        if due == Some(Scope::Everything) {
            (self.wanted_since, self.last_pass) = (None, now);
        }
        let cannot_wait = || {
            (self.is_waiting() && lacks_exempt(sight, view))
                || (sight.world.news.has_events() && lacks_event_source(sight, view))
        };
        due.or_else(|| cannot_wait().then_some(Scope::View))
    }
}

/// Grants the passes that are wanted, oldest first and at least one, until `work_limit` is spent.
/// Returns how many must wait.
pub(crate) fn grant_passes<'a>(
    schedules: impl Iterator<Item = &'a mut Schedule>,
    work_limit: usize,
) -> u64 {
    let mut waiting: Vec<_> =
        schedules.filter(|s| s.is_waiting() && s.due != Some(Scope::Everything)).collect();
    waiting.sort_by_key(|schedule| schedule.wanted_since);
    let (mut work, mut deferred) = (0, 0);
    for schedule in waiting {
        if work < work_limit.max(1) {
            work += schedule.work;
            schedule.force();
        } else {
            deferred += 1;
        }
    }
    deferred
}

/// Whether something in view was stirred, or has gained a child that the viewer may see.
fn is_stirred(view: &View, sight: &Sight<'_>) -> bool {
    let entities = sight.entities;
    let arrives = |child| entities.has(child, Change::STIRRED) && may_enter(child, sight);
    let mut stirred = false;
    view.for_each_changed(entities, News::STIRRED, &sight.world.news.stirred, |pair| {
        stirred = stirred
            || entities.has(pair.slot, Change::STIRRED)
            || entities.children_of(pair.slot).any(arrives);
    });
    stirred
}

/// Whether a root that was stirred may now be seen. One that may not causes no pass,
/// or the timing of other enters would give it away.
fn has_newcomer(sight: &Sight<'_>) -> bool {
    let (news, entities) = (&sight.world.news, sight.entities);
    if news.stirred.is_empty() || !sight.declared {
        return false;
    }
    let is_stirred_root =
        |&slot: &Slot| entities.has(slot, Change::STIRRED) && entities.root(slot) == Some(slot);
    let exempt = sight.exempt_from_range().filter(is_stirred_root);
    exempt.chain(news.stirred_everywhere.iter().copied()).any(|slot| may_enter(slot, sight))
        || any_near(&news.stirred_grid, sight, |slot| may_enter(slot, sight))
}

/// Whether something that is exempt from range must enter, although the whole pass is put off.
fn lacks_exempt(sight: &Sight<'_>, view: &View) -> bool {
    let mut exempt = sight.exempt_from_range().chain(sight.entities.everywhere.iter().copied());
    exempt.any(|slot| view.find(slot).is_none() && may_enter(slot, sight))
}

fn any_near(grid: &Grid, sight: &Sight<'_>, matches: impl Fn(Slot) -> bool) -> bool {
    let mut found = false;
    sight.near(grid, |slots| found = found || slots.iter().any(|&slot| matches(slot)));
    found
}

fn may_enter(slot: Slot, sight: &Sight<'_>) -> bool {
    !matches!(sight.judge(slot, false), Verdict::Unseen(_))
}
