//! The parts of a manifest that have conditions, and putting what planning has learnt into those.

use kernwright_probes::{Machine, Result};

use super::Manifest;
use super::library::LibrarySpec;
use super::node::Node;
use super::source::{Gate, OPTION_KEYS, Options, SourceSpec};
use super::syntax::cfg::{Fact, Predicate};

/// Something with compile options, and the condition under which it is built.
pub(crate) struct Part<'a> {
    /// The library whose checks its conditions may name.
    pub library: Option<&'a str>,
    pub gate: Option<&'a mut Gate>,
    pub options: &'a mut Options,
}

impl Part<'_> {
    /// Its own, and those of its `options`.
    pub fn gates(&mut self) -> Vec<&mut Gate> {
        let of_options = self.options.conditional.iter_mut().map(|(gate, _)| gate);
        self.gate.as_deref_mut().into_iter().chain(of_options).collect()
    }
}

fn add_sources<'a>(parts: &mut Vec<Part<'a>>, library: Option<&'a str>, sources: &'a mut [SourceSpec]) {
    for source in sources {
        parts.push(Part { library, gate: Some(&mut source.gate), options: &mut source.options });
    }
}

fn add_library<'a>(parts: &mut Vec<Part<'a>>, spec: &'a mut LibrarySpec) {
    let library = Some(spec.name.as_str());
    parts.push(Part { library, gate: Some(&mut spec.gate), options: &mut spec.options });
    for variant in &mut spec.variants {
        add_sources(parts, library, &mut variant.sources);
    }
    for (_, sources) in &mut spec.offload.sources {
        add_sources(parts, library, sources);
    }
    add_sources(parts, library, spec.offload.idl.as_mut_slice());
    add_sources(parts, library, &mut spec.public_headers);
    // Checks run at the same time, so none can depend on another.
    for check in &mut spec.configuration.checks {
        parts.push(Part { library: None, gate: Some(&mut check.gate), options: &mut check.options });
    }
}

impl Manifest {
    /// Every part but the SDKs, whose conditions are settled as they are searched for.
    pub(crate) fn parts(&mut self) -> Vec<Part<'_>> {
        let mut parts: Vec<Part> = vec![Part { library: None, gate: None, options: &mut self.options }];
        #[cfg(feature = "kernels")]
        for kernel in &mut self.kernels {
            parts.push(Part { library: None, gate: Some(&mut kernel.gate), options: &mut kernel.options });
            for variant in &mut kernel.variants {
                add_sources(&mut parts, None, &mut variant.sources);
            }
            for entry in &mut kernel.entries {
                parts.push(Part { library: None, gate: Some(&mut entry.gate), options: &mut entry.options });
            }
            for device in &mut kernel.devices {
                parts.push(Part { library: None, gate: Some(&mut device.gate), options: &mut device.options });
            }
        }
        for library in &mut self.libraries {
            add_library(&mut parts, library);
        }
        #[cfg(feature = "devices")]
        for module in &mut self.modules {
            parts.push(Part { library: None, gate: Some(&mut module.gate), options: &mut module.options });
            for (_, sources) in &mut module.offload.sources {
                add_sources(&mut parts, None, sources);
            }
        }
        for bindings in &mut self.bindings {
            add_sources(&mut parts, bindings.library.as_deref(), &mut bindings.headers);
        }
        parts
    }
}

impl Gate {
    pub fn read(table: &Node) -> Result<Self> {
        let mut gate = Self { feature: table.text_of("feature")?, ..Self::default() };
        if let Some(node) = table.get("target") {
            gate.target = Some(node.place.locate(Predicate::parse_target(node.text()?))?);
        }
        if let Some(node) = table.get("when") {
            gate.when = Some((node.place.locate(Predicate::parse(node.text()?))?, node.place.clone()));
        }
        Ok(gate)
    }

    /// Whether it lets its part into this build. While a fact is not settled, whether it still may.
    pub fn is_open(&self, machine: &Machine) -> bool {
        self.predicates().all(|predicate| predicate.value(machine) != Some(false))
            && self.feature.as_ref().is_none_or(|feature| machine.has_feature(feature))
    }

    fn predicates(&self) -> impl Iterator<Item = &Predicate> {
        self.target.iter().chain(self.when.iter().map(|(predicate, _)| predicate))
    }

    /// Whether it says anything of the target.
    pub fn names_target(&self) -> bool {
        let mut leaves = self.predicates().flat_map(Predicate::leaves);
        leaves.any(|leaf| matches!(leaf, Predicate::Triple(_) | Predicate::Setting(..)))
    }

    /// The facts that are not settled yet.
    pub fn facts(&self) -> Vec<&Fact> {
        let mut facts: Vec<&Fact> = Vec::new();
        for leaf in self.predicates().flat_map(Predicate::leaves) {
            if let Predicate::Fact(fact) = leaf {
                facts.push(fact);
            }
        }
        facts
    }

    pub fn settle(&mut self, answer: &dyn Fn(&Fact) -> Option<bool>) {
        if let Some((predicate, _)) = &mut self.when {
            predicate.settle(answer);
        }
    }
}

impl Options {
    /// The tables under `options`, each of which has a condition.
    pub(super) fn read_conditional(table: &Node) -> Result<Vec<(Gate, Self)>> {
        let mut conditional: Vec<(Gate, Self)> = Vec::new();
        for item in table.items_of("options") {
            item.only(&[&["when", "target", "feature"], OPTION_KEYS])?;
            if let Some(inner) = item.get("options") {
                return Err(inner.error("options do not nest").help("join the conditions with `all(..)`"));
            }
            if item.get("target").is_none() && item.get("feature").is_none() {
                item.require("when", "'cfg(feature = \"threads\")'")?;
            }
            conditional.push((Gate::read(item)?, Self::read(item)?));
        }
        Ok(conditional)
    }

    /// These options, then each of their conditional ones that is known to apply.
    pub fn settled(&self, machine: &Machine) -> Self {
        let own = Self { conditional: Vec::new(), ..self.clone() };
        let mut applying: Vec<&Self> = vec![&own];
        for (gate, options) in &self.conditional {
            let is_known = gate.predicates().all(|predicate| predicate.value(machine).is_some());
            if is_known && gate.is_open(machine) {
                applying.push(options);
            }
        }
        Self::joined(&applying)
    }

    /// By halves, since each join copies all that came before.
    fn joined(parts: &[&Self]) -> Self {
        if let [only] = parts {
            return Self::clone(only);
        }
        let (outer, inner) = parts.split_at(parts.len() / 2);
        Self::joined(outer).then(&Self::joined(inner))
    }
}
