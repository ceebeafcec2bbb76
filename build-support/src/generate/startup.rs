//! The Rust that runs a variant's constructors, once it is known that the CPU can.

use kernwright_probes::ObjectFormat;

use super::{ALLOW_IN_MODULES, Contents, DeferredTable, Startup, indent};

/// The module `kernwright_startup`, with a function `start_N` for each startup.
pub(super) fn module(contents: &Contents) -> String {
    let linked = &contents.linked;
    if linked.startups.is_empty() {
        return String::new();
    }
    let format = contents.target.format();
    let mut body = include_str!("../../templates/startup.rs").to_owned();
    for (position, startup) in linked.startups.iter().enumerate() {
        body += &functions(position, startup, format);
    }
    let mut calls = String::new();
    for row in &linked.rows {
        let isa = row.isa.name.to_uppercase();
        calls += &format!(
            "if super::kernwright_support::ISA_{isa}.is_present() {{\n    \
             // SAFETY: the CPU has the row's instructions.\n    unsafe {{ start_{}() }}\n}}\n",
            row.startup
        );
    }
    if !calls.is_empty() {
        body += &before_main(&calls, format);
    }
    format!("\n{ALLOW_IN_MODULES}\nmod kernwright_startup {{\n{}}}\n", indent(&body))
}

/// Items that have the system run `statements` with the program's other constructors.
pub(super) fn before_main(statements: &str, format: ObjectFormat) -> String {
    let section = match format {
        ObjectFormat::Coff => ".CRT$XCU",
        ObjectFormat::MachO => "__DATA,__mod_init_func,mod_init_funcs",
        ObjectFormat::Elf | ObjectFormat::Wasm => ".init_array",
    };
    format!(
        "\nextern \"C\" fn kw_before_main() {{\n{}}}\n\n\
         #[used]\n#[unsafe(link_section = {section:?})]\nstatic KW_BEFORE_MAIN: extern \"C\" fn() = kw_before_main;\n",
        indent(statements)
    )
}

fn functions(position: usize, startup: &Startup, format: ObjectFormat) -> String {
    let (mut code, mut starting, mut stopping) = (String::new(), String::new(), String::new());
    for table in &startup.tables {
        code += &bounds(table, format);
        let call = format!("run_table(table_{}(), {});\n", table.id, table.is_reversed);
        *(if table.is_destructors { &mut stopping } else { &mut starting }) += &call;
    }
    if !stopping.is_empty() {
        code += &format!(
            "\nextern \"C\" fn stop_{position}() {{\n    // SAFETY: it is called only after the variant has started.\n    \
             unsafe {{\n{}    }}\n}}\n",
            indent(&indent(&stopping))
        );
        // First, so that it runs after the destructors that the constructors register.
        starting.insert_str(0, &format!("atexit(stop_{position});\n"));
    }
    code + &format!(
        "\n/// Runs a variant's constructors, unless that was done. The CPU must have its instructions.\n#[inline]\n\
         pub unsafe fn start_{position}() {{\n    static ONCE: Once = Once::new();\n    \
         // SAFETY: the tables hold the variant's functions, which the caller says that the CPU can run.\n    \
         ONCE.call(|| unsafe {{\n{}    }});\n}}\n",
        indent(&indent(&starting))
    )
}

/// The function `table_ID`, which gives the addresses of the table's start and end.
fn bounds(table: &DeferredTable, format: ObjectFormat) -> String {
    let section = table.section(format);
    let empty = |name: &str, section: &str, mutability: &str| {
        format!("#[used]\n#[unsafe(link_section = {section:?})]\nstatic {mutability}{name}: Slot = None;\n")
    };
    let from_linker = |start: String, end: String| {
        format!(
            "unsafe extern \"C\" {{\n    #[link_name = {start:?}]\n    static START: Slot;\n    \
             #[link_name = {end:?}]\n    static END: Slot;\n}}\n"
        )
    };
    let items = match format {
        ObjectFormat::Coff => {
            empty("START", &section.replace("_m", "_a"), "") + &empty("END", &section.replace("_m", "_z"), "")
        }
        ObjectFormat::MachO => {
            from_linker(format!("\x01section$start$__DATA${section}"), format!("\x01section$end$__DATA${section}"))
        }
        // The linker defines the two only if the section exists, and may have taken none of the objects that add to it.
        ObjectFormat::Elf | ObjectFormat::Wasm => {
            from_linker(format!("__start_{section}"), format!("__stop_{section}"))
                + &empty("EMPTY", &section, "mut ")
                + "::core::hint::black_box(&raw const EMPTY);\n"
        }
    };
    format!(
        "\nfn table_{}() -> [*const Slot; 2] {{\n{}    [&raw const START, &raw const END]\n}}\n",
        table.id,
        indent(&items)
    )
}
