//! Turns a fuzzer's bytes into values: mostly ones that get past validation, and sometimes any.

use arbitrary::{Arbitrary, Unstructured};

/// Once the bytes run out, every draw is the first option, zero or absent.
pub struct Draw<'a>(Unstructured<'a>);

impl<'a> Draw<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Unstructured::new(bytes))
    }

    pub fn is_spent(&self) -> bool {
        self.0.is_empty()
    }

    pub fn any<T: Arbitrary<'a> + Default>(&mut self) -> T {
        self.0.arbitrary().unwrap_or_default()
    }

    pub fn below(&mut self, end: u8) -> u8 {
        self.any::<u8>() % end
    }

    pub fn one_in(&mut self, odds: u8) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[usize::from(self.any::<u8>()) % options.len()]
    }

    /// One of `options`, or now and then any value of the type.
    pub fn usually<T: Arbitrary<'a> + Default + Copy>(&mut self, options: &[T]) -> T {
        match self.any::<u8>() {
            252.. => self.any(),
            index => options[usize::from(index) % options.len()],
        }
    }

    /// A number under `end`, so that ids meet, or now and then any.
    pub fn small(&mut self, end: u8) -> u64 {
        match self.any::<u8>() {
            254.. => self.any(),
            253 => u64::MAX,
            number => (number % end).into(),
        }
    }

    pub fn maybe<T>(&mut self, draw: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.one_in(2).then(|| draw(self))
    }

    pub fn up_to<T>(&mut self, most: u8, mut draw: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.below(most + 1)).map(|_| draw(self)).collect()
    }

    pub fn bytes(&mut self, most: u8) -> &'a [u8] {
        let len = usize::from(self.below(most + 1)).min(self.0.len());
        self.0.bytes(len).unwrap_or_default()
    }

    /// Now and then cuts the message short, or replaces a stretch of it.
    pub fn damaged(&mut self, mut message: Vec<u8>) -> Vec<u8> {
        if self.one_in(16) {
            let start = usize::from(self.any::<u8>()).min(message.len());
            let end = (start + self.pick(&[1, 0, 4, 1 << 20])).min(message.len());
            message.splice(start..end, self.bytes(12).iter().copied());
        }
        message
    }
}
