//! A kernel's safe function, and the module that holds its variants and dispatch.

use super::Linked;
use super::{ALLOW_IN_MODULES, checks, doc_comment, element_path, indent};
use super::{KernelPlan, VariantPlan};
use crate::manifest::Manifest;
use crate::manifest::syntax::signature::{Kind, Returns, Signature};

/// The pieces of one kernel's code.
struct Writer<'a> {
    plan: &'a KernelPlan,
    name: &'a str,
    signature: &'a Signature,
    manifest: &'a Manifest,
    /// `unsafe ` or nothing.
    qualifier: &'static str,
    /// The names of the Rust arguments, as in a call.
    passed: String,
    /// The names and types of the C arguments.
    raw: Vec<(&'a str, String)>,
}

/// `more` is added to the kernel's module.
pub(super) fn kernel(plan: &KernelPlan, manifest: &Manifest, linked: &Linked, more: &str) -> String {
    let signature = &plan.kernel.signature;
    let packed_element =
        |layout: &str| element_path(manifest.layout(layout).map_or("", |layout| &layout.element), manifest);
    let mut raw: Vec<(&str, String)> = Vec::new();
    for argument in &signature.arguments {
        let kind = match &argument.kind {
            Kind::Scalar(number) => number.rust.to_owned(),
            Kind::Slice { mutable: true, element, .. } => format!("*mut {}", element_path(element, manifest)),
            Kind::Slice { element, .. } => format!("*const {}", element_path(element, manifest)),
            Kind::Packed(packed) => format!("*const {}", packed_element(&packed.layout)),
        };
        raw.push((&argument.name, kind));
    }
    raw.extend(signature.made().map(|made| ("kw_packed", format!("*mut {}", packed_element(&made.layout)))));
    let passed: Vec<&str> = signature.passed().iter().map(|argument| argument.name.as_str()).collect();
    let qualifier = if signature.is_unsafe { "unsafe " } else { "" };
    let writer =
        Writer { plan, name: &plan.kernel.name, signature, manifest, qualifier, passed: passed.join(", "), raw };

    let body =
        [writer.variant_type(), writer.table(linked), writer.dispatch(), writer.checked_call()].join("\n") + more;
    let name = writer.name;
    format!(
        "\n{}\n/// The variants of `{name}()`.\n{ALLOW_IN_MODULES}\npub mod {name} {{\n{}}}\n",
        writer.function(),
        indent(&body)
    )
}

fn packed_dims(name: &str) -> String {
    format!("{name}.0.dims()")
}

impl Writer<'_> {
    /// The Rust parameters and return type, after `first`. `scope` leads to the crate's types.
    fn header(&self, first: &str, scope: &str) -> String {
        let named =
            |element: &str| format!("{}{element}", if self.manifest.record(element).is_some() { scope } else { "" });
        let mut parameters: Vec<String> = Vec::from_iter((!first.is_empty()).then(|| first.to_owned()));
        for argument in self.signature.passed() {
            let kind = match &argument.kind {
                Kind::Scalar(number) => number.rust.to_owned(),
                Kind::Slice { mutable, element, .. } => {
                    format!("&{}[{}]", if *mutable { "mut " } else { "" }, named(element))
                }
                Kind::Packed(packed) => format!("&{scope}{}", packed.layout),
            };
            parameters.push(format!("{}: {kind}", argument.name));
        }
        let returns = self.signature.made().map_or(self.raw_returns(), |made| format!(" -> {scope}{}", made.layout));
        format!("({}){returns}", parameters.join(", "))
    }

    fn raw_returns(&self) -> String {
        if let Returns::Scalar(number) = self.signature.returns {
            format!(" -> {}", number.rust)
        } else {
            String::new()
        }
    }

    fn raw_header(&self) -> String {
        let parameters: Vec<String> = self.raw.iter().map(|(name, kind)| format!("{name}: {kind}")).collect();
        format!("({}){}", parameters.join(", "), self.raw_returns())
    }

    fn raw_names(&self) -> String {
        self.raw.iter().map(|(name, _)| *name).collect::<Vec<&str>>().join(", ")
    }

    /// The documentation of what can go wrong.
    fn contract(&self) -> String {
        let demands: Vec<String> =
            checks::all(&self.plan.kernel, &packed_dims).into_iter().map(|check| check.demand).collect();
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
        let (name, qualifier, header) = (self.name, self.qualifier, self.header("", ""));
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
        let doc = indent(&doc_comment(&format!("Runs this variant of `{name}`.{}", self.contract())));
        let header = self.header("self", "super::");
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

/// The variant that calls go to.
pub fn selected() -> Variant {{
    variants().find(|variant| variant.isa.is_within_cap()).unwrap_or(KW_ALL[KW_ALL.len() - 1])
}}
"
        )
    }

    fn is_packed(&self) -> bool {
        !self.signature.packed_uses().is_empty()
    }

    fn table(&self, linked: &Linked) -> String {
        let types: Vec<&str> = self.raw.iter().map(|(_, kind)| kind.as_str()).collect();
        let mut code = format!("type Entry = unsafe extern \"C\" fn({}){};\n\n", types.join(", "), self.raw_returns());
        code.extend(self.plan.variants.iter().map(|variant| self.declaration(variant, linked)));
        code += &format!("\nstatic KW_ALL: [Variant; {}] = [\n", self.plan.variants.len());
        for (index, isa) in self.plan.variants.iter().map(|variant| &variant.isa.name).enumerate() {
            code += &format!(
                "    Variant {{ index: {index}, isa: &support::ISA_{}, entry: kw_isa_{isa} }},\n",
                isa.to_uppercase()
            );
        }
        code + "];

/// The name of the variant at `index`, whether this CPU can run it, and its entry.
pub(super) fn kw_variant(index: usize) -> (&'static str, bool, Entry) {
    (KW_ALL[index].isa.name, KW_ALL[index].isa.is_present(), KW_ALL[index].entry)
}
"
    }

    fn declaration(&self, variant: &VariantPlan, linked: &Linked) -> String {
        let (isa, header) = (&variant.isa.name, self.raw_header());
        let super::LinkedEntry { symbol, startup } = linked.entry(self.name, isa);
        let declare = |abi: &str, name: &str| {
            format!("unsafe extern {abi:?} {{\n    #[link_name = {symbol:?}]\n    fn {name}{header};\n}}\n")
        };
        if variant.foreign_abi.is_none() && startup.is_none() {
            return declare("C", &format!("kw_isa_{isa}"));
        }
        let start = startup.map_or(String::new(), |startup| format!("super::kernwright_startup::start_{startup}(); "));
        format!(
            "unsafe extern \"C\" fn kw_isa_{isa}{header} {{\n{}    // SAFETY: the CPU can run the variant, which gets the same arguments.\n    \
             unsafe {{ {start}kw_foreign({}) }}\n}}\n",
            indent(&declare(variant.foreign_abi.unwrap_or("C"), "kw_foreign")),
            self.raw_names()
        )
    }

    fn dispatch(&self) -> String {
        let (qualifier, passed, header) = (self.qualifier, &self.passed, self.header("", "super::"));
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
        let (raw_header, raw_names) = (self.raw_header(), self.raw_names());
        let dispatch = function(&format!(
            "let kw_chosen = KW_CHOSEN.load(::core::sync::atomic::Ordering::Relaxed);
    // SAFETY: it only ever holds an `Entry` that this CPU can run.
    unsafe {{ kw_run(::core::mem::transmute::<*mut (), Entry>(kw_chosen), {passed}) }}"
        ));
        format!(
            "static KW_CHOSEN: ::core::sync::atomic::AtomicPtr<()> = ::core::sync::atomic::AtomicPtr::new(kw_first_call as *mut ());

/// Puts the selected variant in its own place, so that later calls go straight there.
unsafe extern \"C\" fn kw_first_call{raw_header} {{
    let kw_entry = self::selected().entry;
    KW_CHOSEN.store(kw_entry as *mut (), ::core::sync::atomic::Ordering::Relaxed);
    // SAFETY: the arguments are passed on as they came.
    unsafe {{ kw_entry({raw_names}) }}
}}

{dispatch}"
        )
    }

    fn checked_call(&self) -> String {
        let name = self.name;
        let mut body = checks::supplied(self.signature, &packed_dims);
        for (packed, _) in self.signature.packed_arguments() {
            body += &format!(
                "Check::that(\"{packed} was packed by this variant\", {packed}.0.variant() == kw_index).or_panic({name:?});\n"
            );
        }
        body.extend(
            checks::all(&self.plan.kernel, &packed_dims)
                .iter()
                .map(|check| format!("{}.or_panic({name:?});\n", check.code)),
        );

        let mut arguments: Vec<String> = Vec::new();
        for argument in &self.signature.arguments {
            let access = match argument.kind {
                Kind::Scalar(_) => "",
                Kind::Slice { mutable: true, .. } => ".as_mut_ptr()",
                Kind::Slice { .. } => ".as_ptr()",
                Kind::Packed(_) => ".0.as_ptr()",
            };
            arguments.push(format!("{}{access}", argument.name));
        }
        let promise = "// SAFETY: the arguments match the signature, within which the kernel promises to stay.";
        body += &match self.signature.made() {
            None => format!("{promise}\nunsafe {{ kw_entry({}) }}\n", arguments.join(", ")),
            Some(made) => {
                arguments.push("kw_packed.as_mut_ptr()".to_owned());
                format!(
                    "{}{promise}\nunsafe {{\n    let mut kw_packed = support::Packed::zeroed({name:?}, kw_index, [{}], kw_bytes);\n    \
                     kw_entry({});\n    super::{}(kw_packed)\n}}\n",
                    self.packed_bytes(),
                    made.dims.join(", "),
                    arguments.join(", "),
                    made.layout
                )
            }
        };
        let header = self
            .header(if self.is_packed() { "kw_index: usize, kw_entry: Entry" } else { "kw_entry: Entry" }, "super::");
        format!(
            "/// Checks the arguments and calls `kw_entry`, which this CPU must be able to run.\n\
             #[inline(always)]\n#[track_caller]\nunsafe fn kw_run{header} {{\n{}}}\n",
            indent(&body)
        )
    }

    /// The statements that work out the size of the packed value that this kernel makes.
    fn packed_bytes(&self) -> String {
        let Some((made, layout)) =
            self.signature.made().and_then(|made| Some((made, self.manifest.layout(&made.layout)?)))
        else {
            return String::new();
        };
        let mut code = String::from("let kw_length = [\n");
        for variant in &self.plan.variants {
            let length =
                checks::size(layout.length(&variant.isa.name), &|dim| made.argument_for(&layout.dims, dim).to_owned());
            code += &format!("    {length},\n");
        }
        let element = element_path(&layout.element, self.manifest);
        code + &format!("];\nlet kw_bytes = kw_length[kw_index] * Size::of(::core::mem::size_of::<{element}>());\n")
    }
}
