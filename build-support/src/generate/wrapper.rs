//! A kernel's safe function, and the module that holds its variants and dispatch.

use super::{ALLOW_IN_MODULES, checks, doc_comment, indent, raw, types};
use super::{Contents, KernelPlan, LinkedEntry, VariantPlan};
use crate::manifest::syntax::signature::{Kind, PackedUse, Signature};

const RELAXED: &str = "::core::sync::atomic::Ordering::Relaxed";

/// The pieces of one kernel's code.
struct Writer<'a> {
    plan: &'a KernelPlan,
    contents: &'a Contents,
    name: &'a str,
    signature: &'a Signature,
    /// `unsafe ` or nothing.
    qualifier: &'static str,
    /// The names of the Rust arguments, as in a call.
    passed: String,
    /// That of `Entry`. A panic in a variant that is Rust unwinds through it.
    abi: &'static str,
}

/// `more` is added to the kernel's module.
pub(super) fn kernel(plan: &KernelPlan, contents: &Contents, more: &str) -> String {
    let (name, signature) = (&plan.kernel.name, &plan.kernel.signature);
    let passed: Vec<&str> = signature.passed().iter().map(|argument| argument.name.as_str()).collect();
    let writer = Writer {
        plan,
        contents,
        name,
        signature,
        qualifier: if signature.is_unsafe { "unsafe " } else { "" },
        passed: passed.join(", "),
        abi: if plan.variants.iter().any(|variant| variant.entry.rust.is_some()) { "C-unwind" } else { "C" },
    };
    let body = [writer.variant_type(), writer.table(), writer.dispatch(), writer.checked_call()].join("\n");
    format!(
        "\n{}\n/// The variants of `{name}()`.\n{ALLOW_IN_MODULES}\npub mod {name} {{\n{}}}\n",
        writer.function(),
        indent(&(body + more))
    )
}

impl Writer<'_> {
    /// The Rust parameters and return type, after `first`. `scope` leads to the crate's types.
    fn header(&self, first: &[&str], scope: &str) -> String {
        let mut parameters: Vec<String> = first.iter().map(|parameter| (*parameter).to_owned()).collect();
        for argument in self.signature.passed() {
            let reference = if let Kind::Packed(_) = argument.kind { "&" } else { "" };
            parameters.push(format!("{}: {reference}{}", argument.name, raw::rust_type(&argument.kind, scope)));
        }
        match &self.signature.returns {
            Some(kind) => format!("({}) -> {}", parameters.join(", "), raw::rust_type(kind, scope)),
            None => format!("({})", parameters.join(", ")),
        }
    }

    /// The documentation of what can go wrong.
    fn contract(&self) -> String {
        let demands: Vec<String> = checks::all(&self.plan.kernel).into_iter().map(|check| check.demand).collect();
        let mut text = String::new();
        if !demands.is_empty() {
            text += &format!("\n\n# Panics\n\nUnless all of these hold:\n\n- {}", demands.join("\n- "));
        }
        if self.signature.is_unsafe {
            text += "\n\n# Safety\n\nThe kernel may rely on more than the wrapper checks; the caller must meet its contract.";
        }
        text
    }

    /// `call`, which has this kernel's contract, from a function that has it too.
    fn forward(&self, call: String) -> String {
        if self.signature.is_unsafe {
            format!("// SAFETY: the caller meets the kernel's contract.\n    unsafe {{ {call} }}")
        } else {
            call
        }
    }

    fn function(&self) -> String {
        let (name, qualifier, header) = (self.name, self.qualifier, self.header(&[], ""));
        let summary =
            self.plan.kernel.doc.clone().unwrap_or_else(|| format!("Runs the best variant of `{name}` for this CPU."));
        let doc = doc_comment(&(summary.trim().to_owned() + &self.contract()));
        let call = self.forward(format!("{name}::kw_dispatch({})", self.passed));
        format!(
            "{doc}#[inline]\n#[track_caller]\n\
             #[allow(dead_code, non_snake_case, unsafe_code, unreachable_pub, clippy::too_many_arguments, clippy::pedantic)]\n\
             pub {qualifier}fn {name}{header} {{\n    {call}\n}}\n"
        )
    }

    fn variant_type(&self) -> String {
        let (name, qualifier, passed) = (self.name, self.qualifier, &self.passed);
        let mut summary = format!("Runs this variant of `{name}`.");
        if self.plan.variants.iter().any(|variant| !variant.entry.requires.is_empty()) {
            summary += " A call that the variant's own conditions rule out goes to the next.";
        }
        let doc = indent(&doc_comment(&(summary + &self.contract())));
        let header = self.header(&["self"], "super::");
        let index = if self.is_packed() { "self.index, " } else { "" };
        format!(
            "use super::kernwright_support::{{self as support, Check, Size}};

/// One implementation, which this CPU can run.
#[derive(Clone, Copy, Debug)]
pub struct Variant {{
    index: usize,
    isa: &'static support::Isa,
    entry: Entry,
}}

impl Variant {{
    /// The name of its instruction set.
    pub fn name(self) -> &'static str {{
        self.isa.name
    }}

{doc}    #[inline]
    #[track_caller]
    pub {qualifier}fn call{header} {{
        // SAFETY: a `Variant` is handed out only if this CPU can run it.
        unsafe {{ kw_run({index}self.entry, {passed}) }}
    }}
}}

/// The variants that this CPU can run, best first.
pub fn variants() -> impl Iterator<Item = Variant> {{
    KW_ALL.iter().copied().filter(|variant| variant.isa.is_present())
}}

/// The variant of this name, such as `\"avx2\"`, if it was built and this CPU can run it.
pub fn variant(name: &str) -> Option<Variant> {{
    variants().find(|variant| variant.name() == name)
}}

/// The best variant that this CPU can run, within `KERNWRIGHT_MAX_ISA`. It never changes.
pub(super) fn kw_best() -> Variant {{
    variants().find(|variant| variant.isa.is_within_cap()).unwrap_or(KW_ALL[KW_ALL.len() - 1])
}}

{}",
            self.selection()
        )
    }

    /// `selected`, and `select` where the choice is this kernel's own.
    fn selection(&self) -> String {
        let selected = |body: &str| {
            format!("/// The variant that calls go to.\npub fn selected() -> Variant {{\n    {body}\n}}\n")
        };
        let shares_state = self.contents.linked.groups.iter().flatten().any(|member| member == self.name);
        if shares_state || !self.signature.packed_arguments().is_empty() {
            return selected("kw_best()");
        }
        let mut store = format!("KW_BY_HAND.store(variant.index, {RELAXED});");
        if !self.is_packed() {
            store += &format!("\n    KW_CHOSEN.store(variant.entry as *mut (), {RELAXED});");
        }
        format!(
            "static KW_BY_HAND: ::core::sync::atomic::AtomicUsize = ::core::sync::atomic::AtomicUsize::new(usize::MAX);

{}
/// Sends the later calls of `{}()`, on every thread, to `variant`.
pub fn select(variant: Variant) {{
    {store}
}}
",
            selected(&format!("KW_ALL.get(KW_BY_HAND.load({RELAXED})).copied().unwrap_or_else(kw_best)")),
            self.name
        )
    }

    fn is_packed(&self) -> bool {
        !self.signature.packed_uses().is_empty()
    }

    fn table(&self) -> String {
        let mut code =
            format!("pub(super) type Entry = unsafe extern {:?} fn{};\n", self.abi, raw::header(self.signature));
        let mut rows = String::new();
        for (index, variant) in self.plan.variants.iter().enumerate() {
            let isa = &variant.isa.name;
            code += &format!("\n{}", self.entry(variant));
            let mut entry = format!("kw_isa_{isa}");
            if !variant.entry.requires.is_empty() {
                code += &format!("\n{}", self.guard(index, variant));
                entry = format!("kw_guarded_{isa}");
            }
            let isa = isa.to_uppercase();
            rows += &format!("    Variant {{ index: {index}, isa: &support::ISA_{isa}, entry: {entry} }},\n");
        }
        code + &format!(
            "
static KW_ALL: [Variant; {}] = [\n{rows}];

/// The name of the variant at `index`, and whether this CPU can run it.
pub(super) fn kw_variant(index: usize) -> (&'static str, bool) {{
    (KW_ALL[index].isa.name, KW_ALL[index].isa.is_present())
}}
",
            self.plan.variants.len()
        )
    }

    /// A function of the type `Entry`, whose body is one `unsafe` block.
    fn raw_function(&self, name: &str, reason: &str, body: &str) -> String {
        let (abi, header) = (self.abi, raw::header(self.signature));
        let block = format!("// SAFETY: {reason}.\nunsafe {{\n{}}}\n", indent(body));
        format!("pub(super) unsafe extern {abi:?} fn {name}{header} {{\n{}}}\n", indent(&block))
    }

    /// `kw_isa_NAME`, which is the variant as an `Entry`.
    fn entry(&self, variant: &VariantPlan) -> String {
        let (isa, header) = (&variant.isa.name, raw::header(self.signature));
        let own = format!("kw_isa_{isa}");
        if let Some(path) = &variant.entry.rust {
            let reason = "the arguments were checked against the signature, and were made from such values";
            return self.raw_function(&own, reason, &raw::call_rust(path, self.signature));
        }
        let LinkedEntry { symbol, startup } = self.contents.linked.entry(self.name, isa);
        let declare = |abi: &str, name: &str| {
            format!("unsafe extern {abi:?} {{\n    #[link_name = {symbol:?}]\n    pub(super) fn {name}{header};\n}}\n")
        };
        if variant.foreign_abi.is_none() && startup.is_none() {
            return declare(self.abi, &own);
        }
        let start = startup.map_or(String::new(), |startup| format!("super::kernwright_startup::start_{startup}();\n"));
        let call = format!("{start}kw_native_{isa}({})\n", raw::names(self.signature));
        declare(variant.foreign_abi.unwrap_or("C"), &format!("kw_native_{isa}"))
            + &self.raw_function(&own, "the CPU can run the variant, which gets the same arguments", &call)
    }

    /// `kw_guarded_NAME`, which takes every call, and passes on those that the variant cannot take.
    fn guard(&self, index: usize, variant: &VariantPlan) -> String {
        let (isa, names) = (&variant.isa.name, raw::names(self.signature));
        let holds = checks::all_hold(&variant.entry.requires, &|name| raw::spell(self.signature, name));
        let body = format!(
            "if {holds} {{
    return kw_isa_{isa}({names});
}}
let kw_next = KW_ALL[{index} + 1..].iter().find(|variant| variant.isa.is_present());
(kw_next.unwrap_or(&KW_ALL[KW_ALL.len() - 1]).entry)({names})
"
        );
        self.raw_function(
            &format!("kw_guarded_{isa}"),
            "the arguments go as they came, to a variant that this CPU can run",
            &body,
        )
    }

    fn dispatch(&self) -> String {
        let (qualifier, passed, header) = (self.qualifier, &self.passed, self.header(&[], "super::"));
        let function = |body: &str| {
            format!("#[inline]\n#[track_caller]\npub(super) {qualifier}fn kw_dispatch{header} {{\n    {body}\n}}\n")
        };
        if let Some((packed, _)) = self.signature.packed_arguments().first() {
            let call = self.forward(format!("KW_ALL[{packed}.0.variant()].call({passed})"));
            return function(&format!("// This CPU has already run the variant that packed it.\n    {call}"));
        }
        if self.is_packed() {
            return function(&self.forward(format!("self::selected().call({passed})")));
        }
        let first_call = format!(
            "let kw_entry = self::selected().entry;
KW_CHOSEN.store(kw_entry as *mut (), {RELAXED});
kw_entry({})
",
            raw::names(self.signature)
        );
        let dispatch = function(&format!(
            "let kw_chosen = KW_CHOSEN.load({RELAXED});
    // SAFETY: it only ever holds an `Entry` that this CPU can run.
    unsafe {{ kw_run(::core::mem::transmute::<*mut (), Entry>(kw_chosen), {passed}) }}"
        ));
        format!(
            "static KW_CHOSEN: ::core::sync::atomic::AtomicPtr<()> = ::core::sync::atomic::AtomicPtr::new(kw_first_call as *mut ());

/// Puts the selected variant in its own place, so that later calls go straight there.
{}
{dispatch}",
            self.raw_function("kw_first_call", "the arguments are passed on as they came", &first_call)
        )
    }

    fn checked_call(&self) -> String {
        let (name, kernel) = (self.name, &self.plan.kernel);
        let mut body = String::new();
        for (slice, _) in self.signature.slices().iter().filter(|(_, slice)| slice.is_optional && slice.mutable) {
            body += &format!("let mut {slice} = {slice};\n");
        }
        body += &checks::supplied(kernel);
        body += &checks::addresses(kernel);
        for (packed, _) in self.signature.packed_arguments() {
            body += &format!(
                "Check::that(\"{packed} was packed by this variant\", {packed}.0.variant() == kw_index).or_panic({name:?});\n"
            );
        }
        for check in checks::all(kernel) {
            body += &format!("{}.or_panic({name:?});\n", check.code);
        }
        let mut call = self.signature.made().map_or(String::new(), |made| self.packed_storage(made));
        call += &raw::call(name, self.signature, &self.contents.target);
        body += "// SAFETY: the arguments match the signature, within which the kernel promises to stay.\n";
        body += &format!("unsafe {{\n{}}}\n", indent(&call));

        let first: &[&str] =
            if self.is_packed() { &["kw_index: usize", "kw_entry: Entry"] } else { &["kw_entry: Entry"] };
        format!(
            "/// Checks the arguments and calls `kw_entry`, which this CPU must be able to run.\n\
             #[inline(always)]\n#[track_caller]\nunsafe fn kw_run{} {{\n{}}}\n",
            self.header(first, "super::"),
            indent(&body)
        )
    }

    /// The statements that make `kw_packed`, the storage of the value that this kernel returns.
    fn packed_storage(&self, made: &PackedUse) -> String {
        let layout = self.contents.manifest.layout(&made.layout).expect("a layout that the signature found");
        let spell = |dim: &str| made.argument_for(&layout.dims, dim).to_owned();
        let mut lengths = String::new();
        for variant in &self.plan.variants {
            lengths += &format!("    {},\n", checks::size(layout.length(&variant.isa.name), &spell));
        }
        format!(
            "let kw_lengths = [\n{lengths}];\n\
             let kw_bytes = kw_lengths[kw_index] * Size::of(::core::mem::size_of::<{}>());\n\
             let mut kw_packed = support::Packed::zeroed({:?}, kw_index, [{}], kw_bytes);\n",
            types::path(&layout.element, "super::"),
            self.name,
            made.dims.join(", ")
        )
    }
}
