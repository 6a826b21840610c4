//! Shares the cores between worlds, so that no world waits for a much larger one.
//!
//! A world's tier follows from the CPU time of its recent jobs. Each tier has its own turns and its
//! own threads, so a world queues only behind worlds of about its size. The system's scheduler
//! shares the cores between the tiers, as it would between processes.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use viewcast_core::Pool;

use crate::{clock::now, process::thread_cpu_time};

/// The first tier has the jobs up to this long. Each next one's are up to `STEP` times as long.
const FIRST_TIER: Duration = Duration::from_millis(1);
const STEP: u32 = 4;
const TIERS: usize = 7;
/// A job overruns once it has taken this much longer, by the clock, than the next tier's jobs may.
const GRACE: Duration = Duration::from_millis(5);
/// This many jobs may overrun at once without holding up their tiers.
const OVERRUNS: usize = 64;

pub(super) struct Tiers {
    tiers: [Tier; TIERS],
    overruns: Semaphore,
}

struct Tier {
    longest_job: Duration,
    turns: Semaphore,
    pool: Arc<Pool>,
}

/// The CPU time of a world's dearest recent tick, or of a dearer job without one.
#[derive(Clone, Copy, Default)]
pub(super) struct JobCost(Duration);

impl JobCost {
    /// Only ticks lower the cost, or a large world's many calls would take it to a small tier. Each
    /// tick counts alone, or a world whose ticks piled up in a large tier would never leave it.
    pub fn note(&mut self, job: Duration, ticks: u32) {
        let earlier = (0..ticks).fold(self.0, |cost, _| cost - cost / 8);
        self.0 = earlier.max(job / ticks.max(1));
    }
}

/// The right to run one job.
pub(super) struct Turn<'a> {
    tiers: &'a Tiers,
    tier: &'a Tier,
    permit: Option<SemaphorePermit<'a>>,
}

impl Tiers {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let tiers = std::array::from_fn(|index| Tier {
            longest_job: FIRST_TIER * STEP.pow(index as u32),
            // Short jobs would leave cores idle while their threads wake, unless more are ready.
            turns: Semaphore::new(if index == 0 { 4 * cores } else { cores }),
            pool: Arc::new(Pool::new(cpu_time)),
        });
        Self { tiers, overruns: Semaphore::new(OVERRUNS) }
    }

    pub async fn wait_for_turn(&self, JobCost(cost): JobCost) -> Turn<'_> {
        let [others @ .., last] = &self.tiers;
        let tier = others.iter().find(|tier| cost <= tier.longest_job).unwrap_or(last);
        Turn { tiers: self, tier, permit: tier.turns.acquire().await.ok() }
    }
}

impl Turn<'_> {
    pub fn pool(&self) -> Arc<Pool> {
        self.tier.pool.clone()
    }

    /// Waits for the job. If that is far longer than its tier's, as when a world has suddenly
    /// grown, the next world gets the turn meanwhile.
    pub async fn last_for<T>(mut self, job: impl Future<Output = T>) -> T {
        let overrun = async {
            tokio::time::sleep(GRACE + STEP * self.tier.longest_job).await;
            self.permit = self.tiers.overruns.acquire().await.ok();
            std::future::pending().await
        };
        tokio::select! {
            biased;
            outcome = job => outcome,
            never = overrun => never,
        }
    }
}

/// The calling thread's CPU time, or the time itself where the system does not give that.
pub(super) fn cpu_time() -> Duration {
    thread_cpu_time().unwrap_or_else(now)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn millis(millis: u64) -> JobCost {
        JobCost(Duration::from_millis(millis))
    }

    fn take_every_turn(tiers: &Tiers, cost: JobCost) -> Vec<Turn<'_>> {
        Vec::from_iter(std::iter::from_fn(|| tiers.wait_for_turn(cost).now_or_never()))
    }

    #[test]
    fn large_worlds_take_neither_the_turns_nor_the_threads_of_smaller_ones() {
        let tiers = Tiers::new();
        let turns = [100_000, 300, 3, 0].map(|cost| take_every_turn(&tiers, millis(cost)));
        let pools = turns.each_ref().map(|turns| turns[0].pool());
        assert!(pools.windows(2).all(|pair| !Arc::ptr_eq(&pair[0], &pair[1])));
    }

    #[test]
    fn a_world_is_large_at_once_and_small_again_only_after_cheap_ticks() {
        let mut cost = JobCost::default();
        let mut after = |(jobs, millis, ticks)| {
            (0..jobs).for_each(|_| cost.note(Duration::from_millis(millis), ticks));
            cost.0.as_millis()
        };
        let steps = [(1, 200, 1), (100, 0, 0), (4, 5, 1), (2, 80, 16)];
        assert_eq!(steps.map(&mut after), [200, 200, 117, 5]);
    }

    #[tokio::test(start_paused = true)]
    async fn small_worlds_that_suddenly_grow_give_up_their_turns() {
        let tiers = Tiers::new();
        let endless = |turn| Turn::last_for(turn, std::future::pending::<()>());
        let grown = take_every_turn(&tiers, millis(0)).into_iter().map(endless);
        let waiting = tokio::time::timeout(4 * GRACE, tiers.wait_for_turn(millis(0)));
        tokio::select! {
            _ = futures_util::future::join_all(grown) => unreachable!(),
            turn = waiting => assert!(turn.is_ok()),
        }
    }
}
