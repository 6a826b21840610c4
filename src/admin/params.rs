//! What paths and queries may say.

use std::str::FromStr;

use serde::Deserialize;
use utoipa::IntoParams;
use viewcast_proto::cluster::Page;

use super::types::{Uint64, integer};
use super::{error::Error, extract::Query};

const DEFAULT_PAGE_SIZE: u32 = 100;
/// A page is put together while its world waits.
const MAX_PAGE_SIZE: u32 = 5000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct WorldPath {
    #[param(pattern = "^[A-Za-z0-9_-]{1,64}$", example = "town")]
    pub world: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct EntityPath {
    #[param(pattern = "^[A-Za-z0-9_-]{1,64}$", example = "town")]
    pub world: String,
    pub entity: Uint64,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct ViewerPath {
    #[param(pattern = "^[A-Za-z0-9_-]{1,64}$", example = "town")]
    pub world: String,
    pub viewer: Uint64,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct PairPath {
    #[param(pattern = "^[A-Za-z0-9_-]{1,64}$", example = "town")]
    pub world: String,
    pub viewer: Uint64,
    pub entity: Uint64,
}

/// A route without parameters takes this, so that `DELETE …?dry_run=true` is refused.
pub(super) type NoQuery = Query<Nothing>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

/// A query with more than this repeats these two fields: serde cannot both flatten and refuse
/// unknown fields.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct PageQuery {
    #[param(value_type = Option<u32>, minimum = 1, maximum = 5000, default = 100)]
    pub page_size: Option<String>,
    /// The `next_page_token` of the page before. The last page has none.
    pub page_token: Option<String>,
}

impl PageQuery {
    /// Reads the query of a list whose tokens are numbers.
    pub fn page(self) -> Result<Option<Page>, Error> {
        let (start, size) = self.start_and_size()?;
        Ok(Some(Page { start, size: size as u32 }))
    }

    pub fn start_and_size<Start: FromStr + Default>(self) -> Result<(Start, usize), Error> {
        let size = self.page_size.map(|text| integer("page_size", &text, 1..=MAX_PAGE_SIZE));
        let size = size.transpose()?.unwrap_or(DEFAULT_PAGE_SIZE) as usize;
        let start = self.page_token.filter(|token| !token.is_empty()).map(|token| token.parse());
        let start =
            start.transpose().map_err(|_| Error::invalid("page_token is not from this list"))?;
        Ok((start.unwrap_or_default(), size))
    }
}
