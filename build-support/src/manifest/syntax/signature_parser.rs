//! The grammar of a signature. Where it refuses something that Rust or C allows, it says what to write instead.

use super::expr::Expr;
use super::number::{Class, Number};
use super::signature::{Argument, Kind, Layout, Length, PackedUse, Signature, Slice};
use super::tokens::Tokens;
use super::types::Type;
use super::{Parsed, names};

struct Parser<'a> {
    types: &'a [Type],
    layouts: &'a [Layout<'a>],
    is_unsafe: bool,
}

pub(super) fn read(tokens: &mut Tokens, types: &[Type], layouts: &[Layout]) -> Parsed<Signature> {
    let parser = Parser { types, layouts, is_unsafe: tokens.eat("unsafe") };
    if !tokens.eat("fn") {
        return Err("a signature is written as in Rust, such as `fn(n: usize, x: &[f32; n]) -> f32`".to_owned());
    }
    if tokens.peek() == "<" {
        return Err("a kernel is not generic; a family, with `for = { .. }`, makes one for each value".to_owned());
    }
    if names::is_identifier(tokens.peek()) {
        return Err(format!("the table names the kernel, so leave out `{}`", tokens.peek()));
    }
    tokens.expect("(")?;
    let arguments = tokens.list(")", |tokens| parser.argument(tokens))?;
    let returns = if tokens.eat("->") { parser.result(tokens)? } else { None };
    Ok(Signature { is_unsafe: parser.is_unsafe, arguments, returns, signed: Vec::new(), types: types.to_vec() })
}

impl Parser<'_> {
    fn argument(&self, tokens: &mut Tokens) -> Parsed<Argument> {
        let name = tokens.word("an argument's name")?.to_owned();
        if tokens.peek() != ":" && (name == "const" || Number::translate(&name).is_some()) {
            return Err("an argument is written as in Rust, such as `n: usize` or `x: &[f32; n]`".to_owned());
        }
        names::check(&name)?;
        tokens.expect(":")?;
        let kind = match tokens.peek() {
            "&" => self.reference(&name, tokens)?,
            "*" => self.pointer(tokens)?,
            "Option" => self.optional(&name, tokens)?,
            "[" => return Err(format!("C cannot take an array by value; write `{name}: &[..; ..]`")),
            "(" => return Err("C has no tuples; pass each part, or a struct of `[type.*]`".to_owned()),
            "fn" | "extern" | "impl" => return Err("a kernel takes no callback; choose with an enum".to_owned()),
            _ => self.value(tokens)?,
        };
        Ok(Argument { name, kind })
    }

    fn result(&self, tokens: &mut Tokens) -> Parsed<Option<Kind>> {
        match tokens.peek() {
            "(" if tokens.peek_second() == ")" => {
                tokens.advance();
                tokens.advance();
                Ok(None)
            }
            "(" => Err("C has no tuples; return a struct of `[type.*]`, or take `&mut` arguments".to_owned()),
            "&" | "[" => Err("a kernel cannot return a slice or an array; take `y: &mut [..; ..]`".to_owned()),
            "Option" | "Result" => Err("C cannot return that; return a `bool`, an enum or a code".to_owned()),
            "*" => self.pointer(tokens).map(Some),
            _ if self.is_layout_next(tokens) => Ok(Some(Kind::Packed(self.packed(tokens)?))),
            _ => self.value(tokens).map(Some),
        }
    }

    fn element(&self, tokens: &mut Tokens) -> Parsed<Type> {
        let name = tokens.word("a type")?;
        if tokens.eat("::") {
            let last = tokens.peek();
            return Err(format!(
                "write `{last}`, and map it to your own with `[type.{last}] rust = \"{name}::{last}\"`"
            ));
        }
        if let Some(layout) = self.layouts.iter().find(|layout| layout.name == name) {
            return Err(format!("a packed value is passed as `&{name}<{}>`", layout.dims.join(", ")));
        }
        Type::named(name, self.types)
    }

    fn value(&self, tokens: &mut Tokens) -> Parsed<Kind> {
        let value = self.element(tokens)?;
        // Compilers disagree on the registers that such a struct travels in.
        if value.is_struct() && value.parts().iter().any(|part| part.is(Class::Half)) {
            return Err(format!("`{0}` holds a half float, so it cannot go by value; pass `&{0}`", value.name));
        }
        Ok(Kind::Value(value))
    }

    fn pointer(&self, tokens: &mut Tokens) -> Parsed<Kind> {
        if !self.is_unsafe {
            return Err("a raw pointer needs an `unsafe fn`; a safe one takes a slice, such as `&[f32; n]`".to_owned());
        }
        tokens.expect("*")?;
        let mutable = tokens.eat("mut");
        if !mutable && !tokens.eat("const") {
            return Err(tokens.expected("`const` or `mut`"));
        }
        if tokens.peek() == "*" {
            return Err("a pointer to pointers is written `*const c_void` or `*mut c_void`".to_owned());
        }
        let element = if tokens.eat("c_void") || tokens.eat("void") { None } else { Some(self.element(tokens)?) };
        Ok(Kind::Pointer { mutable, element })
    }

    fn optional(&self, name: &str, tokens: &mut Tokens) -> Parsed<Kind> {
        tokens.advance();
        tokens.expect("<")?;
        if tokens.peek() != "&" {
            return Err("only a reference can be optional, as in `Option<&f32>` or `Option<&[f32; n]>`".to_owned());
        }
        let Kind::Slice(slice) = self.reference(name, tokens)? else {
            return Err("a packed value cannot be optional".to_owned());
        };
        tokens.close_angle()?;
        Ok(Kind::Slice(Slice { is_optional: true, ..slice }))
    }

    fn reference(&self, name: &str, tokens: &mut Tokens) -> Parsed<Kind> {
        tokens.expect("&")?;
        if tokens.peek() == "'" {
            return Err("a kernel keeps no reference, so leave out the lifetime".to_owned());
        }
        let mutable = tokens.eat("mut");
        if self.is_layout_next(tokens) {
            if mutable {
                return Err("only the kernel that returns a packed value writes it; leave out `mut`".to_owned());
            }
            return Ok(Kind::Packed(self.packed(tokens)?));
        }
        let is_single = !tokens.eat("[");
        if matches!(tokens.peek(), "[" | "&") {
            return Err(format!("make `{name}` one flat slice, as in `&[f32; rows * 4]`, or a slice of a `[type.*]`"));
        }
        let is_uninit = tokens.eat("MaybeUninit");
        if is_uninit {
            tokens.expect("<")?;
        }
        let element = self.element(tokens)?;
        if is_uninit {
            tokens.close_angle()?;
        }
        let mut length = Length::Exactly(Expr::Literal(1));
        if !is_single {
            if !tokens.eat(";") {
                return Err(format!("`{name}` needs its length, as in `[{}; n]`", element.name));
            }
            length = read_length(tokens)?;
            tokens.expect("]")?;
        }
        if is_uninit && !mutable {
            return Err(format!("only an output can start uninitialised; write `{name}: &mut ..`"));
        }
        Ok(Kind::Slice(Slice { mutable, element, length, is_optional: false, is_single, is_uninit }))
    }

    fn is_layout_next(&self, tokens: &Tokens) -> bool {
        tokens.peek_second() == "<" && !["MaybeUninit", "Vec", "Box"].contains(&tokens.peek())
    }

    fn packed(&self, tokens: &mut Tokens) -> Parsed<PackedUse> {
        let name = tokens.word("a packed layout")?;
        let Some(layout) = self.layouts.iter().find(|layout| layout.name == name) else {
            let known: Vec<&str> = self.layouts.iter().map(|layout| layout.name).collect();
            return Err(format!("there is no `[packed.{name}]`; {}", names::suggest(name, &known)));
        };
        tokens.expect("<")?;
        let mut dims: Vec<String> = Vec::new();
        while !tokens.peek().starts_with('>') {
            dims.push(tokens.word("the name of a dimension")?.to_owned());
            if !tokens.eat(",") {
                break;
            }
        }
        tokens.close_angle()?;
        if layout.dims.len() != dims.len() {
            return Err(format!("the layout's dimensions are `{name}<{}>`", layout.dims.join(", ")));
        }
        Ok(PackedUse { layout: name.to_owned(), element: layout.element.clone(), dims })
    }
}

fn read_length(tokens: &mut Tokens) -> Parsed<Length> {
    let (form @ ("at_least" | "strided"), "(") = (tokens.peek(), tokens.peek_second()) else {
        return Ok(Length::Exactly(Expr::read(tokens)?));
    };
    tokens.advance();
    tokens.advance();
    match (form, tokens.list(")", Expr::read)?.as_slice()) {
        ("at_least", [length]) => Ok(Length::AtLeast(length.clone())),
        ("strided", [rows, columns, stride]) => {
            let (rows, columns, stride) = (rows.clone(), columns.clone(), stride.clone());
            Ok(Length::Strided { rows, columns, stride })
        }
        _ => Err(format!("`{form}(..)` is neither `at_least(length)` nor `strided(rows, columns, stride)`")),
    }
}
