//! The calls of `RelayService`.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::stream::BoxStream;
use tonic::{Request, Response, Status, Streaming};
use viewcast_proto::{
    DeleteWorldRequest, DeleteWorldResponse, ExplainRequest, ExplainResponse,
    GetNearestViewersRequest, GetNearestViewersResponse, IssueTokenRequest, IssueTokenResponse,
    PublishResponse, UpdateWorldRequest, UpdateWorldResponse, cluster::WorldInfo,
};

use super::decode::Decoder;
use super::generated::relay_service_server::RelayService;
use super::publish::Requests;
use crate::api::{Call, FromAnswer};
use crate::auth::{Grant, Tokens};
use crate::relay::Relay;
use crate::worlds::Error;

type Reply<T> = Result<Response<T>, Status>;

pub(super) struct Service {
    pub relay: Arc<Relay>,
    pub tokens: Arc<Tokens>,
    pub decoder: Arc<Decoder>,
}

impl Service {
    async fn decode<T: prost::Name + Default + 'static>(
        &self,
        request: Request<Bytes>,
    ) -> Result<T, Status> {
        Ok(self.decoder.decode(request.into_inner()).await.map_err(|error| self.refuse(error))?.0)
    }

    async fn ask<A: FromAnswer>(&self, world: String, call: Call) -> Reply<A> {
        self.relay.ask(&world, call).await.map(Response::new).map_err(|error| self.refuse(error))
    }

    fn refuse(&self, error: Error) -> Status {
        if let Some(limit) = error.limit() {
            self.relay.worlds.telemetry.limit_hit(limit);
        }
        error.into()
    }
}

#[tonic::async_trait]
impl RelayService for Service {
    type PublishStream = BoxStream<'static, Result<PublishResponse, Status>>;

    async fn publish(&self, request: Request<Streaming<Bytes>>) -> Reply<Self::PublishStream> {
        let (relay, decoder) = (self.relay.clone(), self.decoder.clone());
        Ok(Response::new(Requests { relay, decoder, stream: request.into_inner() }.respond()))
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
        let updated = self.ask(request.world.clone(), Call::UpdateWorld(request)).await?;
        Ok(updated.map(|info: WorldInfo| UpdateWorldResponse { world: info.declaration }))
    }

    async fn delete_world(&self, request: Request<Bytes>) -> Reply<DeleteWorldResponse> {
        let DeleteWorldRequest { world } = self.decode(request).await?;
        self.relay.delete(&world).await?;
        Ok(Response::new(DeleteWorldResponse {}))
    }

    async fn explain(&self, request: Request<Bytes>) -> Reply<ExplainResponse> {
        let request: ExplainRequest = self.decode(request).await?;
        self.ask(request.world.clone(), Call::Explain(request)).await
    }

    async fn get_nearest_viewers(
        &self,
        request: Request<Bytes>,
    ) -> Reply<GetNearestViewersResponse> {
        let request: GetNearestViewersRequest = self.decode(request).await?;
        if request.entities.is_empty() && request.within.is_some_and(|d| d.is_nan() || d < 0.0) {
            return Err(Status::invalid_argument("within: it must be a distance of 0 or more"));
        }
        self.ask(request.world.clone(), Call::NearestViewers(request)).await
    }
}
