//! Reading a policy, and refusing one that makes no sense.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::project::{self, ProjectSpec};
use super::{
    CopySettings, Gate, GateList, GateSpec, Grant, Policy, PolicySpec, ProjectFile, RESERVED_FIELDS,
    inside_repository,
};
use crate::model::clause::Layer;
use crate::model::document::{Document, DocumentError};
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::model::refusal::{Kind, Refusal};
use crate::model::script::Script;

/// The gates of one file, as they are written.
pub(super) struct GateFile<'a> {
    pub document: &'a Document,
    /// The project's folder, if the file is a project's.
    pub folder: Option<RepoPath>,
    pub gates: Option<Vec<GateSpec>>,
    pub invariants: Option<Vec<GateSpec>>,
}

/// Where a gate is written.
struct GatePosition<'a> {
    document: &'a Document,
    list: GateList,
    index: usize,
}

impl GatePosition<'_> {
    fn refuse(&self, error: DocumentError) -> Refusal {
        self.document.refuse(error.in_item(self.list.key(), self.index))
    }
}

pub(super) fn read_document(name: &str, bytes: &[u8]) -> Result<Document, Refusal> {
    let mut document = Document::parse(name, bytes, Kind::InvalidConfig)?;
    if let Value::Object(keys) = &mut document.value {
        // `x-` keys are a place for YAML anchors.
        keys.retain(|key, _| !key.starts_with("x-"));
    }
    refuse_blank_keys(&document.value).map_err(|error| document.refuse(error))?;
    Ok(document)
}

fn read_policy_document(name: &str, bytes: &[u8]) -> Result<Document, Refusal> {
    let document = read_document(name, bytes)?;
    if document.value.is_null() {
        let error = DocumentError::new("the policy is empty").suggest("write `gates: []` to have no gates");
        return Err(document.refuse(error));
    }
    Ok(document)
}

impl Policy {
    /// Without the gates of its projects.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Refusal> {
        Self::parse_with_projects(name, bytes, |_| Ok(Vec::new()))
    }

    /// `find_projects` is given the patterns of `projects`, if there are any.
    pub fn parse_with_projects(
        name: &str,
        bytes: &[u8],
        find_projects: impl FnOnce(&[RepoPath]) -> Result<Vec<ProjectFile>, DocumentError>,
    ) -> Result<Self, Refusal> {
        let document = read_policy_document(name, bytes)?;
        let refuse = |error| document.refuse(error);
        let mut spec: PolicySpec = document.read()?;
        let grants = std::mem::take(&mut spec.grants);
        let mut files = vec![GateFile {
            document: &document,
            folder: None,
            gates: spec.gates.take(),
            invariants: spec.invariants.take(),
        }];

        let project_files = find_project_files(&spec.projects, find_projects)
            .map_err(|error| refuse(error.under("projects")))?;
        let mut projects = Vec::new();
        for ProjectFile { path, bytes } in project_files {
            projects.push((path.parent(), read_policy_document(&path.to_string(), &bytes)?));
        }
        for (folder, document) in &projects {
            let ProjectSpec { gates, invariants } = document.read()?;
            files.push(GateFile { document, folder: Some(folder.clone()), gates, invariants });
        }

        let mut policy = Self::with_settings(spec).map_err(refuse)?;
        policy.projects = projects.iter().map(|(folder, _)| folder.clone()).collect();
        policy.add_gates(files)?;
        for (index, grants) in grants.0.into_iter().enumerate() {
            for (name, grant) in grants {
                policy.add_grant(name, grant).map_err(|error| refuse(error.in_item("grants", index)))?;
            }
        }
        Ok(policy)
    }

    fn with_settings(spec: PolicySpec) -> Result<Self, DocumentError> {
        let link = spec.link.iter().map(|path| inside_repository(path).map_err(|error| error.under("link")));
        let policy = Self {
            gates: Vec::new(),
            projects: Vec::new(),
            replaces: spec.replaces.0,
            grants: BTreeMap::new(),
            judge: spec.judge,
            cost_bound: spec.bounds.and_then(|bounds| bounds.cost),
            transport: spec.assent.map(|assent| assent.transport),
            agents: spec.agents.unwrap_or_default(),
            branches: spec.branches.0.into_iter().map(|branch| branch.0).collect(),
            trust: spec.trust.unwrap_or_default(),
            copy: CopySettings {
                link: link.collect::<Result<_, _>>()?,
                prepare: spec.prepare.map(|text| text.0),
                install: spec.install.map(|text| text.0),
            },
            fields: spec.fields.unwrap_or_default(),
            defaults: spec.defaults.unwrap_or_default(),
            setups: spec.setups.unwrap_or_default(),
        };
        policy.check_settings()?;
        Ok(policy)
    }

    pub(super) fn add_gates(&mut self, files: Vec<GateFile>) -> Result<(), Refusal> {
        let first_new = self.gates.len();
        let mut positions = Vec::new();
        for GateFile { document, folder, gates, invariants } in files {
            let name_of =
                |spec: &GateSpec| spec.name.as_ref().map(|name| name.0.clone()).or(spec.builtin.clone());
            let own_names: Vec<String> =
                gates.iter().chain(&invariants).flatten().filter_map(name_of).collect();
            for (list, specs) in [(GateList::Gates, gates), (GateList::Invariants, invariants)] {
                for (index, mut spec) in specs.into_iter().flatten().enumerate() {
                    let position = GatePosition { document, list, index };
                    if let Some(folder) = &folder {
                        spec = project::as_at_top(spec, folder, &own_names)
                            .map_err(|error| position.refuse(error))?;
                    }
                    self.add_gate(&spec, list, folder.as_ref()).map_err(|error| position.refuse(error))?;
                    positions.push(position);
                }
            }
        }

        // `after` may name a later gate, so it is checked only once all are known.
        for (gate, position) in self.gates[first_new..].iter().zip(&positions) {
            self.check_after(gate).map_err(|error| position.refuse(error))?;
        }
        if let Some(index) = self.first_gate_that_cannot_start() {
            let error = DocumentError::at("after", "gates wait for each other in a circle")
                .suggest("remove one `after`");
            return Err(positions[index - first_new].refuse(error));
        }
        Ok(())
    }

    fn check_settings(&self) -> Result<(), DocumentError> {
        if let Some(judge) = &self.judge {
            judge.check().map_err(|error| error.under("judge"))?;
        }
        if self.cost_bound.is_some_and(|cost| cost < 0.0) {
            return Err(DocumentError::at("bounds", "`cost` cannot be negative"));
        }
        if let Some(install) = &self.copy.install {
            let script = Script::parse(install).map_err(|problem| DocumentError::at("install", problem))?;
            if script.takes_files() || script.takes_message() {
                return Err(DocumentError::at("install", "`install` is given no files and no message"));
            }
        }
        for branch in &self.branches {
            globset::Glob::new(branch).map_err(|error| DocumentError::at("branches", error.to_string()))?;
        }
        if let Some(field) = self.fields.keys().find(|field| RESERVED_FIELDS.contains(&field.as_str())) {
            let error = DocumentError::at(field, format!("`{field}` is a field of every criterion"));
            return Err(error.under("fields"));
        }
        Ok(())
    }

    fn add_gate(
        &mut self,
        spec: &GateSpec,
        list: GateList,
        project: Option<&RepoPath>,
    ) -> Result<(), DocumentError> {
        if spec.name.is_none() && spec.builtin.is_none() && list == GateList::Gates {
            return Err(DocumentError::new("this gate has no name").suggest("add `name`"));
        }

        let mut gate = Gate::new(spec, list)?;
        if gate.name.starts_with('-') || gate.name.is_empty() || gate.name.contains(char::is_control) {
            return Err(DocumentError::at(
                "name",
                "a name cannot be blank, start with - or hold control characters",
            ));
        }
        if let Some(folder) = project {
            gate.name = project::gate_name(folder, &gate.name);
        }
        if self.gate(&gate.name).is_some() {
            return Err(DocumentError::at("name", format!("two gates are named `{}`", gate.name))
                .suggest("rename one"));
        }
        self.require_decider(gate.layer())?;

        // A change to the settings that a gate depends on is a change to the gate.
        if gate.command().is_some() && self.copy != CopySettings::default() {
            gate.digest = Digest::of(&(gate.digest, &self.copy));
        } else if let (Some(Layer::Judgment), Some(judge)) = (gate.layer(), &self.judge) {
            gate.digest = Digest::of(&(gate.digest, judge.identity()));
        }
        self.gates.push(gate);
        Ok(())
    }

    fn add_grant(&mut self, name: String, grant: Grant) -> Result<(), DocumentError> {
        for requirement in grant.requires.iter() {
            if requirement == "assent" {
                self.require_decider(Some(Layer::Assent))?;
            } else if self.gate(requirement).and_then(Gate::layer).is_none() {
                let known = self.gates.iter().map(|gate| gate.name.as_str()).chain(["assent"]);
                return Err(DocumentError::new(format!(
                    "`{name}` requires `{requirement}`, which is no gate"
                ))
                .choices(requirement, known));
            }
        }
        if grant.requires.is_empty() || self.grants.contains_key(&name) {
            return Err(DocumentError::new(format!(
                "the grant `{name}` requires nothing, or is given twice"
            )));
        }
        self.grants.insert(name, grant);
        Ok(())
    }

    /// `after` must name known gates.
    fn check_after(&self, gate: &Gate) -> Result<(), DocumentError> {
        for name in &gate.after {
            if self.gate(name).is_none() {
                let error = DocumentError::at("after", format!("`after` names `{name}`, which is no gate"));
                return Err(error.choices(name, self.gates.iter().map(|gate| &gate.name)));
            }
        }
        Ok(())
    }

    /// The index of the first gate that is in a circle of `after`, or waits for one.
    fn first_gate_that_cannot_start(&self) -> Option<usize> {
        let mut can_start = BTreeSet::new();
        let mut found_more = true;
        while found_more {
            found_more = false;
            for gate in &self.gates {
                if gate.after.iter().all(|name| can_start.contains(name)) {
                    found_more |= can_start.insert(&gate.name);
                }
            }
        }
        self.gates.iter().position(|gate| !can_start.contains(&gate.name))
    }
}

fn find_project_files(
    patterns: &[String],
    find: impl FnOnce(&[RepoPath]) -> Result<Vec<ProjectFile>, DocumentError>,
) -> Result<Vec<ProjectFile>, DocumentError> {
    if patterns.is_empty() {
        return Ok(Vec::new());
    }
    let patterns: Vec<RepoPath> =
        patterns.iter().map(|pattern| inside_repository(pattern)).collect::<Result<_, _>>()?;
    find(&patterns)
}

/// A key of a gate with nothing after it is most often a value that YAML took for a comment.
fn refuse_blank_keys(policy: &Value) -> Result<(), DocumentError> {
    for list in ["gates", "invariants"] {
        for (index, gate) in policy[list].as_array().into_iter().flatten().enumerate() {
            let Some(keys) = gate.as_object() else { continue };
            if let Some((key, _)) = keys.iter().find(|(_, value)| value.is_null()) {
                let error = DocumentError::at(key, format!("`{key}` has no value"));
                return Err(error.suggest("give it one, in quotes if it starts with #").in_item(list, index));
            }
        }
    }
    Ok(())
}
