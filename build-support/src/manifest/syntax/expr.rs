//! Integer expressions over a kernel's arguments.

use std::fmt;

use super::Parsed;
use super::condition::Condition;
use super::tokens::Tokens;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Expr {
    Literal(u32),
    /// An argument, or a field of one such as `params.rows`.
    Name(String),
    /// `name[..]`: each element of a slice in turn.
    Each(String),
    /// `Mode::Fast`, and its value once a [`Scope`](super::scope::Scope) has looked it up.
    Constant(String, i64),
    /// A `Name` or an `Each` that is meant to be negative at times. Any other fails its check if it is, which is
    /// what lets `ids[..] < rows` vouch for signed indices. A `Scope` puts these in.
    Signed(Box<Expr>),
    Negative(Box<Expr>),
    Abs(Box<Expr>),
    /// One of [`LEVELS`].
    Binary(Box<Expr>, &'static str, Box<Expr>),
    /// One of [`METHODS`].
    Method(Box<Expr>, &'static str, Box<Expr>),
    If(Box<Condition>, Box<Expr>, Box<Expr>),
}

/// Operators from the loosest binding to the tightest, as in Rust.
const LEVELS: [&[&str]; 3] = [&["<<", ">>"], &["+", "-"], &["*", "/", "%"]];
const METHODS: [&str; 4] = ["div_ceil", "next_multiple_of", "min", "max"];
const KNOWN_METHODS: &str = "there are `div_ceil`, `next_multiple_of`, `min`, `max` and `abs`";

impl Expr {
    pub fn parse(text: &str) -> Parsed<Self> {
        Tokens::parse_all(text, Self::read)
    }

    pub(super) fn read(tokens: &mut Tokens) -> Parsed<Self> {
        let expr = Self::read_level(tokens, 0)?;
        match tokens.peek() {
            "&" | "|" | "^" => {
                Err("there are no bitwise operators; `n.next_multiple_of(8)` rounds up, and `n % 8` masks".to_owned())
            }
            "?" => Err("a choice is written `if condition { a } else { b }`".to_owned()),
            _ => Ok(expr),
        }
    }

    fn read_level(tokens: &mut Tokens, level: usize) -> Parsed<Self> {
        let Some(operators) = LEVELS.get(level) else { return Self::read_unary(tokens) };
        let mut left = Self::read_level(tokens, level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| tokens.eat(operator)) {
            left = Self::Binary(left.into(), operator, Self::read_level(tokens, level + 1)?.into());
        }
        Ok(left)
    }

    fn read_unary(tokens: &mut Tokens) -> Parsed<Self> {
        if tokens.eat("-") {
            return Ok(Self::Negative(tokens.nested(Self::read_unary)?.into()));
        }
        let mut operand = Self::read_operand(tokens)?;
        while tokens.eat(".") {
            let name = tokens.word("a method or a field")?;
            operand = match operand {
                _ if tokens.eat("(") => {
                    let mut arguments = tokens.list(")", Self::read)?;
                    arguments.insert(0, operand);
                    Self::call(name, arguments)?
                }
                Self::Name(path) => Self::Name(format!("{path}.{name}")),
                _ => return Err(tokens.expected("`(`")),
            };
        }
        // Every operand is converted with a check, so this cast says nothing new.
        if tokens.eat("as") {
            tokens.expect("usize")?;
        }
        Ok(operand)
    }

    fn read_operand(tokens: &mut Tokens) -> Parsed<Self> {
        if tokens.eat("(") {
            return Self::read_until(tokens, ")");
        }
        if tokens.eat("if") {
            return tokens.nested(Self::read_choice);
        }
        if tokens.peek().starts_with(|c: char| c.is_ascii_digit()) {
            return Self::read_literal(tokens.advance());
        }
        let name = tokens.word("a name or a whole number")?.to_owned();
        if tokens.eat("[") {
            if !tokens.eat("..") {
                return Err(format!("one element cannot be named; `{name}[..]` stands for each in turn"));
            }
            tokens.expect("]")?;
            Ok(Self::Each(name))
        } else if tokens.eat("::") {
            Ok(Self::Constant(format!("{name}::{}", tokens.word("a value of the enum")?), 0))
        } else if tokens.eat("(") {
            Self::call(&name, tokens.list(")", Self::read)?)
        } else {
            Ok(Self::Name(name))
        }
    }

    fn read_literal(digits: &str) -> Parsed<Self> {
        let plain = digits.replace('_', "");
        let value = match plain.strip_prefix("0x") {
            Some(hexadecimal) => u32::from_str_radix(hexadecimal, 16),
            None => plain.parse(),
        };
        value.map(Self::Literal).map_err(|_| format!("`{digits}` is not a whole number up to {}", u32::MAX))
    }

    /// What follows `if`.
    fn read_choice(tokens: &mut Tokens) -> Parsed<Self> {
        let condition = Condition::read(tokens)?;
        tokens.expect("{")?;
        let chosen = Self::read_until(tokens, "}")?;
        tokens.expect("else")?;
        let other = if tokens.eat("if") {
            tokens.nested(Self::read_choice)?
        } else {
            tokens.expect("{")?;
            Self::read_until(tokens, "}")?
        };
        Ok(Self::If(condition.into(), chosen.into(), other.into()))
    }

    fn read_until(tokens: &mut Tokens, close: &str) -> Parsed<Self> {
        let inner = tokens.nested(Self::read)?;
        tokens.expect(close)?;
        Ok(inner)
    }

    /// `a.min(b)` and `min(a, b)` are the same.
    fn call(name: &str, arguments: Vec<Self>) -> Parsed<Self> {
        let method = METHODS.iter().find(|method| **method == name);
        match (name, method, arguments.as_slice()) {
            ("abs", _, [value]) => Ok(Self::Abs(value.clone().into())),
            (_, Some(method), [left, right]) => Ok(Self::Method(left.clone().into(), method, right.clone().into())),
            ("abs", ..) => Err("it is written `a.abs()`".to_owned()),
            (_, Some(_), _) => Err(format!("it is written `a.{name}(b)`")),
            ("len", ..) => Err("give the length an argument of its own, as in `n: usize, x: &[f32; n]`".to_owned()),
            ("at_least" | "strided", ..) => Err(format!("`{name}(..)` is a slice's whole length, not part of one")),
            _ => Err(format!("there is no function `{name}`; {KNOWN_METHODS}")),
        }
    }

    /// This expression and all within it, those of conditions included.
    pub fn all(&self) -> Vec<&Self> {
        let mut all = vec![self];
        match self {
            Self::Signed(value) | Self::Negative(value) | Self::Abs(value) => all.extend(value.all()),
            Self::Binary(left, _, right) | Self::Method(left, _, right) => {
                all.extend(left.all());
                all.extend(right.all());
            }
            Self::If(condition, chosen, other) => {
                all.extend(condition.exprs());
                all.extend(chosen.all());
                all.extend(other.all());
            }
            _ => {}
        }
        all
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Name(name) => Some(name),
            Self::Signed(value) => value.name(),
            _ => None,
        }
    }

    /// Whether it is worked out in signed arithmetic. If not, a negative step makes it fail.
    pub fn is_signed(&self) -> bool {
        match self {
            Self::Literal(_) | Self::Name(_) | Self::Each(_) | Self::Abs(_) => false,
            Self::Signed(_) | Self::Negative(_) => true,
            Self::Constant(_, value) => *value < 0,
            Self::Binary(left, _, right) | Self::Method(left, _, right) | Self::If(_, left, right) => {
                left.is_signed() || right.is_signed()
            }
        }
    }

    /// The integers and slices that it speaks of.
    pub fn names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = Vec::new();
        for part in self.all() {
            if let Self::Name(name) | Self::Each(name) = part {
                names.push(name);
            }
        }
        names
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.all().iter().any(|part| part.name() == Some(name))
    }

    /// How tightly it binds: a position in [`LEVELS`], or past them.
    fn level(&self) -> usize {
        match self {
            Self::If(..) => 0,
            Self::Binary(_, operator, _) => {
                1 + LEVELS.iter().position(|level| level.contains(operator)).expect("an operator that was parsed")
            }
            Self::Negative(_) => LEVELS.len() + 1,
            _ => LEVELS.len() + 2,
        }
    }

    /// Its text, in brackets if it binds more loosely than `level`.
    fn operand(&self, level: usize) -> String {
        if self.level() < level { format!("({self})") } else { self.to_string() }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let level = self.level();
        match self {
            Self::Literal(value) => write!(out, "{value}"),
            Self::Name(name) | Self::Constant(name, _) => out.write_str(name),
            Self::Each(name) => write!(out, "{name}[..]"),
            Self::Signed(value) => write!(out, "{value}"),
            Self::Negative(value) => write!(out, "-{}", value.operand(level)),
            Self::Abs(value) => write!(out, "{}.abs()", value.operand(level)),
            Self::Binary(left, operator, right) => {
                write!(out, "{} {operator} {}", left.operand(level), right.operand(level + 1))
            }
            Self::Method(left, method, right) => write!(out, "{}.{method}({right})", left.operand(level)),
            Self::If(condition, chosen, other) => write!(out, "if {condition} {{ {chosen} }} else {{ {other} }}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Condition, Expr, LEVELS, METHODS};

    fn any_expr() -> impl Strategy<Value = Expr> {
        let leaf = prop_oneof![any::<u32>().prop_map(Expr::Literal), "[mnk](\\.rows)?".prop_map(Expr::Name)];
        leaf.prop_recursive(4, 24, 2, |inner| {
            let boxed = || inner.clone().prop_map(Box::new);
            let operator = prop::sample::select(LEVELS.concat());
            let method = prop::sample::select(METHODS.to_vec());
            let less = |left: Box<Expr>, right: Box<Expr>| Box::new(Condition::Compare(*left, "<", *right));
            prop_oneof![
                boxed().prop_map(Expr::Negative),
                boxed().prop_map(Expr::Abs),
                (boxed(), operator, boxed()).prop_map(|(a, operator, b)| Expr::Binary(a, operator, b)),
                (boxed(), method, boxed()).prop_map(|(a, method, b)| Expr::Method(a, method, b)),
                (boxed(), boxed(), boxed(), boxed()).prop_map(move |(a, b, c, d)| Expr::If(less(a, b), c, d)),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::tests::seeded(300))]

        #[test]
        fn an_expression_reads_back_as_it_prints(expr in any_expr()) {
            prop_assert_eq!(Expr::parse(&expr.to_string()), Ok(expr));
        }
    }
}
