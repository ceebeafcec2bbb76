//! The DSP's end of a FastRPC call: C that checks what it is sent against the signature, and then calls the kernel.
//!
//! `templates/hexagon/skeleton.h` has the format. Parameter `N` is the variable `kw_N`.

use kernwright_probes::Target;

use super::layout::{Layout, pointer_bytes};
use super::{Definition, Language, Passed};
use crate::manifest::device::HEXAGON;
use crate::manifest::kernel::Kernel;
use crate::manifest::syntax::condition::Condition;
use crate::manifest::syntax::expr::Expr;
use crate::manifest::syntax::number::{Class, Number};
use crate::manifest::syntax::signature::{Kind, Length, PackedUse};
use crate::manifest::syntax::types::Type;
use crate::manifest::types::Packed;

const SKELETON: &str = include_str!("../../templates/hexagon/skeleton.h");
/// The inputs before the first parameter's memory: the kernel's name, and the words.
const LEADING_INPUTS: usize = 2;

/// What follows a source that defines `kernels`. `cpu` is the target that calls them, whose layouts the DSP must share.
pub(crate) fn skeleton(kernels: &[&Kernel], layouts: &[Packed], cpu: &Target) -> String {
    let definitions: Vec<Definition> = kernels.iter().map(|kernel| Definition::new(kernel, &kernel.name)).collect();
    let mut text =
        format!("{}#line 1 \"<the DSP's end of the call>\"\n{SKELETON}", super::c::prototypes(&definitions, cpu));
    let mut dispatch = String::new();
    for kernel in kernels {
        let name = &kernel.name;
        text += &Call { kernel, layouts, cpu }.function();
        dispatch += &format!("    if (kw_is_named(kw_all, \"{name}\")) return kw_run_{name}({ARGUMENTS});\n");
    }
    text + &format!("\nstatic int kw_run({PARAMETERS}) {{\n{dispatch}    return 0;\n}}\n")
}

const PARAMETERS: &str = "unsigned kw_inputs, unsigned kw_outputs, const kw_argument *kw_all";
const ARGUMENTS: &str = "kw_inputs, kw_outputs, kw_all";

/// A type that the DSP would lay out unlike the CPU, where `kernel` has one in memory.
pub(crate) fn unshared_type<'a>(kernel: &'a Kernel, cpu: &Target) -> Option<&'a Type> {
    let is_pointer_sized = |part: &Type| part.number().is_some_and(|number| number.bytes.is_none());
    let in_memory = kernel.signature.kinds().into_iter().filter(|kind| number_of(kind).is_none());
    let mut elements = in_memory.filter_map(Kind::element);
    elements.find(|element| pointer_bytes(cpu) != 4 && element.parts().iter().any(is_pointer_sized))
}

/// The number that travels in a parameter's word, unless it is memory.
fn number_of(kind: &Kind) -> Option<Number> {
    if let Kind::Value(value) = kind { value.number() } else { None }
}

/// A parameter that is memory.
struct Memory<'a> {
    position: usize,
    element: &'a Type,
    /// In elements, as C.
    length: String,
    is_written: bool,
    is_optional: bool,
}

struct Call<'a> {
    kernel: &'a Kernel,
    layouts: &'a [Packed],
    cpu: &'a Target,
}

impl Call<'_> {
    /// `kw_run_NAME`, which returns whether it ran the kernel.
    fn function(&self) -> String {
        let (signature, memory) = (&self.kernel.signature, self.memory());
        let inputs = LEADING_INPUTS + memory.len();
        let outputs = memory.iter().filter(|buffer| buffer.is_written).count();
        let word_bytes = 8 * signature.kinds().len();
        let mut lines = vec![
            require(&format!("kw_inputs == {inputs} && kw_outputs == {outputs} && kw_all[1].kw_bytes == {word_bytes}")),
            "const char *kw_words = (const char *)kw_all[1].kw_start;".to_owned(),
        ];
        for (position, argument) in signature.arguments.iter().enumerate() {
            if let Kind::Value(value) = &argument.kind {
                lines.extend(value.number().map(|number| read_number(position, value, number)));
            }
        }
        let mut checks: Vec<String> = Vec::new();
        let mut next_output = inputs;
        for (index, buffer) in memory.iter().enumerate() {
            let mut slot = LEADING_INPUTS + index;
            if buffer.is_written {
                lines.push(require(&format!("kw_carry_over(&kw_all[{slot}], &kw_all[{next_output}])")));
                slot = next_output;
                next_output += 1;
            }
            lines.push(locate(buffer, slot));
            checks.push(self.check_length(buffer, slot));
        }
        lines.extend(checks);
        for condition in self.kernel.requires.iter().chain(&signature.conditions_for_devices()) {
            lines.push(self.check_condition(condition, &memory));
        }
        lines.push(self.call());
        let (name, body) = (&self.kernel.name, lines.join("\n").replace('\n', "\n    "));
        format!("\nstatic int kw_run_{name}({PARAMETERS}) {{\n    {body}\n    return 1;\n}}\n")
    }

    fn memory(&self) -> Vec<Memory<'_>> {
        let signature = &self.kernel.signature;
        let mut all: Vec<Memory> = Vec::new();
        for (position, kind) in signature.kinds().into_iter().enumerate() {
            let is_result = position == signature.arguments.len();
            let (length, is_written, is_optional) = match kind {
                Kind::Value(value) if value.is_struct() || is_result => ("1".to_owned(), is_result, false),
                Kind::Value(_) => continue,
                Kind::Slice(slice) => (self.length(&slice.length), slice.mutable, slice.is_optional),
                Kind::Packed(packed) => (self.packed_length(packed), is_result, false),
                Kind::Pointer { .. } => unreachable!("a kernel on a device takes no raw pointer"),
            };
            let element = kind.element().expect("only a raw pointer has no element");
            all.push(Memory { position, element, length, is_written, is_optional });
        }
        all
    }

    fn check_length(&self, buffer: &Memory, slot: usize) -> String {
        let (Memory { position, length, .. }, layout) = (buffer, Layout::of(buffer.element, self.cpu));
        require(&format!(
            "!kw_{position} || kw_has_room(&kw_all[{slot}], {length}, {}, {})",
            layout.size, layout.alignment
        ))
    }

    fn check_condition(&self, condition: &Condition, memory: &[Memory]) -> String {
        let check = require(&holds(condition, &|name| self.value(name)));
        let Some(position) = condition.slice().map(|name| self.position(name)) else { return check };
        let Memory { element, length, .. } = memory.iter().find(|it| it.position == position).expect("a slice");
        let number = element.number().expect("a condition is on integers");
        let element = widened(number, &format!("((const {} *)kw_{position})[kw_at]", storage(number)));
        format!(
            "for (int64_t kw_at = 0, kw_end = kw_{position} ? {length} : 0; kw_at < kw_end; kw_at++) {{\n    \
             int64_t kw_element = {element};\n    {check}\n}}"
        )
    }

    fn call(&self) -> String {
        let signature = &self.kernel.signature;
        let type_name = |value: &Type| Language::C.spell(Passed::Value(value), self.cpu).trim_end().to_owned();
        let mut arguments: Vec<String> = Vec::new();
        for (position, argument) in signature.arguments.iter().enumerate() {
            arguments.push(match &argument.kind {
                Kind::Value(value) if value.is_struct() => format!("KW_LOAD({}, kw_{position})", type_name(value)),
                Kind::Value(value) => format!("({})kw_{position}", type_name(value)),
                _ => format!("kw_any_pointer(kw_{position})"),
            });
        }
        let result = format!("kw_{}", arguments.len());
        if signature.made().is_some() {
            arguments.push(format!("kw_any_pointer({result})"));
        }
        let call = format!("{}({})", self.kernel.name, arguments.join(", "));
        let Some(value) = signature.returned_value() else { return format!("{call};") };
        let returned = match value.number() {
            // The CPU's may be wider than the DSP's.
            Some(Number { bytes: None, class: Class::Signed, .. }) => "int64_t".to_owned(),
            Some(Number { bytes: None, .. }) => "uint64_t".to_owned(),
            _ => type_name(value),
        };
        let bytes = Layout::of(value, self.cpu).size;
        format!("{returned} kw_result = {call};\n__builtin_memcpy({result}, &kw_result, {bytes});")
    }

    fn position(&self, name: &str) -> usize {
        self.kernel.signature.arguments.iter().position(|argument| argument.name == name).expect("an argument")
    }

    /// A number as an `int64_t`, or the address of a slice.
    fn value(&self, name: &str) -> String {
        let position = self.position(name);
        match number_of(&self.kernel.signature.arguments[position].kind) {
            Some(number) => widened(number, &format!("kw_{position}")),
            None => format!("(uintptr_t)kw_{position}"),
        }
    }

    fn length(&self, length: &Length) -> String {
        let size = |expr: &Expr| size(expr, &|name| self.value(name));
        match length {
            Length::Exactly(length) | Length::AtLeast(length) => size(length),
            Length::Strided { rows, columns, stride } => {
                format!("kw_strided({}, {}, {})", size(rows), size(columns), size(stride))
            }
        }
    }

    fn packed_length(&self, packed: &PackedUse) -> String {
        let layout = self.layouts.iter().find(|layout| layout.name == packed.layout).expect("a declared layout");
        let dimension = |name: &str| layout.dims.iter().position(|dim| dim == name).expect("one of its dimensions");
        size(layout.length(HEXAGON), &|name| self.value(&packed.dims[dimension(name)]))
    }
}

fn require(holds: &str) -> String {
    format!("if (!({holds})) return 0;")
}

/// The C type of a number's bits.
fn storage(number: Number) -> &'static str {
    if number.class == Class::Bool { "uint8_t" } else { number.c }
}

fn widened(number: Number, value: &str) -> String {
    if number.class == Class::Signed { format!("(int64_t){value}") } else { format!("kw_unsigned({value})") }
}

/// Declares a number, and refuses a word that is not one of its values.
fn read_number(position: usize, value: &Type, number: Number) -> String {
    let (name, word) = (format!("kw_{position}"), format!("kw_words + {}", 8 * position));
    let declaration = format!("{0} {name} = KW_LOAD({0}, {word});", storage(number));
    let is_valid = if value.is_enum() {
        let options: Vec<String> = value.values().iter().map(|(_, value)| format!("{name} == {value}")).collect();
        options.join(" || ")
    } else if number.class == Class::Bool {
        format!("{name} <= 1")
    } else if number.bytes.is_none() {
        format!("(int64_t){name} == KW_LOAD(int64_t, {word})")
    } else {
        return declaration;
    };
    format!("{declaration}\n{}", require(&is_valid))
}

fn locate(buffer: &Memory, slot: usize) -> String {
    let position = buffer.position;
    if buffer.is_optional {
        format!(
            "void *kw_{position} = KW_LOAD(uint64_t, kw_words + {}) ? kw_start_of(&kw_all[{slot}]) : 0;",
            8 * position
        )
    } else {
        format!("void *kw_{position} = kw_start_of(&kw_all[{slot}]);")
    }
}

/// How the surrounding code spells an integer, or the address of a slice.
type Spell<'a> = &'a dyn Fn(&str) -> String;

/// `expr` as a size: an `int64_t` that is `KW_NONE` wherever a 32-bit CPU's own check would fail.
fn size(expr: &Expr, spell: Spell) -> String {
    format!("kw_size({})", arithmetic(expr, expr.is_signed(), spell))
}

fn arithmetic(expr: &Expr, is_signed: bool, spell: Spell) -> String {
    let operand = |part: &Expr| if is_signed { arithmetic(part, true, spell) } else { size(part, spell) };
    let leaf = |leaf: &Expr| leaf.name().map_or("kw_element".to_owned(), spell);
    match expr {
        Expr::Literal(value) => value.to_string(),
        Expr::Constant(_, value) => value.to_string(),
        Expr::Name(_) | Expr::Each(_) if is_signed => format!("kw_size({})", leaf(expr)),
        Expr::Name(_) | Expr::Each(_) => leaf(expr),
        Expr::Signed(value) => leaf(value),
        Expr::Negative(value) => format!("kw_sub(0, {})", operand(value)),
        Expr::Abs(value) => format!("kw_abs({})", arithmetic(value, true, spell)),
        Expr::Binary(left, operator, right) => {
            format!("kw_{}({}, {})", function_for(operator), operand(left), operand(right))
        }
        Expr::Method(left, method, right) => format!("kw_{method}({}, {})", operand(left), operand(right)),
        Expr::If(condition, chosen, other) => {
            format!("({} ? {} : {})", holds(condition, spell), operand(chosen), operand(other))
        }
    }
}

fn function_for(operator: &str) -> &'static str {
    match operator {
        "+" => "add",
        "-" => "sub",
        "*" => "mul",
        "/" => "div",
        "%" => "rem",
        "<<" => "shl",
        ">>" => "shr",
        _ => unreachable!("`{operator}` is no operator of lengths"),
    }
}

fn holds(condition: &Condition, spell: Spell) -> String {
    condition.as_code(&|left, comparison, right| {
        let is_signed = left.is_signed() || right.is_signed();
        let side = |expr: &Expr| if is_signed { arithmetic(expr, true, spell) } else { size(expr, spell) };
        format!("KW_COMPARE({}, {comparison}, {})", side(left), side(right))
    })
}
