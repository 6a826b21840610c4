//! The admin port's routes, with their parameters and the fields of their JSON.

use serde_json::Value;

use crate::fixture::*;

pub async fn routes(relay: &Relay) -> Vec<String> {
    let mut names = Vec::new();
    for path in ["/", "/healthz", "/readyz", "/metrics", "/v1/openapi.json"] {
        names.push(format!("route GET {path} {}", relay.get(path).await.0));
    }
    let document: Value = serde_json::from_str(&relay.get("/v1/openapi.json").await.1).unwrap();
    for (path, item) in entries(&document["paths"]) {
        for (method, operation) in entries(item) {
            let route = format!("route {} {path}", method.to_uppercase());
            for parameter in items(&operation["parameters"]).filter(|it| it["in"] == "query") {
                let name = format!("{route} ?{}", parameter["name"].as_str().unwrap());
                names.extend(fields(&document, &name, &parameter["schema"]));
            }
            let mut add_body = |name: &str, message: &Value| {
                let schema = &message["content"]["application/json"]["schema"];
                names.extend(fields(&document, name, schema));
            };
            add_body(&format!("{route} request"), &operation["requestBody"]);
            add_body("route error", &operation["responses"]["default"]);
            let mut successes = entries(&operation["responses"]).filter(|it| it.0 != "default");
            let (status, response) = successes.next().unwrap();
            add_body(&format!("{route} {status}"), response);
            names.push(format!("{route} {status}"));
        }
    }
    names
}

/// Each scalar under a JSON schema, with its type or else each of its values.
pub fn fields(document: &Value, name: &str, schema: &Value) -> Vec<String> {
    if let Some(target) = schema["$ref"].as_str() {
        return fields(document, name, document.pointer(&target[1..]).unwrap());
    }
    let mut names = Vec::new();
    for part in ["allOf", "oneOf", "anyOf"].iter().flat_map(|key| items(&schema[key])) {
        names.extend(fields(document, name, part));
    }
    for (field, schema) in entries(&schema["properties"]) {
        names.extend(fields(document, &format!("{name}.{field}"), schema));
    }
    if schema["items"].is_object() {
        names.extend(fields(document, &format!("{name}[]"), &schema["items"]));
    }
    names.extend(items(&schema["enum"]).map(|value| format!("{name} = {value}")));
    if names.is_empty() {
        let kinds = items(&schema["type"]).chain([&schema["type"]]).filter_map(Value::as_str);
        names.extend(kinds.filter(|&kind| kind != "null").map(|kind| format!("{name}: {kind}")));
    }
    names
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}
