//! What a server says about itself.

use serde::{Deserialize, Serialize};

use crate::Json;

/// Every definition is whole, from every page, in the server's order. Applied maps store this as their pins.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Catalog {
    pub info: Option<Json>,
    /// In the shape of the stateless revision.
    pub capabilities: Json,
    pub instructions: Option<String>,
    pub tools: Vec<Json>,
    pub prompts: Vec<Json>,
    pub resource_templates: Vec<Json>,
}
