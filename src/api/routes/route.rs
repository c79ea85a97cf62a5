//! A route's handler and its OpenAPI description, declared together.
//!
//! An input is described by its `schemars` schema, which also validates it and defines its MCP
//! tool and its flags. A response is described by its `utoipa` schema. OpenAPI 3.1 takes both as
//! they are.

use std::sync::Arc;

use axum::Json;
use axum::handler::Handler;
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::api::body::Upload;
use crate::api::error::ApiError;
use crate::api::extract::{InPath, Params, Visit};
use crate::app::{self, App, Caller};
use crate::payers::Answer;
use crate::util::input::{self, Field, Input};

pub const JSON: &str = "application/json";

pub struct Route {
    pub method: &'static str,
    pub path: String,
    pub handler: MethodRouter<Arc<App>>,
    /// Its OpenAPI operation object.
    pub operation: Value,
    /// The named schemas that the operation refers to.
    pub schemas: Vec<(String, Value)>,
    ignores_unknown_parameters: bool,
}

/// What an operation returns, as a JSON response.
pub trait JsonResponse {
    type Body: ToSchema;

    fn respond(self) -> Response;
}

impl<T: Serialize + ToSchema> JsonResponse for T {
    type Body = T;

    fn respond(self) -> Response {
        Json(self).into_response()
    }
}

/// A cached answer, whose JSON is already serialized.
pub struct Cached<T>(pub Arc<Answer<T>>);

impl<T: ToSchema> JsonResponse for Cached<T> {
    type Body = T;

    fn respond(self) -> Response {
        let content_type = [(header::CONTENT_TYPE, HeaderValue::from_static(JSON))];
        (content_type, self.0.json.clone()).into_response()
    }
}

impl Route {
    /// `id` is the `operationId`, after which generated clients name their methods.
    pub fn get(path: &str, id: &str) -> Self {
        let mut route = Self {
            method: "get",
            path: path.to_owned(),
            handler: MethodRouter::new(),
            operation: json!({ "operationId": id }),
            schemas: Vec::new(),
            ignores_unknown_parameters: false,
        };
        for name in names_in(path) {
            route.add_parameter(path_parameter(name));
        }
        route
    }

    pub fn post(path: &str, id: &str) -> Self {
        Self {
            method: "post",
            ..Self::get(path, id)
        }
    }

    pub fn summary(mut self, text: &str) -> Self {
        self.operation["summary"] = text.into();
        self
    }

    /// Describes the response with status 200.
    pub fn success(mut self, description: &str) -> Self {
        self.operation["responses"]["200"]["description"] = description.into();
        self
    }

    /// The response with status 200 is a `T`, as JSON.
    pub fn returns<T: ToSchema>(mut self) -> Self {
        let schema = self.reference::<T>();
        self.returns_media(JSON, json!({ "schema": schema }))
    }

    pub fn returns_text(self, media_type: &str) -> Self {
        self.returns_media(media_type, json!({ "schema": { "type": "string" } }))
    }

    /// `media` is an OpenAPI media type object.
    pub fn returns_media(mut self, media_type: &str, media: Value) -> Self {
        self.operation["responses"]["200"]["content"][media_type] = media;
        self
    }

    pub fn errors(self, description: &str) -> Self {
        self.response::<ApiError>("default", description)
    }

    pub fn response<T: ToSchema>(mut self, status: &str, description: &str) -> Self {
        let content = json!({ JSON: { "schema": self.reference::<T>() } });
        self.operation["responses"][status] =
            json!({ "description": description, "content": content });
        self
    }

    /// The fields of `I` that are not in the path are query parameters.
    pub fn query<I: Input>(mut self) -> Self {
        for field in input::fields(input::schema_of::<I>()).filter(Field::is_scalar) {
            if names_in(&self.path).all(|name| field_for(name) != field.name) {
                self.add_parameter(json!({
                    "name": field.name,
                    "in": "query",
                    "description": field.description(),
                    "required": field.is_required,
                    "schema": field.schema,
                }));
            }
        }
        self
    }

    pub fn body<I: Input>(mut self) -> Self {
        let schema = self.named(&I::schema_name(), input::schema_of::<I>().clone());
        self.operation["requestBody"] =
            json!({ "required": true, "content": { JSON: { "schema": schema } } });
        self
    }

    /// For a body that the handler validates itself.
    pub fn any_body(mut self, example: Option<Value>) -> Self {
        let mut media = any_object();
        if let Some(example) = example {
            media["example"] = example;
        }
        self.operation["requestBody"] = json!({ "required": true, "content": { JSON: media } });
        self
    }

    /// By default an unknown query parameter is an error, since it is probably misspelt.
    pub fn ignoring_unknown_parameters(mut self) -> Self {
        self.ignores_unknown_parameters = true;
        self
    }

    pub fn handler<T: 'static>(mut self, handler: impl Handler<T, Arc<App>>) -> Self {
        self.handler = match self.method {
            "post" => on(MethodFilter::POST, handler),
            _ => on(MethodFilter::GET, handler),
        };
        self
    }

    /// Calls `operation` with the path and the query as its input. Its types describe the route.
    pub fn on_query<I: Input + Send, O: JsonResponse, F>(
        self,
        operation: impl Fn(Arc<App>, Caller, I) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = app::Result<O>> + Send,
    {
        let ignores_unknown = self.ignores_unknown_parameters;
        let handler = move |visit: Visit, path: InPath<Vec<_>>, params: Params| async move {
            let add = |all: Params, (name, value): (String, _)| all.with(field_for(&name), value);
            let params = path?.0.into_iter().fold(params, add);
            let input = match ignores_unknown {
                true => params.read_ignoring_others()?,
                false => params.read()?,
            };
            Ok::<_, ApiError>(operation(visit.app, visit.caller, input).await?.respond())
        };
        self.query::<I>().returns::<O::Body>().handler(handler)
    }

    /// Calls `operation` with the JSON body as its input. Its types describe the route.
    pub fn on_body<I: Input + Send, O: JsonResponse, F>(
        self,
        max_bytes: usize,
        operation: impl Fn(Arc<App>, Caller, I) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = app::Result<O>> + Send,
    {
        let handler = move |visit: Visit, mut upload: Upload| async move {
            let input = input::read(upload.json(max_bytes).await?)?;
            Ok::<_, ApiError>(operation(visit.app, visit.caller, input).await?.respond())
        };
        self.body::<I>().returns::<O::Body>().handler(handler)
    }

    /// Gives the schema of `T`, and keeps the schemas that it refers to.
    pub fn inline<T: ToSchema>(&mut self) -> Value {
        let mut nested = Vec::new();
        T::schemas(&mut nested);
        for (name, schema) in nested {
            self.schemas.push((name, json!(schema)));
        }
        json!(T::schema())
    }

    fn reference<T: ToSchema>(&mut self) -> Value {
        let schema = self.inline::<T>();
        self.named(&T::name(), schema)
    }

    fn named(&mut self, name: &str, schema: Value) -> Value {
        self.schemas.push((name.to_owned(), schema));
        json!({ "$ref": format!("#/components/schemas/{name}") })
    }

    fn add_parameter(&mut self, parameter: Value) {
        match &mut self.operation["parameters"] {
            Value::Array(parameters) => parameters.push(parameter),
            absent => *absent = json!([parameter]),
        }
    }
}

/// The media type object for JSON whose members are not described.
pub fn any_object() -> Value {
    json!({ "schema": { "type": "object" } })
}

fn names_in(path: &str) -> impl Iterator<Item = &str> {
    let segments = path.split('/');
    segments.filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'))
}

/// The input field that a path parameter fills.
fn field_for(name: &str) -> &str {
    if name == "addresses" { "address" } else { name }
}

/// A path parameter's name means the same in every route.
fn path_parameter(name: &str) -> Value {
    const ADDRESS: &str = "0x[0-9a-fA-F]{40}";
    let matching = |pattern: &str| json!({ "pattern": format!("^{pattern}$") });
    let mut parameter = match name {
        "address" | "buyer" => json!({ "schema": matching(ADDRESS) }),
        "addresses" => json!({
            "description": "Up to 8, with commas between them",
            "schema": matching(&format!("{ADDRESS}(,{ADDRESS}){{0,7}}")),
        }),
        "file" => json!({
            "description": "An address, then .svg",
            "schema": matching(&format!(r"{ADDRESS}\.svg")),
        }),
        "digest" => json!({ "schema": matching("[0-9a-fA-F]{64}") }),
        "date" => json!({ "schema": { "format": "date" } }),
        "name" => json!({ "example": "digests.txt" }),
        "id" => json!({ "description": "The decision's id" }),
        _ => json!({}),
    };
    parameter["name"] = name.into();
    parameter["in"] = "path".into();
    parameter["required"] = true.into();
    parameter["schema"]["type"] = "string".into();
    parameter
}
