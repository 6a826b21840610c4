//! A view's entities in the client's order, which is that of their handles.

use std::ops::Range;

use viewcast_wire::Handle;

use super::ViewEntry;
use super::sorted::{reserve, trim};
use crate::encode::Key;
use crate::world::Compaction;

/// Under this many, neighbours are read as quickly one by one.
const LONG: usize = 64;

/// Handles that follow one another.
#[derive(Clone)]
pub(crate) enum Stretch {
    Scattered(Range<usize>),
    /// The slots count up too, and the viewer takes the same from each.
    Run(Range<usize>),
    Vacant(Range<usize>),
}

#[derive(Default)]
pub(crate) struct Roster {
    /// Indexed by handle. The last is never vacant.
    keys: Vec<Key>,
    vacancies: usize,
    /// The long stretches that are not scattered, unless a key has changed since they were found.
    stretches: Option<Box<[Stretch]>>,
}

impl Roster {
    #[inline]
    pub fn keys(&self) -> &[Key] {
        &self.keys
    }

    /// Whether [`stretches`](Self::stretches) last found more than scattered keys.
    #[inline]
    pub fn has_long_stretches(&self) -> bool {
        self.stretches.as_ref().is_some_and(|found| !found.is_empty())
    }

    /// The keys, and stretches that cover them in order.
    #[inline]
    pub fn stretches(&mut self) -> (&[Key], impl Iterator<Item = Stretch>) {
        let keys = self.keys.as_slice();
        let mut long = self.stretches.get_or_insert_with(|| find_stretches(keys)).iter().peekable();
        let mut next = 0;
        let all = std::iter::from_fn(move || {
            let end = long.peek().map_or(keys.len(), |stretch| stretch.handles().start);
            let stretch =
                if next < end { Stretch::Scattered(next..end) } else { long.next()?.clone() };
            next = stretch.handles().end;
            Some(stretch)
        });
        (keys, all)
    }

    pub(super) fn bytes(&self) -> usize {
        self.keys.capacity() * size_of::<Key>()
    }

    #[inline]
    pub(super) fn get(&self, handle: Handle) -> Option<Key> {
        self.keys.get(handle.0 as usize).copied().filter(|&key| key != Key::VACANT)
    }

    #[inline]
    pub(super) fn update(&mut self, entry: &ViewEntry) {
        self.keys[entry.handle.0 as usize] = entry.key();
        self.stretches = None;
    }

    /// Gives the newcomers the lowest free handles, in their order.
    pub(super) fn admit<'a>(
        &mut self,
        newcomers: impl ExactSizeIterator<Item = &'a mut ViewEntry>,
    ) {
        reserve(&mut self.keys, newcomers.len().saturating_sub(self.vacancies));
        let mut next = 0;
        for newcomer in newcomers {
            if self.vacancies == 0 {
                next = self.keys.len();
                self.keys.push(Key::VACANT);
            } else {
                next += self.keys[next..].iter().take_while(|&&key| key != Key::VACANT).count();
                self.vacancies -= 1;
            }
            newcomer.handle = Handle(next as u32);
            self.update(newcomer);
        }
    }

    pub(super) fn dismiss(&mut self, handles: impl Iterator<Item = Handle>) {
        for handle in handles {
            self.keys[handle.0 as usize] = Key::VACANT;
            self.vacancies += 1;
        }
        while self.keys.pop_if(|key| *key == Key::VACANT).is_some() {
            self.vacancies -= 1;
        }
        trim(&mut self.keys);
        self.stretches = None;
    }

    pub(super) fn compact(&mut self, compaction: &Compaction) {
        for key in self.keys.iter_mut().filter(|key| **key != Key::VACANT) {
            *key = key.with_slot(compaction.new_slot(key.slot()));
        }
        self.stretches = None;
    }
}

impl Stretch {
    #[inline]
    pub fn handles(&self) -> Range<usize> {
        let (Self::Scattered(handles) | Self::Run(handles) | Self::Vacant(handles)) = self;
        handles.clone()
    }
}

fn find_stretches(keys: &[Key]) -> Box<[Stretch]> {
    let (mut found, mut start) = (Vec::new(), 0);
    while start + LONG <= keys.len() {
        let (first, is_run) = (keys[start], keys[start].shift().is_some());
        let continues = |at: usize| keys[at].0 == first.0 + (at - start) as u32 * u32::from(is_run);
        let mut end = start;
        if continues(start + LONG - 1) {
            end = (start..keys.len()).find(|&at| !continues(at)).unwrap_or(keys.len());
        }
        if end - start >= LONG {
            found.push(if is_run { Stretch::Run(start..end) } else { Stretch::Vacant(start..end) });
        }
        start = end.max(start + LONG);
    }
    found.into()
}
