//! A kernel's signature: its arguments, their lengths, and which of them the Rust caller passes.

use super::expr::{Condition, Expr};
use super::number::{Number, USIZE};
use super::tokens::Tokens;
use super::{Parsed, names};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Signature {
    pub is_unsafe: bool,
    pub arguments: Vec<Argument>,
    pub returns: Returns,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Argument {
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Scalar(Number),
    /// `element` is a number type or the name of a `[type.*]`.
    Slice {
        mutable: bool,
        element: String,
        length: Length,
    },
    Packed(PackedUse),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Length {
    Exactly(Expr),
    AtLeast(Expr),
    Strided { rows: Expr, columns: Expr, stride: Expr },
}

/// A `[packed.*]` layout, and the arguments that stand for its dimensions.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PackedUse {
    pub layout: String,
    pub dims: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Returns {
    Nothing,
    Scalar(Number),
    Packed(PackedUse),
}

/// Where the wrapper finds a `usize` that its caller does not pass.
pub(crate) enum Supplier<'a> {
    LengthOf(&'a str),
    /// A packed argument, and the position of the dimension in it.
    DimensionOf(&'a str, usize),
}

impl Signature {
    pub fn parse(text: &str) -> Parsed<Self> {
        let signature = Tokens::parse_all(text, |tokens| {
            let is_unsafe = tokens.eat("unsafe");
            tokens.expect("fn")?;
            tokens.expect("(")?;
            let arguments = tokens.list(")", read_argument)?;
            let returns = if tokens.eat("->") { read_returns(tokens)? } else { Returns::Nothing };
            Ok(Self { is_unsafe, arguments, returns })
        })?;
        signature.check()?;
        Ok(signature)
    }

    fn check(&self) -> Parsed<()> {
        let dimensions = self.dimensions();
        for (index, argument) in self.arguments.iter().enumerate() {
            if self.arguments[..index].iter().any(|earlier| earlier.name == argument.name) {
                return Err(format!("two arguments are named `{}`", argument.name));
            }
            if let Kind::Slice { length, .. } = &argument.kind {
                length.parts().into_iter().try_for_each(|part| check_length(part, &dimensions))?;
            }
        }
        let mut packed_dims = self.packed_uses().into_iter().flat_map(|packed| &packed.dims);
        packed_dims.try_for_each(|name| check_length(&Expr::Name(name.clone()), &dimensions))
    }

    /// Checks that `condition` speaks only of integer arguments, and of one slice at most.
    pub fn check_condition(&self, condition: &Condition) -> Parsed<()> {
        let is_integer = |name: &str| Number::parse(name).is_ok_and(|number| !number.is_float());
        for leaf in condition.leaves() {
            let (Expr::Name(name) | Expr::Each(name)) = leaf else { continue };
            match (leaf, &self.argument(name)?.kind) {
                (Expr::Name(_), Kind::Scalar(number)) if !number.is_float() => {}
                (Expr::Each(_), Kind::Slice { element, .. }) if is_integer(element) => {
                    if condition.slice() != Some(name) {
                        return Err("a condition can speak of the elements of one slice only".to_owned());
                    }
                }
                _ => {
                    return Err(format!("`{leaf}` is not an integer; the elements of an integer slice are `name[..]`"));
                }
            }
        }
        Ok(())
    }

    pub fn argument(&self, name: &str) -> Parsed<&Argument> {
        self.arguments.iter().find(|argument| argument.name == name).ok_or_else(|| {
            let known: Vec<&str> = self.arguments.iter().map(|argument| argument.name.as_str()).collect();
            format!("`{name}` is not an argument; {}", names::suggest(name, &known))
        })
    }

    pub fn dimensions(&self) -> Vec<&str> {
        let sizes = self.arguments.iter().filter(|argument| argument.kind == Kind::Scalar(USIZE));
        sizes.map(|argument| argument.name.as_str()).collect()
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
        if let Returns::Packed(packed) = &self.returns { Some(packed) } else { None }
    }

    /// Every packed layout that is read or made.
    pub fn packed_uses(&self) -> Vec<&PackedUse> {
        self.packed_arguments().into_iter().map(|(_, packed)| packed).chain(self.made()).collect()
    }

    /// The argument that supplies `name`, if `name` leaves the Rust signature.
    pub fn supplier(&self, name: &str) -> Option<Supplier<'_>> {
        for (argument, packed) in self.packed_arguments() {
            if let Some(position) = packed.dims.iter().position(|dim| dim == name) {
                return Some(Supplier::DimensionOf(argument, position));
            }
        }
        let mut first: Option<&str> = None;
        for argument in &self.arguments {
            let Kind::Slice { length, .. } = &argument.kind else { continue };
            if matches!(length, Length::Exactly(whole) if whole.name() == Some(name)) {
                first = first.or(Some(&argument.name));
            } else if length.parts().iter().any(|part| part.mentions(name)) {
                return None;
            }
        }
        first.map(Supplier::LengthOf)
    }

    /// The arguments of the Rust signature.
    pub fn passed(&self) -> Vec<&Argument> {
        self.arguments.iter().filter(|argument| self.supplier(&argument.name).is_none()).collect()
    }
}

impl PackedUse {
    /// The argument that stands for `dim`, which is one of `layout_dims`.
    pub fn argument_for(&self, layout_dims: &[String], dim: &str) -> &str {
        &self.dims[layout_dims.iter().position(|name| name == dim).unwrap_or(0)]
    }
}

impl Length {
    pub fn parts(&self) -> Vec<&Expr> {
        match self {
            Self::Exactly(length) | Self::AtLeast(length) => vec![length],
            Self::Strided { rows, columns, stride } => vec![rows, columns, stride],
        }
    }
}

/// Checks that a length is made only of `dimensions` and literals.
pub(crate) fn check_length(length: &Expr, dimensions: &[&str]) -> Parsed<()> {
    for leaf in length.leaves() {
        if !matches!(leaf, Expr::Literal(_)) && !leaf.name().is_some_and(|name| dimensions.contains(&name)) {
            let next_step = names::suggest(&leaf.to_string(), dimensions);
            return Err(format!("a length uses `{leaf}`, which is not a `usize` argument; {next_step}"));
        }
    }
    Ok(())
}

fn read_argument(tokens: &mut Tokens) -> Parsed<Argument> {
    let name = tokens.word("an argument's name")?.to_owned();
    names::check(&name)?;
    tokens.expect(":")?;
    if !tokens.eat("&") {
        let number = Number::parse(tokens.word("a number type or a slice such as `&[f32; n]`")?)?;
        return Ok(Argument { name, kind: Kind::Scalar(number) });
    }
    let mutable = tokens.eat("mut");
    if !mutable && tokens.peek() != "[" {
        let layout = tokens.word("a slice such as `[f32; n]`")?;
        return Ok(Argument { name, kind: Kind::Packed(read_packed(layout, tokens)?) });
    }
    tokens.expect("[")?;
    let element = tokens.word("an element type")?.to_owned();
    if !tokens.eat(";") {
        return Err(format!("`{name}` needs its length, as in `[{element}; n]`"));
    }
    let length = read_length(tokens)?;
    tokens.expect("]")?;
    Ok(Argument { name, kind: Kind::Slice { mutable, element, length } })
}

fn read_length(tokens: &mut Tokens) -> Parsed<Length> {
    let first = Expr::read(tokens)?;
    let (Some(form), "(") = (first.name(), tokens.peek()) else { return Ok(Length::Exactly(first)) };
    tokens.advance();
    match (form, tokens.list(")", Expr::read)?.as_slice()) {
        ("at_least", [length]) => Ok(Length::AtLeast(length.clone())),
        ("strided", [rows, columns, stride]) => {
            Ok(Length::Strided { rows: rows.clone(), columns: columns.clone(), stride: stride.clone() })
        }
        _ => Err(format!("`{form}(..)` is neither `at_least(length)` nor `strided(rows, columns, stride)`")),
    }
}

fn read_packed(layout: &str, tokens: &mut Tokens) -> Parsed<PackedUse> {
    if !tokens.eat("<") {
        return Err(format!("`&{layout}` is neither a slice, `&[{layout}; 1]`, nor a packed layout, `&{layout}<n>`"));
    }
    let dims = tokens.list(">", |tokens| tokens.word("the name of a dimension").map(str::to_owned))?;
    Ok(PackedUse { layout: layout.to_owned(), dims })
}

fn read_returns(tokens: &mut Tokens) -> Parsed<Returns> {
    let name = tokens.word("a number type")?;
    if tokens.peek() == "<" {
        read_packed(name, tokens).map(Returns::Packed)
    } else {
        Number::parse(name).map(Returns::Scalar)
    }
}
