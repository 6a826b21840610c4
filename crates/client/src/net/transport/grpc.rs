//! The gRPC transport: one `ViewerService.Watch` call.

use std::{error::Error as _, future::ready};

use futures_util::{StreamExt, TryFutureExt, TryStreamExt};
use http::{Uri, uri::PathAndQuery};
use hyper_util::rt::TokioIo;
use tonic::{Code, Request, Status, client::Grpc, transport::Endpoint};
use tonic_prost::ProstCodec;
use viewcast_proto::{WatchRequest, WatchResponse};

use super::{ClientOptions, Error, MAX_MESSAGE_BYTES, Opened, outgoing_queue, root_cause, socket};

const WATCH: &str = "/viewcast.v1.ViewerService/Watch";
const NO_SERVICE: &str = "it has no ViewerService; is this a relay's client port?";

pub(super) async fn dial(url: String, uri: Uri, options: ClientOptions) -> Result<Opened, String> {
    let mut socket = Some(TokioIo::new(socket::dial(&uri, "h2", &options).await?));
    let connector = tower::service_fn(move |_| ready(socket.take().ok_or("the socket has closed")));
    let scheme = if socket::is_tls(&uri) { "https" } else { "http" };
    let authority = uri.authority().map_or("", |authority| authority.as_str());
    let origin = format!("{scheme}://{authority}").parse().map_err(|error| root_cause(&error))?;
    // The address is never dialled. Were it `https`, tonic would want to add TLS of its own.
    // HTTP/2's windows keep their defaults: h2 ends a connection with many small unread messages,
    // which a stalled application has, and the smaller the window the sooner.
    let endpoint = Endpoint::from_static("http://relay").origin(origin);
    let channel =
        endpoint.connect_with_connector(connector).await.map_err(|error| root_cause(&error))?;
    let mut client = Grpc::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
    client.ready().await.map_err(|error| root_cause(&error))?;

    let (sender, outgoing) = outgoing_queue();
    // The call starts when its responses are first read, because it may need the hello to answer.
    let call = async move {
        let request = Request::new(outgoing.map(|data| WatchRequest { data: data.into() }));
        let codec = ProstCodec::<WatchRequest, WatchResponse>::default();
        let called = client.streaming(request, PathAndQuery::from_static(WATCH), codec).await;
        let responses = called.map_err(|status| {
            let cause = match status.code() {
                Code::Unimplemented => NO_SERVICE.into(),
                _ => describe(&status),
            };
            Error::network(format!("cannot connect to {url}: {cause}"))
        })?;
        Ok(responses.into_inner().map_err(|status| Error::lost(describe(&status))))
    };
    // The channel's own task writes the requests.
    Ok(Opened::new(call.try_flatten_stream().map_ok(|response| response.data), sender, async {}))
}

fn describe(status: &Status) -> String {
    match status.source() {
        Some(source) => root_cause(source),
        None => format!("gRPC status {:?}: {}", status.code(), status.message()),
    }
}
