//! Keeps a relay within `limits.memory_bytes`.
//!
//! Whatever a peer can make large is reserved from one [`Budget`] before it is allocated. Each
//! world has an [`Account`] for each such thing. The more that an account holds, the more it must
//! leave free, so the largest is refused first and there is still room for the others.

mod resident;
mod weight;

use std::sync::Arc;

use bytesize::ByteSize;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use weight::{Weight, weigh};

/// How long memory is held.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Term {
    /// It is held for as long as a peer likes.
    Kept,
    /// It is held only until some work is done, such as applying a tick.
    Passing,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "it needs {} more memory, and the relay has {} in use of {}",
    ByteSize(*.wanted as u64), ByteSize(*.used as u64), ByteSize(*.limit as u64)
)]
pub(crate) struct Exhausted {
    wanted: usize,
    used: usize,
    limit: usize,
}

pub(crate) struct Budget {
    limit: usize,
    totals: Mutex<Totals>,
    much_released: Notify,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    kept: usize,
    passing: usize,
    /// What has been released since `much_released` was last notified.
    released: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, totals: Mutex::default(), much_released: Notify::new() })
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn used(&self) -> usize {
        let Totals { kept, passing, .. } = *self.totals.lock();
        kept + passing
    }

    /// Whether ticks of this size should not be in memory side by side. A tick that spawns
    /// entities needs about three times its size to be applied.
    pub fn is_huge(&self, bytes: usize) -> bool {
        bytes > self.limit / 32
    }

    /// Roughly the most that a world could have in all, given that it has `own` bytes now.
    pub fn room_beside(&self, own: usize) -> usize {
        self.limit.saturating_sub(self.used().saturating_sub(own)) / 4 * 3
    }

    pub fn account(self: &Arc<Self>, term: Term) -> Arc<Account> {
        self.account_leaving(term, 8)
    }

    /// Clients come and go all the time, so a world's are let in for longer than its state may grow.
    pub fn account_for_clients(self: &Arc<Self>) -> Arc<Account> {
        self.account_leaving(Term::Kept, 1)
    }

    fn account_leaving(self: &Arc<Self>, term: Term, leaves_times: usize) -> Arc<Account> {
        Arc::new(Account { budget: self.clone(), term, leaves_times, balance: Mutex::default() })
    }

    /// An account may grow by `more` bytes, to `size`, if that leaves free a third of its size, and
    /// a cushion for smaller accounts.
    fn allows(&self, totals: &Totals, account: &Account, more: usize, size: usize) -> bool {
        // The last sixteenth is for ticks, so that a full relay's worlds can run, and shrink.
        let for_ticks = self.limit / 16;
        let used = totals.kept.min(self.limit - for_ticks) + totals.passing;
        let cushion = size.saturating_mul(account.leaves_times);
        let cushion = match account.term {
            // Ticks soon pass, so their memory counts as part of the cushion.
            Term::Kept => cushion.clamp(for_ticks, self.limit / 8).saturating_sub(totals.passing),
            Term::Passing => cushion.min(self.limit / 32),
        };
        more.saturating_add(cushion.max(size / 3)) <= self.limit.saturating_sub(used)
    }
}

/// One kind of thing that one world holds.
pub(crate) struct Account {
    budget: Arc<Budget>,
    term: Term,
    /// While it is small, the account must leave this many times its own size free.
    leaves_times: usize,
    balance: Mutex<Balance>,
}

#[derive(Default)]
struct Balance {
    /// The sum of the account's reservations.
    held: usize,
    /// What the budget has granted, which is at least `held`.
    granted: usize,
}

impl Account {
    pub fn bytes(&self) -> usize {
        self.balance.lock().held
    }

    /// Returns a reservation of no bytes yet.
    pub fn empty(self: &Arc<Self>) -> Reservation {
        Reservation { account: self.clone(), bytes: 0 }
    }

    pub fn reserve(self: &Arc<Self>, bytes: usize) -> Result<Reservation, Exhausted> {
        let mut reservation = self.empty();
        reservation.try_resize(bytes).map(|()| reservation)
    }

    fn change(&self, old: usize, new: usize, is_forced: bool) -> Result<(), Exhausted> {
        let (budget, mut balance) = (&*self.budget, self.balance.lock());
        let (mut totals, granted) = (budget.totals.lock(), balance.granted);
        let held = (balance.held - old).saturating_add(new);
        let fits = |size| size <= granted || budget.allows(&totals, self, size - granted, size);
        // With a margin in hand, a world of steady size can still vary once another has taken the rest.
        let margin = if self.term == Term::Kept { held / 16 } else { 0 };
        let size = if fits(held.saturating_add(margin)) {
            held + margin
        } else if is_forced || fits(held) {
            held.max(granted)
        } else {
            let used = totals.kept + totals.passing;
            return Err(Exhausted { wanted: new - old, used, limit: budget.limit });
        };
        *balance = Balance { held, granted: size };
        let total = if self.term == Term::Kept { &mut totals.kept } else { &mut totals.passing };
        *total = *total - granted + size;
        totals.released += granted.saturating_sub(size);
        if totals.released > budget.limit / 16 {
            totals.released = 0;
            budget.much_released.notify_one();
        }
        Ok(())
    }
}

/// A part of an account. Dropping it gives the bytes back.
pub(crate) struct Reservation {
    account: Arc<Account>,
    bytes: usize,
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Shrinking never fails, and a failure changes nothing.
    pub fn try_resize(&mut self, bytes: usize) -> Result<(), Exhausted> {
        self.account.change(self.bytes, bytes, false)?;
        self.bytes = bytes;
        Ok(())
    }

    pub fn try_grow(&mut self, more: usize) -> Result<(), Exhausted> {
        self.try_resize(self.bytes.saturating_add(more))
    }

    /// Records memory that is in use already, whether or not there was room for it.
    pub fn set(&mut self, bytes: usize) {
        if self.account.change(self.bytes, bytes, true).is_ok() {
            self.bytes = bytes;
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.bytes > 0 {
            self.set(0);
        }
    }
}

/// Bytes that keep their reservation for as long as any slice of them lives.
pub(crate) fn reserved_bytes(data: Vec<u8>, reservation: Reservation) -> bytes::Bytes {
    struct Owner {
        data: Vec<u8>,
        _reservation: Reservation,
    }
    impl AsRef<[u8]> for Owner {
        fn as_ref(&self) -> &[u8] {
            &self.data
        }
    }
    bytes::Bytes::from_owner(Owner { data, _reservation: reservation })
}

#[cfg(test)]
mod tests;
