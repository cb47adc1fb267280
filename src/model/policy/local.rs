//! `.anchors.local.yml`: one person's extra gates, and where their programs are.

use serde::Deserialize;

use super::parse::{GateFile, read_document};
use super::{GateSpec, Policy};
use crate::model::clause::Layer;
use crate::model::document::{Document, DocumentError, List};
use crate::model::refusal::Refusal;

pub const LOCAL_FILE_NAME: &str = ".anchors.local.yml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a mapping with `gates` or `path`")]
struct LocalSpec {
    gates: Option<Vec<GateSpec>>,
    path: List<String>,
}

pub struct LocalPolicy {
    document: Document,
    spec: LocalSpec,
}

impl LocalPolicy {
    pub fn parse(bytes: &[u8]) -> Result<Self, Refusal> {
        let document = read_document(LOCAL_FILE_NAME, bytes)?;
        let spec = if document.value.is_null() { LocalSpec::default() } else { document.read()? };
        Ok(Self { document, spec })
    }

    /// The folders to search for programs after those on `PATH`.
    pub fn path(&self) -> &[String] {
        &self.spec.path
    }

    /// `shared` with this person's gates after its own.
    pub fn added_to(&self, shared: &Policy) -> Result<Policy, Refusal> {
        let mut policy =
            Policy { gates: shared.gates.clone(), copy: shared.copy.clone(), ..Policy::default() };
        for (index, spec) in self.spec.gates.iter().flatten().enumerate() {
            let is_letter = spec.layer.is_none_or(|layer| layer == Layer::Letter)
                && spec.rubric.is_none()
                && spec.builtin_judgment().is_none();
            if !is_letter || spec.review.is_some() {
                let error =
                    DocumentError::new("verdicts, assents and reviews are shared, so they cannot be local");
                return Err(self
                    .document
                    .refuse(error.suggest("move the gate to .anchors.yml").in_item("gates", index)));
            }
        }
        let file = GateFile {
            document: &self.document,
            folder: None,
            gates: self.spec.gates.clone(),
            invariants: None,
        };
        policy.add_gates(vec![file])?;
        Ok(policy)
    }
}
