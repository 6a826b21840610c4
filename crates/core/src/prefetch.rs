//! A large world does not fit the processor's cache, and a busy loop keeps few loads in flight.

const LINE_BYTES: usize = 64;
/// The processor fetches ahead by itself along anything longer.
const MOST_BYTES: usize = 32 * LINE_BYTES;

/// Starts to load a value that is about to be needed, and does not wait for it.
#[inline(always)]
pub(crate) fn prefetch<T: ?Sized>(value: &T) {
    let (start, bytes) = (std::ptr::from_ref(value).cast::<u8>(), size_of_val(value));
    // A value that is not aligned to a line may reach into one more.
    let overhang = LINE_BYTES.saturating_sub(align_of_val(value));
    for line in 0..(bytes + overhang).min(MOST_BYTES).div_ceil(LINE_BYTES) {
        let offset = (line * LINE_BYTES).min(bytes.saturating_sub(1));
        branches::prefetch_read_data::<_, 0>(start.wrapping_add(offset));
    }
}
