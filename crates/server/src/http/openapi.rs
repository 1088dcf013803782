//! Adds each route to the router and to the OpenAPI description at once, so that the two cannot differ.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::handler::Handler;
use axum::http::Method;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodFilter, get, on};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::App;
use crate::error::Result;
use crate::protocol::Refusal;

const BASE: &str = "/api/v1";

pub(super) struct Api {
    router: Router<Arc<App>>,
    paths: Value,
    schemas: SchemaGenerator,
}

/// The description of one route.
pub(super) struct Operation<'a> {
    fields: &'a mut Value,
    schemas: &'a mut SchemaGenerator,
}

impl Api {
    pub fn new() -> Self {
        let settings =
            SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
        Self { router: Router::new(), paths: json!({}), schemas: settings.into_generator() }
    }

    pub fn route<T: 'static>(
        &mut self,
        method: Method,
        path: &str,
        handler: impl Handler<T, Arc<App>>,
        summary: &str,
    ) -> Operation<'_> {
        let filter = MethodFilter::try_from(method.clone()).unwrap_or(MethodFilter::TRACE);
        self.router = std::mem::take(&mut self.router).route(path, on(filter, handler));
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let parameter =
            |name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } });
        let fields = &mut self.paths[path][method.as_str().to_lowercase()];
        *fields = json!({
            "summary": summary,
            "parameters": names.map(parameter).collect::<Value>(),
            "responses": {
                "204": { "description": "Done" },
                "default": { "description": "Refused", "content": content::<Refusal>(&mut self.schemas) },
            },
        });
        Operation { fields, schemas: &mut self.schemas }
    }

    pub fn into_router(mut self) -> Result<Router<Arc<App>>> {
        let description = Bytes::from(serde_json::to_vec_pretty(&json!({
            "openapi": "3.1.0",
            "info": { "title": "askgate", "version": env!("CARGO_PKG_VERSION") },
            "servers": [{ "url": BASE }],
            "security": [{ "token": [] }],
            "paths": self.paths,
            "components": {
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
                "schemas": self.schemas.take_definitions(true),
            },
        }))?);
        let describe = async || ([(CONTENT_TYPE, "application/json")], description);
        Ok(Router::new().nest(BASE, self.router.route("/openapi.json", get(describe))))
    }
}

impl Operation<'_> {
    /// It needs no token.
    pub fn public(self) -> Self {
        self.fields["security"] = json!([]);
        self
    }

    pub fn query<T: JsonSchema>(self) -> Self {
        let schema = T::json_schema(self.schemas);
        let fields = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
        let parameters =
            fields.map(|(name, schema)| json!({ "name": name, "in": "query", "schema": schema }));
        if let Value::Array(known) = &mut self.fields["parameters"] {
            known.extend(parameters);
        }
        self
    }

    pub fn takes<T: JsonSchema>(self) -> Self {
        self.fields["requestBody"] = json!({ "required": true, "content": content::<T>(self.schemas) });
        self
    }

    pub fn gives<T: JsonSchema>(self) {
        let refused = self.fields["responses"]["default"].take();
        let done = json!({ "description": "Done", "content": content::<T>(self.schemas) });
        self.fields["responses"] = json!({ "200": done, "default": refused });
    }
}

fn content<T: JsonSchema>(schemas: &mut SchemaGenerator) -> Value {
    json!({ "application/json": { "schema": schemas.subschema_for::<T>() } })
}
