//! Whole manifests, from their text to the generated code.

#[allow(dead_code, clippy::all)]
#[path = "../../build-support/src/manifest/syntax/mod.rs"]
pub mod syntax;

use std::collections::BTreeSet;
use std::fs;

use kernwright::{Machine, Manifest, Plan};

use crate::{saved_on_windows, scratch};

/// Under `DOCS_RS` a build needs neither a compiler nor a source.
fn machine() -> Machine {
    Machine::real().var("DOCS_RS", "1").var("OUT_DIR", scratch().join("out"))
}

fn plan(text: &str) -> kernwright::Result<Plan> {
    let path = scratch().join("kernels.toml");
    fs::write(&path, text).expect("a writable scratch folder");
    Manifest::read(path)?.plan(&machine())
}

/// The generated code.
fn execute(plan: &Plan) -> kernwright::Result<syn::File> {
    for directive in plan.execute(&machine())? {
        let printed = directive.to_string();
        assert!(printed.lines().all(|line| line.starts_with("cargo:")), "text escapes from {printed:?}");
    }
    let code = fs::read_to_string(scratch().join("out/kernels.rs")).expect("a build generates code");
    Ok(syn::parse_file(&code).unwrap_or_else(|error| panic!("the generated code is no Rust: {error}")))
}

/// A manifest that is accepted generates Rust, and gives the same plan however it was saved.
pub fn whole(text: &str) {
    // Paths and patterns stay inside the scratch folder.
    if text.contains(['/', '\\']) || text.contains(".*") {
        return;
    }
    let planned = plan(text);
    if !text.contains(['\r', '\u{feff}']) {
        let again = plan(&saved_on_windows(text));
        assert_eq!(planned.as_ref().map(Plan::to_string).ok(), again.as_ref().map(Plan::to_string).ok());
    }
    if let Err(error) = planned.and_then(|plan| execute(&plan)) {
        assert!(!error.headline().is_empty());
    }
}

/// The lines are a family's name, the values of `W` and those of `H`. It has one kernel for each pair, or is refused.
pub fn family(text: &str) {
    let [name, widths, heights] = text.lines().collect::<Vec<&str>>()[..] else { return };
    let (widths, heights): (Vec<&str>, Vec<&str>) = (widths.split(' ').collect(), heights.split(' ').collect());
    if text.contains(['\'', '/', '\\']) || widths.len() * heights.len() > 12 {
        return;
    }
    let manifest = format!(
        "[kernel.'{name}']\nfor = {{ W = ['{}'], H = ['{}'] }}\nsignature = 'fn(x: &[u8; 4])'\nportable = 'a.c'\n",
        widths.join("', '"),
        heights.join("', '")
    );
    let Ok(code) = plan(&manifest).and_then(|plan| execute(&plan)) else { return };
    let mut wanted: BTreeSet<String> = BTreeSet::new();
    for width in &widths {
        for height in &heights {
            let is_new = wanted.insert(name.replace("{W}", width).replace("{H}", height));
            assert!(is_new, "two members have one name");
        }
    }
    let mut public: BTreeSet<String> = BTreeSet::new();
    for item in code.items {
        if let syn::Item::Fn(function) = item
            && matches!(function.vis, syn::Visibility::Public(_))
        {
            public.insert(function.sig.ident.to_string());
        }
    }
    assert_eq!(public, wanted);
}
