//! A gRPC codec that encodes responses as usual, and leaves requests encoded.

use std::marker::PhantomData;

use bytes::{Buf, Bytes};
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder};
use tonic_prost::ProstEncoder;

#[derive(Default)]
pub(super) struct EncodedRequests<Response>(PhantomData<Response>);

impl<Response: prost::Message + Send + 'static> Codec for EncodedRequests<Response> {
    type Encode = Response;
    type Decode = Bytes;
    type Encoder = ProstEncoder<Response>;
    type Decoder = Verbatim;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::default()
    }

    fn decoder(&mut self) -> Verbatim {
        Verbatim
    }
}

pub(super) struct Verbatim;

impl Decoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
