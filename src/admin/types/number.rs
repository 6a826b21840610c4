//! Numbers in requests. They are kept as written, so that a bad one is refused with its field and
//! its range, and not in a deserialiser's words.

use std::ops::RangeInclusive;

use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::admin::Error;

/// A refusal quotes no more of a value than this.
const QUOTED_CHARS: usize = 40;

#[derive(Debug, Deserialize, ToSchema)]
#[schema(value_type = u32)]
pub(crate) struct Integer(Box<RawValue>);

impl Integer {
    pub fn read(value: Option<Self>, field: &str) -> Result<Option<u32>, Error> {
        value.map(|value| integer(field, value.0.get(), 0..=u32::MAX)).transpose()
    }
}

#[derive(Debug, Deserialize, ToSchema)]
#[schema(value_type = f64)]
pub(crate) struct Number(Box<RawValue>);

impl Number {
    /// Whatever is not a number becomes NaN. The core, which knows each field's range, refuses that.
    pub fn read(self) -> f64 {
        self.0.get().parse().unwrap_or(f64::NAN)
    }
}

pub(crate) fn integer(field: &str, text: &str, range: RangeInclusive<u32>) -> Result<u32, Error> {
    text.parse().ok().filter(|value| range.contains(value)).ok_or_else(|| {
        let (least, most) = range.into_inner();
        let shown = match text.chars().count() {
            0 => "empty",
            1..=QUOTED_CHARS => text,
            _ => "too long",
        };
        Error::invalid(format!("{field} is {shown}; it must be an integer from {least} to {most}"))
    })
}
