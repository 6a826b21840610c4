/// Why a request was refused. A refused request changes nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The named field is malformed.
    #[error("{0}")]
    Invalid(String),
    /// The named field is over the named limit.
    #[error("{0}")]
    OverLimit(String),
    /// The named viewer, entity or class does not exist.
    #[error("{0}")]
    NotFound(String),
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
    Err(Error::Invalid(format!("{field} is {value:?}; it must be from {least:?} to {most:?}")))
}
