//! The list of the variants that a build lacks.

use crate::model::Dropped;

pub(super) fn list(dropped: &[Dropped]) -> String {
    let mut code = String::from(
        "\n/// Each variant that this build lacks: its kernel or library, its instruction set, and the reason.\n\
         #[allow(dead_code, unreachable_pub)]\npub const KERNWRIGHT_DROPPED: &[(&str, &str, &str)] = &[\n",
    );
    for Dropped { owner, isa, reason } in dropped {
        code += &format!("    ({owner:?}, {isa:?}, {reason:?}),\n");
    }
    code + "];\n"
}
