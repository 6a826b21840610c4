//! Keeps the process's resident memory in step with the budget.

use std::{sync::Arc, time::Duration};

use tokio::{task::spawn_blocking, time::timeout};

use super::{Budget, Term};
use crate::process;

const INTERVAL: Duration = Duration::from_secs(1);
/// Less free memory than this is not worth a walk through the heap.
const LEAST_TRIM_BYTES: usize = 4 << 20;

impl Budget {
    /// Returns freed memory to the system, for as long as it is polled. Also charges the budget for
    /// what no account has: the program, sockets, working memory, and holes in the heap.
    pub async fn follow_resident(self: Arc<Self>) {
        let mut unaccounted = self.account(Term::Kept).empty();
        let mut least = 0;
        loop {
            // Another thread's heap cannot use what was freed, so a large release must not wait.
            let _ = timeout(INTERVAL, self.much_released.notified()).await;
            let (budget, own) = (self.clone(), unaccounted.account.balance.lock().granted);
            let measure = move || {
                let excess = || {
                    let used = budget.used();
                    let resident = process::resident_bytes().unwrap_or(0) as usize;
                    resident.saturating_sub(used.max(budget.used()) - own)
                };
                let before = excess();
                if before <= least + LEAST_TRIM_BYTES {
                    return (before, before.min(least));
                }
                process::release_free_memory();
                let after = excess();
                (after, after)
            };
            let Ok((excess, lowest)) = spawn_blocking(measure).await else { return };
            least = lowest;
            // Resident memory may pass the limit by a quarter, and half of that is for this excess.
            let wanted = excess.saturating_sub(self.limit / 8);
            // The charge is to stop growth, so it rises no further than a large world could.
            let room = (self.limit - self.limit / 8).saturating_sub(self.totals.lock().kept);
            unaccounted.set(wanted.min(unaccounted.bytes() + room));
        }
    }
}
