//! The calls of `RelayService`.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::stream::BoxStream;
use tonic::{Request, Response, Status, Streaming};
use viewcast_proto::{
    DeleteWorldRequest, DeleteWorldResponse, ExplainRequest, ExplainResponse,
    GetNearestViewersRequest, GetNearestViewersResponse, IssueTokenRequest, IssueTokenResponse,
    PublishResponse, UpdateWorldRequest, UpdateWorldResponse,
};

use super::decode::{self, Decoder};
use super::generated::relay_service_server::RelayService;
use super::publish::Requests;
use crate::api::{Explain, NearestViewers, Proto, UpdateWorld};
use crate::auth::{Grant, Tokens};
use crate::worlds::{Error, Worlds};

type Reply<T> = Result<Response<T>, Status>;

pub(super) struct Relay {
    pub runtime: Arc<Worlds>,
    pub tokens: Arc<Tokens>,
    pub decoder: Arc<Decoder>,
}

impl Relay {
    async fn decode<T: decode::Request>(&self, request: Request<Bytes>) -> Result<T, Error> {
        Ok(self.decoder.decode(request.into_inner()).await?.0)
    }
}

#[tonic::async_trait]
impl RelayService for Relay {
    type PublishStream = BoxStream<'static, Result<PublishResponse, Status>>;

    async fn publish(&self, request: Request<Streaming<Bytes>>) -> Reply<Self::PublishStream> {
        let (runtime, decoder) = (self.runtime.clone(), self.decoder.clone());
        Ok(Response::new(Requests { runtime, decoder, stream: request.into_inner() }.respond()))
    }

    async fn issue_token(&self, request: Request<Bytes>) -> Reply<IssueTokenResponse> {
        let IssueTokenRequest { world, viewer, lifetime_seconds } = self.decode(request).await?;
        viewcast_core::check_world_name("world", &world).map_err(Error::from)?;
        if lifetime_seconds == Some(0) {
            return Err(Status::invalid_argument("lifetime_seconds: it must be at least 1"));
        }
        let lifetime = lifetime_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        let token = self.tokens.issue(Grant { world, viewer }, lifetime);
        let token = token.map_err(|error| Status::internal(format!("cannot sign: {error}")))?;
        Ok(Response::new(IssueTokenResponse { token }))
    }

    async fn update_world(&self, request: Request<Bytes>) -> Reply<UpdateWorldResponse> {
        let request: UpdateWorldRequest = self.decode(request).await?;
        let Proto(world) =
            self.runtime.ask(&request.world.clone(), UpdateWorld(Proto(request))).await?;
        Ok(Response::new(UpdateWorldResponse { world: Some(world) }))
    }

    async fn delete_world(&self, request: Request<Bytes>) -> Reply<DeleteWorldResponse> {
        let DeleteWorldRequest { world } = self.decode(request).await?;
        self.runtime.delete(&world).await?;
        Ok(Response::new(DeleteWorldResponse {}))
    }

    async fn explain(&self, request: Request<Bytes>) -> Reply<ExplainResponse> {
        let ExplainRequest { world, viewer, entity } = self.decode(request).await?;
        Ok(Response::new(self.runtime.ask(&world, Explain { viewer, entity }).await?.0))
    }

    async fn get_nearest_viewers(
        &self,
        request: Request<Bytes>,
    ) -> Reply<GetNearestViewersResponse> {
        let request: GetNearestViewersRequest = self.decode(request).await?;
        if request.entities.is_empty() && request.within.is_some_and(|d| d.is_nan() || d < 0.0) {
            return Err(Status::invalid_argument("within: it must be a distance of 0 or more"));
        }
        let world = request.world.clone();
        Ok(Response::new(self.runtime.ask(&world, NearestViewers(Proto(request))).await?.0))
    }
}
