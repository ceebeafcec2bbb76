//! A kernel's signature: its arguments, their lengths, and which of them the Rust caller passes.

use std::fmt;

use super::condition::Condition;
use super::expr::Expr;
use super::number::{Class, USIZE};
use super::scope::Scope;
use super::tokens::Tokens;
use super::types::Type;
use super::{Parsed, signature_parser};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Signature {
    pub is_unsafe: bool,
    pub arguments: Vec<Argument>,
    pub returns: Option<Kind>,
    /// See [`Scope::signed`].
    pub(super) signed: Vec<String>,
    /// The manifest's `[type.*]` tables.
    pub(super) types: Vec<Type>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Argument {
    pub name: String,
    pub kind: Kind,
}

/// What an argument or a result is. A result is never a slice.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    /// A number, an enum or a struct.
    Value(Type),
    Slice(Slice),
    Packed(PackedUse),
    /// A raw pointer, whose element is `None` for `c_void`.
    Pointer {
        mutable: bool,
        element: Option<Type>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Slice {
    pub mutable: bool,
    pub element: Type,
    pub length: Length,
    /// In an `Option`, and null in C when that is `None`.
    pub is_optional: bool,
    /// Written `&T`, so the length is 1.
    pub is_single: bool,
    /// Of `MaybeUninit`: the kernel writes every element, and reads none first.
    pub is_uninit: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Length {
    Exactly(Expr),
    AtLeast(Expr),
    /// With a negative stride, the first row is the last in memory.
    Strided {
        rows: Expr,
        columns: Expr,
        stride: Expr,
    },
}

/// A `[packed.*]` layout, and the arguments that stand for its dimensions.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PackedUse {
    pub layout: String,
    pub element: Type,
    pub dims: Vec<String>,
}

/// Where the wrapper finds an integer that its caller does not pass.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Supplier<'a> {
    LengthOf(&'a str),
    /// A packed argument, and the position of the dimension in it.
    DimensionOf(&'a str, usize),
}

/// A `[packed.*]` table, as far as a signature depends on it.
pub(crate) struct Layout<'a> {
    pub name: &'a str,
    pub element: &'a Type,
    pub dims: &'a [String],
}

impl Signature {
    pub fn parse(text: &str, types: &[Type], layouts: &[Layout]) -> Parsed<Self> {
        let mut signature = Tokens::parse_all(text, |tokens| signature_parser::read(tokens, types, layouts))?;
        for (index, argument) in signature.arguments.iter().enumerate() {
            if signature.arguments[..index].iter().any(|earlier| earlier.name == argument.name) {
                return Err(format!("two arguments are named `{}`", argument.name));
            }
        }
        signature.check_packed()?;
        signature.signed = signature.signed_strides();
        let mut arguments = signature.arguments.clone();
        for argument in &mut arguments {
            if let Kind::Slice(slice) = &mut argument.kind {
                slice.length.resolve(&signature.scope())?;
            }
        }
        signature.arguments = arguments;
        Ok(signature)
    }

    /// Of `usize` arguments with these names, for the length of a packed layout.
    pub fn of_sizes(names: &[String]) -> Self {
        let size = |name: &String| Argument { name: name.clone(), kind: Kind::Value(USIZE.into()) };
        let arguments = names.iter().map(size).collect();
        Self { is_unsafe: false, arguments, returns: None, signed: Vec::new(), types: Vec::new() }
    }

    pub fn scope(&self) -> Scope<'_> {
        Scope { arguments: &self.arguments, types: &self.types, signed: &self.signed }
    }

    pub fn argument(&self, name: &str) -> Parsed<&Argument> {
        self.scope().argument(name)
    }

    /// Reads a length over these arguments.
    pub fn length(&self, text: &str) -> Parsed<Expr> {
        let mut length = Expr::parse(text)?;
        self.scope().resolve_length(&mut length)?;
        Ok(length)
    }

    /// Reads a condition on these arguments.
    pub fn condition(&self, text: &str) -> Parsed<Condition> {
        let mut condition = Condition::parse(text)?;
        self.scope().resolve(&mut condition)?;
        Ok(condition)
    }

    /// Notes each argument that `condition` lets be negative: by a comparison with a negative number, or by `abs`.
    pub fn admit_negatives(&mut self, condition: &Condition) {
        for part in condition.simple_parts() {
            let Condition::Compare(left, _, right) = part else { continue };
            if let (Expr::Name(name) | Expr::Each(name), Expr::Negative(_))
            | (Expr::Negative(_), Expr::Name(name) | Expr::Each(name)) = (left, right)
            {
                self.signed.push(name.clone());
            }
        }
        for expr in condition.exprs() {
            if let Expr::Abs(value) = expr {
                if let Expr::Name(name) | Expr::Each(name) = &**value {
                    self.signed.push(name.clone());
                }
            }
        }
    }

    /// What keeps the rows of each strided slice apart.
    pub fn implied_conditions(&self) -> Vec<Condition> {
        let mut conditions: Vec<Condition> = Vec::new();
        for (_, slice) in self.slices() {
            if let Length::Strided { columns, stride, .. } = &slice.length {
                let distance = if stride.is_signed() { Expr::Abs(stride.clone().into()) } else { stride.clone() };
                conditions.push(Condition::Compare(distance, ">=", columns.clone()));
            }
        }
        conditions
    }

    /// What a device needs too. It cannot be given a pointer into the middle of a buffer, so rows must ascend.
    pub fn conditions_for_devices(&self) -> Vec<Condition> {
        let mut conditions: Vec<Condition> = Vec::new();
        for (_, slice) in self.slices() {
            match &slice.length {
                Length::Strided { stride, .. } if stride.is_signed() => {
                    conditions.push(Condition::Compare(stride.clone(), ">=", Expr::Literal(0)));
                }
                _ => {}
            }
        }
        conditions
    }

    /// The signed integers that say nothing but a stride.
    fn signed_strides(&self) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for (_, slice) in self.slices() {
            let Length::Strided { stride, .. } = &slice.length else { continue };
            for name in stride.names() {
                if self.is_stride(name) && self.scope().type_of(name).is_ok_and(|found| found.is(Class::Signed)) {
                    names.push(name.to_owned());
                }
            }
        }
        names
    }

    /// Whether `name` decides how far apart some rows are, and nothing else of any length.
    pub fn is_stride(&self, name: &str) -> bool {
        let mut is_stride = false;
        for (_, slice) in self.slices() {
            match &slice.length {
                Length::Strided { rows, columns, stride } if !rows.mentions(name) && !columns.mentions(name) => {
                    is_stride |= stride.mentions(name);
                }
                length if length.mentions(name) => return false,
                _ => {}
            }
        }
        is_stride
    }

    fn check_packed(&self) -> Parsed<()> {
        for name in self.packed_uses().into_iter().flat_map(|packed| &packed.dims) {
            if self.argument(name)?.kind != Kind::Value(USIZE.into()) {
                return Err(format!("`{name}` is a dimension of a packed layout, so it must be a `usize`"));
            }
        }
        if self.made().is_some() && !self.packed_arguments().is_empty() {
            return Err("a kernel that makes a packed layout cannot read one".to_owned());
        }
        Ok(())
    }

    /// The slices and references, with their names.
    pub fn slices(&self) -> Vec<(&str, &Slice)> {
        self.arguments.iter().filter_map(|argument| Some((argument.name.as_str(), argument.slice()?))).collect()
    }

    /// The packed arguments, with their names.
    pub fn packed_arguments(&self) -> Vec<(&str, &PackedUse)> {
        let mut found: Vec<(&str, &PackedUse)> = Vec::new();
        for argument in &self.arguments {
            if let Kind::Packed(packed) = &argument.kind {
                found.push((&argument.name, packed));
            }
        }
        found
    }

    pub fn made(&self) -> Option<&PackedUse> {
        if let Some(Kind::Packed(packed)) = &self.returns { Some(packed) } else { None }
    }

    /// The result, if it is a number, an enum or a struct.
    pub fn returned_value(&self) -> Option<&Type> {
        if let Some(Kind::Value(value)) = &self.returns { Some(value) } else { None }
    }

    /// Every packed layout that is read or made.
    pub fn packed_uses(&self) -> Vec<&PackedUse> {
        self.packed_arguments().into_iter().map(|(_, packed)| packed).chain(self.made()).collect()
    }

    /// Of each argument, and then of the result.
    pub fn kinds(&self) -> Vec<&Kind> {
        self.arguments.iter().map(|argument| &argument.kind).chain(&self.returns).collect()
    }

    pub fn has_raw_pointers(&self) -> bool {
        self.kinds().iter().any(|kind| matches!(kind, Kind::Pointer { .. }))
    }

    /// Adds each type that it uses, if `types` lacks it, after those within it.
    pub fn add_types(&self, types: &mut Vec<Type>) {
        for element in self.kinds().into_iter().filter_map(Kind::element) {
            element.add_parts(types);
        }
    }

    /// The argument that supplies `name`, if `name` leaves the Rust signature.
    pub fn supplier(&self, name: &str) -> Option<Supplier<'_>> {
        for (argument, packed) in self.packed_arguments() {
            if let Some(position) = packed.dims.iter().position(|dim| dim == name) {
                return Some(Supplier::DimensionOf(argument, position));
            }
        }
        if !self.scope().type_of(name).is_ok_and(Type::is_integer) || name.contains('.') {
            return None;
        }
        let mut first: Option<&str> = None;
        for (argument, slice) in self.slices() {
            let is_whole = matches!(&slice.length, Length::Exactly(whole) if whole.name() == Some(name));
            if !is_whole && slice.length.mentions(name) {
                return None;
            }
            if is_whole && !slice.is_optional && first.is_none() {
                first = Some(argument);
            }
        }
        first.map(Supplier::LengthOf)
    }

    /// The arguments of the Rust signature.
    pub fn passed(&self) -> Vec<&Argument> {
        self.arguments.iter().filter(|argument| self.supplier(&argument.name).is_none()).collect()
    }
}

impl Argument {
    pub fn slice(&self) -> Option<&Slice> {
        if let Kind::Slice(slice) = &self.kind { Some(slice) } else { None }
    }
}

impl Kind {
    /// The type of the value, or of what it points to.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Self::Value(element) | Self::Slice(Slice { element, .. }) | Self::Packed(PackedUse { element, .. }) => {
                Some(element)
            }
            Self::Pointer { element, .. } => element.as_ref(),
        }
    }
}

impl PackedUse {
    /// The argument that stands for `dim`, which is one of `layout_dims`.
    pub fn argument_for(&self, layout_dims: &[String], dim: &str) -> &str {
        &self.dims[layout_dims.iter().position(|name| name == dim).expect("a dimension of this layout")]
    }
}

impl Length {
    pub fn parts(&self) -> Vec<&Expr> {
        match self {
            Self::Exactly(length) | Self::AtLeast(length) => vec![length],
            Self::Strided { rows, columns, stride } => vec![rows, columns, stride],
        }
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.parts().iter().any(|part| part.mentions(name))
    }

    fn resolve(&mut self, scope: &Scope) -> Parsed<()> {
        match self {
            Self::Exactly(length) | Self::AtLeast(length) => scope.resolve_length(length),
            Self::Strided { rows, columns, stride } => {
                [rows, columns, stride].into_iter().try_for_each(|part| scope.resolve_length(part))
            }
        }
    }
}

impl fmt::Display for Length {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exactly(length) => write!(out, "{length}"),
            Self::AtLeast(length) => write!(out, "at_least({length})"),
            Self::Strided { rows, columns, stride } => write!(out, "strided({rows}, {columns}, {stride})"),
        }
    }
}
