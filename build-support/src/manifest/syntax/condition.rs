//! What must hold of a kernel's arguments.

use std::fmt;

use super::Parsed;
use super::expr::Expr;
use super::tokens::Tokens;

/// What graphs and packed values align their memory to.
const MAX_ALIGNMENT: u32 = 128;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Condition {
    Compare(Expr, &'static str, Expr),
    /// A `bool` has this value.
    Flag(Expr, bool),
    /// An `Option` is, or is not, `Some`.
    Present(String, bool),
    /// A slice's address is a multiple of this many bytes.
    Aligned(String, u32),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    pub fn parse(text: &str) -> Parsed<Self> {
        Tokens::parse_all(text, Self::read)
    }

    pub(super) fn read(tokens: &mut Tokens) -> Parsed<Self> {
        Self::read_list(tokens, "||", Self::Any, |tokens| Self::read_list(tokens, "&&", Self::All, Self::read_one))
    }

    fn read_list(
        tokens: &mut Tokens,
        operator: &str,
        join: fn(Vec<Self>) -> Self,
        read: fn(&mut Tokens) -> Parsed<Self>,
    ) -> Parsed<Self> {
        let mut list = vec![read(tokens)?];
        while tokens.eat(operator) {
            list.push(read(tokens)?);
        }
        Ok(if list.len() == 1 { list.remove(0) } else { join(list) })
    }

    fn read_one(tokens: &mut Tokens) -> Parsed<Self> {
        let ends_a_condition = |token: &str| ["", "||", "&&", ")", "{"].contains(&token);
        if tokens.peek() == "(" && ends_a_condition(tokens.after_brackets()) {
            tokens.advance();
            let inner = tokens.nested(Self::read)?;
            tokens.expect(")")?;
            return Ok(inner);
        }
        if tokens.eat("!") {
            return match Expr::read(tokens) {
                Ok(name @ Expr::Name(_)) => Ok(Self::Flag(name, false)),
                _ => Err("`!` goes only before a `bool` argument; turn the comparison round".to_owned()),
            };
        }
        if tokens.peek() == "aligned" && tokens.peek_second() == "(" {
            return Self::read_aligned(tokens);
        }
        if let Some(present) = Self::read_present(tokens) {
            return Ok(present);
        }
        let left = Expr::read(tokens)?;
        match ["==", "!=", "<=", ">=", "<", ">"].into_iter().find(|sign| tokens.eat(sign)) {
            Some(comparison) => Ok(Self::Compare(left, comparison, Expr::read(tokens)?)),
            None if left.name().is_some() && ends_a_condition(tokens.peek()) => Ok(Self::Flag(left, true)),
            None => Err(tokens.expected("a comparison such as `==` or `<`")),
        }
    }

    fn read_aligned(tokens: &mut Tokens) -> Parsed<Self> {
        tokens.advance();
        tokens.advance();
        match tokens.list(")", Expr::read)?.as_slice() {
            [Expr::Name(slice), Expr::Literal(bytes)] if bytes.is_power_of_two() && *bytes <= MAX_ALIGNMENT => {
                Ok(Self::Aligned(slice.clone(), *bytes))
            }
            _ => Err(format!("it is written `aligned(x, 32)`, with a power of two up to {MAX_ALIGNMENT}")),
        }
    }

    /// Takes `name.is_some()` or `name.is_none()`, if that comes next.
    fn read_present(tokens: &mut Tokens) -> Option<Self> {
        let mut ahead = tokens.clone();
        let [name, ".", method @ ("is_some" | "is_none"), "(", ")"] = [(); 5].map(|()| ahead.advance()) else {
            return None;
        };
        *tokens = ahead;
        Some(Self::Present(name.to_owned(), method == "is_some"))
    }

    /// The conditions within it that are not `&&` or `||`.
    pub fn simple_parts(&self) -> Vec<&Self> {
        match self {
            Self::All(list) | Self::Any(list) => list.iter().flat_map(Self::simple_parts).collect(),
            simple => vec![simple],
        }
    }

    /// Every expression within it.
    pub fn exprs(&self) -> Vec<&Expr> {
        let mut exprs: Vec<&Expr> = Vec::new();
        for part in self.simple_parts() {
            match part {
                Self::Compare(left, _, right) => {
                    exprs.extend(left.all());
                    exprs.extend(right.all());
                }
                Self::Flag(name, _) => exprs.push(name),
                _ => {}
            }
        }
        exprs
    }

    /// It as code, for C and Rust alike. `compare` writes each comparison, in which a `bool` is 0 or 1, and a slice's
    /// name stands for its address, which is 0 for `None`.
    pub fn as_code(&self, compare: &dyn Fn(&Expr, &str, &Expr) -> String) -> String {
        let join = |list: &[Self], operator: &str| {
            let parts: Vec<String> = list.iter().map(|part| part.as_code(compare)).collect();
            format!("({})", parts.join(operator))
        };
        let is_set = |value: &Expr, wanted: bool| compare(value, if wanted { "!=" } else { "==" }, &Expr::Literal(0));
        match self {
            Self::Compare(left, comparison, right) => compare(left, comparison, right),
            Self::Flag(name, wanted) => is_set(name, *wanted),
            Self::Present(name, wanted) => is_set(&Expr::Name(name.clone()), *wanted),
            Self::Aligned(name, bytes) => {
                let (address, bytes) = (Expr::Name(name.clone()), Expr::Literal(*bytes));
                is_set(&Expr::Binary(address.into(), "%", bytes.into()), false)
            }
            Self::All(list) => join(list, " && "),
            Self::Any(list) => join(list, " || "),
        }
    }

    /// The slice whose address this simple condition is about, if any.
    pub fn address(&self) -> Option<&str> {
        if let Self::Present(name, _) | Self::Aligned(name, _) = self { Some(name) } else { None }
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.exprs().iter().any(|expr| expr.name() == Some(name))
    }

    /// The slice whose elements the condition is about, if any.
    pub fn slice(&self) -> Option<&str> {
        self.exprs().into_iter().find_map(|expr| if let Expr::Each(name) = expr { Some(name.as_str()) } else { None })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let join = |list: &[Self], operator: &str| {
            let bracketed = |part: &Self| if let Self::Any(_) = part { format!("({part})") } else { part.to_string() };
            list.iter().map(bracketed).collect::<Vec<String>>().join(operator)
        };
        match self {
            Self::Compare(left, comparison, right) => write!(out, "{left} {comparison} {right}"),
            Self::Flag(name, true) => write!(out, "{name}"),
            Self::Flag(name, false) => write!(out, "!{name}"),
            Self::Present(name, true) => write!(out, "{name}.is_some()"),
            Self::Present(name, false) => write!(out, "{name}.is_none()"),
            Self::Aligned(name, bytes) => write!(out, "aligned({name}, {bytes})"),
            Self::All(list) => out.write_str(&join(list, " && ")),
            Self::Any(list) => out.write_str(&join(list, " || ")),
        }
    }
}
