//! Decodes control requests, after counting their entries.
//!
//! Two bytes on the wire can be an `EntityUpdate` of hundreds in memory, so a limit on a message's
//! bytes does not bound what decoding it allocates. The count follows the protos' descriptors, and
//! so covers every list that they have or gain.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost::{Message, Name};
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, FileDescriptorSet};

use crate::telemetry::Limit;
use crate::worlds::Error;

/// An entry takes roughly this much memory.
pub(super) const ENTRY_BYTES: usize = 256;
/// An id takes 8 bytes in memory, and as little as one on the wire.
const IDS_PER_ENTRY: usize = ENTRY_BYTES / 8;
/// A smaller message decodes in less time than it takes to hand it to another thread.
const INLINE_BYTES: usize = 16 * 1024;
/// This is deeper than any of the protos, none of which is recursive.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Copy, Default)]
enum Field {
    /// The field takes no more room in memory than on the wire, or has a fixed place there.
    #[default]
    Plain,
    /// A list of varints.
    Ids,
    /// One message, or an entry of a list or map of them.
    Nested { shape: usize, is_entry: bool },
}

pub(super) struct Decoder {
    /// Each type of message has its fields here, by number.
    shapes: Vec<Vec<Field>>,
    shapes_by_name: HashMap<String, usize>,
    max_entries: usize,
}

impl Decoder {
    pub fn new(descriptors: &[u8], max_entries: usize) -> Result<Self, prost::DecodeError> {
        let files = FileDescriptorSet::decode(descriptors)?.file;
        let mut messages = Vec::new();
        for file in &files {
            collect(&format!(".{}", file.package()), &file.message_type, &mut messages);
        }
        let shapes_by_name: HashMap<_, _> =
            messages.iter().enumerate().map(|(shape, (name, _))| (name.clone(), shape)).collect();
        let shapes = messages.iter().map(|(_, message)| shape(message, &shapes_by_name)).collect();
        Ok(Self { shapes, shapes_by_name, max_entries })
    }

    /// Returns the request and its number of entries.
    pub async fn decode<T: Name + Default + 'static>(
        self: &Arc<Self>,
        bytes: Bytes,
    ) -> Result<(T, usize), Error> {
        if bytes.len() <= INLINE_BYTES {
            return self.decode_here(bytes);
        }
        let decoder = self.clone();
        let decoded = tokio::task::spawn_blocking(move || decoder.decode_here(bytes));
        decoded.await.map_err(|_| Error::Internal)?
    }

    fn decode_here<T: Name + Default>(&self, bytes: Bytes) -> Result<(T, usize), Error> {
        let name = T::full_name();
        let shape = *self.shapes_by_name.get(&format!(".{name}")).ok_or(Error::Internal)?;
        let malformed = |why: &dyn std::fmt::Display| {
            Error::Invalid(format!("the message is not a {name}: {why}"))
        };
        // Broken protobuf never reaches prost, which would allocate for all that precedes the fault.
        let ids = self.weigh(shape, &bytes, 0).ok_or_else(|| malformed(&"broken protobuf"))?;
        let (entries, limit) = (ids / IDS_PER_ENTRY, self.max_entries);
        if entries > limit {
            let cause = format!(
                "the message has {entries} list and map entries, and the limit is {limit}; \
                 a tick can be split with tick.more"
            );
            return Err(Error::over(Limit::MESSAGE_ENTRIES, &cause));
        }
        Ok((T::decode(bytes).map_err(|error| malformed(&error))?, entries))
    }

    /// Returns the message's weight in ids, or `None` if it is malformed.
    fn weigh(&self, shape: usize, mut bytes: &[u8], depth: usize) -> Option<usize> {
        let fields = &self.shapes[shape];
        let mut ids = 0;
        while !bytes.is_empty() {
            let (number, wire_type) = decode_key(&mut bytes).ok()?;
            let field = fields.get(number as usize).copied().unwrap_or_default();
            if wire_type != WireType::LengthDelimited {
                skip_field(wire_type, number, &mut bytes, DecodeContext::default()).ok()?;
                ids += usize::from(matches!(field, Field::Ids));
                continue;
            }
            let len = usize::try_from(decode_varint(&mut bytes).ok()?).ok()?;
            let value = bytes.split_off(..len)?;
            ids += match field {
                Field::Plain => 0,
                Field::Ids => value.iter().filter(|&&byte| byte < 0x80).count(),
                Field::Nested { .. } if depth == MAX_DEPTH => return None,
                Field::Nested { shape, is_entry } => {
                    usize::from(is_entry) * IDS_PER_ENTRY + self.weigh(shape, value, depth + 1)?
                }
            };
        }
        Some(ids)
    }
}

/// Adds each message, nested ones included, under its full name.
fn collect<'a>(
    scope: &str,
    messages: &'a [DescriptorProto],
    all: &mut Vec<(String, &'a DescriptorProto)>,
) {
    for message in messages {
        let name = format!("{scope}.{}", message.name());
        collect(&name, &message.nested_type, all);
        all.push((name, message));
    }
}

fn shape(message: &DescriptorProto, shapes_by_name: &HashMap<String, usize>) -> Vec<Field> {
    let highest = message.field.iter().map(|field| field.number()).max().unwrap_or(0);
    let mut fields = vec![Field::Plain; highest as usize + 1];
    for field in &message.field {
        let is_list = field.label() == Label::Repeated;
        let fixed_size = matches!(field.r#type(), Type::Double | Type::Float);
        fields[field.number() as usize] = match shapes_by_name.get(field.type_name()) {
            Some(&shape) => Field::Nested { shape, is_entry: is_list },
            None if is_list && !fixed_size => Field::Ids,
            None => Field::Plain,
        };
    }
    fields
}

#[cfg(test)]
mod tests {
    use viewcast_proto::*;

    use super::*;

    #[test]
    fn entries_are_counted_at_every_depth() {
        let entity = EntityUpdate {
            position: Some(Vec3::default()),
            blocks: [(0, Bytes::from_static(&[0x0a; 100])), (1, Bytes::new())].into(),
            events: vec![GameEvent::default(); 3],
            ..Default::default()
        };
        let viewer = ViewerUpdate {
            hidden: Some(IdList { ids: vec![u64::MAX; 4 * IDS_PER_ENTRY] }),
            ..Default::default()
        };
        let tick = Tick { entities: vec![entity; 10], viewers: vec![viewer], ..Default::default() };
        let request = PublishRequest { request: Some(publish_request::Request::Tick(tick)) };
        let decode = |limit| {
            let decoder = Decoder::new(crate::ingest::DESCRIPTORS, limit).unwrap();
            decoder.decode_here::<PublishRequest>(request.encode_to_vec().into())
        };
        let entries = 10 * (1 + 2 + 3) + (1 + 4);
        assert_eq!(decode(entries).unwrap(), (request.clone(), entries));
        assert!(matches!(decode(entries - 1), Err(Error::OverLimit { .. })));
    }
}
