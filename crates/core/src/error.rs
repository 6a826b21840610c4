/// Why a request was refused. A refused request changes nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The named field is malformed.
    #[error("{0}")]
    Invalid(String),
    /// The named field is too large. `limit` is `None` for a bound that cannot be configured.
    #[error("{message}")]
    OverLimit { limit: Option<Limit>, message: String },
    /// The named viewer, entity or class does not exist.
    #[error("{0}")]
    NotFound(String),
}

/// One of the [`Limits`](crate::Limits) that can refuse a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    Entities,
    Viewers,
    PayloadBytes,
}

impl Limit {
    /// The limit's key in the configuration's `limits` table, which is also its metric label.
    pub const fn key(self) -> &'static str {
        match self {
            Self::Entities => "world.entities",
            Self::Viewers => "world.viewers",
            Self::PayloadBytes => "payload_bytes",
        }
    }
}

impl Error {
    /// The message ends with the limit's key, which tells an operator what to raise.
    pub(crate) fn over(limit: Limit, cause: String) -> Self {
        Self::OverLimit { limit: Some(limit), message: format!("{cause} (limits.{})", limit.key()) }
    }

    pub(crate) fn over_fixed_limit(message: String) -> Self {
        Self::OverLimit { limit: None, message }
    }
}

/// Passes on a value in `range`, which NaN never is.
pub(crate) fn within(
    field: &str,
    value: f64,
    range: std::ops::RangeInclusive<f64>,
) -> Result<f64, Error> {
    if range.contains(&value) {
        return Ok(value);
    }
    let (least, most) = range.into_inner();
    let value = if value.is_nan() { "not a number".into() } else { format!("{value:?}") };
    Err(Error::Invalid(format!("{field} is {value}; it must be from {least:?} to {most:?}")))
}
