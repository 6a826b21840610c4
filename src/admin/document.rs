//! What the OpenAPI document says beyond the routes' own annotations.

use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, RefOr, ResponseBuilder, Schema};

use super::error::Error;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "Viewcast admin API", description = "Look at a relay's worlds, and change them."),
    components(schemas(Error)),
    // None is needed where none is configured.
    security(("credential" = []), ()),
)]
struct Head;

pub(super) fn complete(routes: OpenApi) -> OpenApi {
    let mut document = <Head as utoipa::OpenApi>::openapi().merge_from(routes);
    let error = Content::new(Some(Ref::from_schema_name("Error")));
    let error =
        ResponseBuilder::new().description("An error.").content("application/json", error).build();
    for item in document.paths.paths.values_mut() {
        for operation in
            [&mut item.get, &mut item.post, &mut item.patch, &mut item.delete].into_iter().flatten()
        {
            operation.responses.responses.insert("default".into(), error.clone().into());
        }
    }
    let components = document.components.get_or_insert_default();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    components.add_security_scheme("credential", bearer);
    let outputs = components.schemas.iter_mut().filter(|(name, _)| !name.ends_with("Patch"));
    outputs.for_each(|(_, schema)| require_every_field(schema));
    document
}

/// A response says null rather than leave a field out, which utoipa does not assume.
fn require_every_field(schema: &mut RefOr<Schema>) {
    match schema {
        RefOr::T(Schema::Object(object)) => {
            object.required = object.properties.keys().cloned().collect()
        }
        RefOr::T(Schema::AllOf(all)) => all.items.iter_mut().for_each(require_every_field),
        _ => {}
    }
}
