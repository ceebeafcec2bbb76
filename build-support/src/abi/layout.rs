//! Where a type's fields lie on a target, and the check that native code agrees.

use kernwright_probes::Target;

use super::Language;
use crate::manifest::syntax::number::Class;
use crate::manifest::syntax::types::Type;

/// The layout of `#[repr(C)]`, in bytes.
pub(crate) struct Layout {
    pub size: usize,
    pub alignment: usize,
    /// Of each field.
    pub offsets: Vec<usize>,
    pub has_padding: bool,
}

/// Numbers of one type that lie side by side within a larger one.
pub(crate) struct Run {
    /// The fields that lead to them, each after a dot. Empty for a type that is one number.
    pub path: String,
    pub element: Type,
    pub offset: usize,
    pub count: usize,
}

pub(super) fn pointer_bytes(target: &Target) -> usize {
    target.pointer_width as usize / 8
}

impl Layout {
    pub fn of(laid_out: &Type, target: &Target) -> Self {
        if let Some(number) = laid_out.number() {
            let size = number.bytes.unwrap_or(pointer_bytes(target));
            let is_i386_sysv = target.arch == "x86" && !matches!(target.os.as_str(), "windows" | "uefi");
            let alignment = if is_i386_sysv { size.min(4) } else { size };
            return Self { size, alignment, offsets: Vec::new(), has_padding: false };
        }
        let mut layout = Self { size: 0, alignment: 1, offsets: Vec::new(), has_padding: false };
        for field in laid_out.fields() {
            let element = Self::of(&field.element, target);
            layout.pad_to(element.alignment);
            layout.offsets.push(layout.size);
            layout.size += element.size * field.count();
            layout.alignment = layout.alignment.max(element.alignment);
            layout.has_padding |= element.has_padding;
        }
        layout.pad_to(layout.alignment);
        layout
    }

    fn pad_to(&mut self, alignment: usize) {
        self.has_padding |= self.size % alignment != 0;
        self.size = self.size.next_multiple_of(alignment);
    }
}

/// Every number in `whole`, in order.
pub(crate) fn runs(whole: &Type, target: &Target) -> Vec<Run> {
    if !whole.is_struct() {
        return vec![Run { path: String::new(), element: whole.clone(), offset: 0, count: 1 }];
    }
    let mut all: Vec<Run> = Vec::new();
    for (field, offset) in whole.fields().iter().zip(Layout::of(whole, target).offsets) {
        let path = format!(".{}", field.name);
        if !field.element.is_struct() {
            all.push(Run { path, element: field.element.clone(), offset, count: field.count() });
            continue;
        }
        let size = Layout::of(&field.element, target).size;
        for index in 0..field.count() {
            for run in runs(&field.element, target) {
                let (path, offset) = (format!("{path}{}", run.path), offset + index * size + run.offset);
                all.push(Run { path, offset, ..run });
            }
        }
    }
    all
}

/// Code that compiles only if the source's type of this name is laid out as Rust's is.
pub(super) fn checks(checked: &Type, language: Language, target: &Target) -> String {
    if checked.c.is_none() && !checked.is_struct() {
        return String::new();
    }
    let (name, layout) = (&checked.name, Layout::of(checked, target));
    let native = language.type_name(checked, pointer_bytes(target));
    // An array of negative size is an error in every standard of every language here, and its name is the message.
    let require = |what: &str, holds: &str| {
        let label = format!("{what}_differs_from_the_manifest");
        format!("#line 1 \"<{label}>\"\ntypedef char {label}[{holds} ? 1 : -1];\n")
    };
    let mut text = require(&format!("size_of_{name}"), &format!("sizeof({native}) == {}", layout.size));
    let mut placed = require(&format!("alignment_of_{name}"), &format!("kw_alignof({native}) <= {}", layout.alignment));
    for (field, offset) in checked.fields().iter().zip(layout.offsets) {
        let (member, label) = (&field.name, format!("{name}_{}", field.name));
        placed += &require(&format!("offset_of_{label}"), &format!("kw_offsetof({native}, {member}) == {offset}"));

        let bytes = Layout::of(&field.element, target).size * field.count();
        text += &require(&format!("size_of_{label}"), &format!("sizeof((({native} *)0)->{member}) == {bytes}"));
        // These have several names, and their size is all that Rust relies on.
        if field.element.is(Class::Half) || field.element.is_enum() {
            continue;
        }
        // Only pointers to the same type can be subtracted.
        let first = format!("(({native} *)0)->{member}{}", "[0]".repeat(field.counts.len()));
        let wanted = language.type_name(&field.element, pointer_bytes(target));
        text += &require(&format!("type_of_{label}"), &format!("sizeof(&{first} - ({wanted} *)0)"));
    }
    // Only clang's OpenCL can say where a field lies.
    format!("#ifdef kw_offsetof\n{placed}#endif\n{text}")
}
