//! The private module that all of a crate's kernels share: checked arithmetic and CPU detection.

use super::Contents;
use super::{ALLOW_IN_MODULES, indent};
use crate::manifest::isa;

pub(super) fn module(plan: &Contents) -> String {
    let mut parts: Vec<String> = vec![include_str!("../../templates/support.rs").to_owned()];
    #[cfg(feature = "kernels")]
    if !plan.kernels.is_empty() {
        parts.push(super::checks::SUPPORT.to_owned());
    }
    let used = plan.detected();
    for variant in &used {
        let (name, rank, tests) = (&variant.isa.name, variant.isa.rank, variant.detection.expression());
        parts.push(format!(
            "pub static ISA_{}: Isa = Isa::new({name:?}, {rank}, || {{\n    {tests}\n}});\n",
            name.to_uppercase()
        ));
    }
    for helper in used.iter().flat_map(|variant| variant.detection.helpers()) {
        if !parts.iter().any(|part| part == helper) {
            parts.push(helper.to_owned());
        }
    }
    let mut add_if = |is_needed: bool, template: &str| parts.extend(is_needed.then(|| template.to_owned()));
    #[cfg(feature = "kernels")]
    add_if(
        plan.kernels.iter().any(|kernel| kernel.kernel.signature.made().is_some()),
        include_str!("../../templates/packed.rs"),
    );
    add_if(!plan.std, "fn highest_rank() -> u32 {\n    u32::MAX\n}\n");
    add_if(plan.std, &(include_str!("../../templates/cap.rs").to_owned() + &ranks(plan)));
    format!("\n{ALLOW_IN_MODULES}\nmod kernwright_support {{\n{}}}\n", indent(&parts.join("\n")))
}

/// What each row's name caps the rank at.
fn ranks(plan: &Contents) -> String {
    let names = isa::names(&plan.manifest.isas);
    let mut code = format!(
        "\n/// A name from another architecture caps nothing.\nconst RANKS: [(&str, u32); {}] = [\n",
        names.len()
    );
    for name in names {
        let row = plan.manifest.isas.iter().find(|isa| isa.name == name && isa.applies_to(&plan.target));
        code += &format!("    ({name:?}, {}),\n", row.map_or("u32::MAX".to_owned(), |row| row.rank.to_string()));
    }
    code + "];\n"
}
