//! The module of a library with `variants`: which one is chosen, and the functions that stand for its exports.

use super::{ALLOW_IN_MODULES, Contents, LibraryPlan, indent, startup, trampolines};

pub(super) fn module(library: &LibraryPlan, contents: &Contents) -> String {
    let (name, count) = (&library.name, library.variants.len());
    let mut rows = String::new();
    for variant in &library.variants {
        rows += &format!("    Variant {{ isa: &support::ISA_{} }},\n", variant.isa.name.to_uppercase());
    }
    let mut body = format!(
        "use super::kernwright_support as support;

/// One build of the library.
#[derive(Clone, Copy, Debug)]
pub struct Variant {{
    isa: &'static support::Isa,
}}

impl Variant {{
    /// The name of its instruction set.
    pub fn name(self) -> &'static str {{
        self.isa.name
    }}
}}

static KW_ALL: [Variant; {count}] = [\n{rows}];

/// The variants that this CPU can run, best first.
pub fn variants() -> impl Iterator<Item = Variant> {{
    KW_ALL.iter().copied().filter(|variant| variant.isa.is_present())
}}

/// The variant that every call of the library goes to.
pub fn selected() -> Variant {{
    KW_ALL[kw_position()]
}}

fn kw_position() -> usize {{
    KW_ALL.iter().position(|variant| variant.isa.is_present() && variant.isa.is_within_cap()).unwrap_or({})
}}
",
        count - 1
    );
    if count > 1 && !library.symbols.is_empty() {
        body += &choice(library, contents);
        body += &trampolines::all(library, &contents.target);
    }
    format!("\n/// The variants of the library `{name}`.\n{ALLOW_IN_MODULES}\npub mod {name} {{\n{}}}\n", indent(&body))
}

/// `kw_choose`, which the trampolines call until it has answered once.
fn choice(library: &LibraryPlan, contents: &Contents) -> String {
    let mut arms = String::new();
    for (position, variant) in library.variants.iter().enumerate() {
        if let Some(startup) = variant.startup {
            arms += &format!("            {position} => unsafe {{ super::kernwright_startup::start_{startup}() }},\n");
        }
    }
    let heading = "\n/// The position of the selected variant, counted from 1.\nextern \"C\" fn kw_choose() -> u32 {\n";
    if arms.is_empty() {
        return format!("{heading}    kw_position() as u32 + 1\n}}\n");
    }
    let choose = format!(
        "{heading}    static HAS_STARTED: ::core::sync::atomic::AtomicBool = ::core::sync::atomic::AtomicBool::new(false);
    let position = kw_position();
    // A constructor may itself lead to a call. No other thread does, since this first runs before `main`.
    if !HAS_STARTED.swap(true, ::core::sync::atomic::Ordering::Relaxed) {{
        // SAFETY: the CPU has the instructions of the selected variant.
        match position {{
{arms}            _ => {{}}
        }}
    }}
    position as u32 + 1
}}
"
    );
    choose + &startup::before_main("kw_choose();\n", contents.target.format())
}
