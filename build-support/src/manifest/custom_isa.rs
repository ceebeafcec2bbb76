//! `[isa.*]`: a user's own row of the instruction-set table.

use kernwright_probes::Result;

use super::node::Node;
use super::{library, source};
use crate::manifest::isa::{self, Isa};
use crate::manifest::syntax::names;

/// One new row for each row of the ISA that it extends.
pub(super) fn read(name: &str, table: &Node, isas: &[Isa]) -> Result<Vec<Isa>> {
    table.only(&[&["extends", "flags", "msvc_flags", "features", "macros"]])?;
    let known = isa::names(isas);
    let mut taken = [&known, library::KEYS, source::OPTION_KEYS].concat();
    #[cfg(feature = "kernels")]
    taken.extend(super::kernel::KEYS);
    if taken.contains(&name) || name != name.to_lowercase() {
        return Err(table.error("an ISA needs a lower-case name that no other ISA or key has"));
    }
    let extends = table.require("extends", "\"avx2\"")?;
    let base_name = extends.text()?;
    if !known[1..].contains(&base_name) {
        return Err(extends.error(format!("cannot extend {base_name:?}")).help(names::suggest(base_name, &known[1..])));
    }
    let listed = table.require("features", "[\"gfni\"]")?;
    let features = table.texts_of("features")?;
    if features.is_empty() || !features.iter().all(|name| names::is_identifier(&name.replace(['.', '-'], "_"))) {
        return Err(listed.error("expected the names of Rust target features, such as \"gfni\""));
    }
    let macros = table.texts_of("macros")?;
    if let Some(wrong) = macros.iter().find(|name| !names::is_identifier(name)) {
        return Err(table.error(format!("{wrong:?} is not the name of a macro")));
    }
    let (flags, msvc_flags) = (table.texts_of("flags")?, table.texts_of("msvc_flags")?);
    let rows = isas.iter().filter(|base| base.name == base_name).map(|base| {
        let mut row = Isa {
            name: name.to_owned(),
            rank: base.rank + 1,
            spellings: vec![flags.clone()],
            msvc_flags: base.msvc_flags.as_ref().map(|inherited| [inherited.as_slice(), &msvc_flags].concat()),
            macros: macros.clone(),
            features: features.clone(),
            // The base's bit says nothing of the added features.
            hwcap_bit: None,
            ..base.clone()
        };
        row.inherit(base);
        row
    });
    Ok(rows.collect())
}
