//! Integer expressions over a kernel's arguments, and comparisons of them.

use std::fmt;

use super::Parsed;
use super::tokens::Tokens;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Expr {
    Literal(u32),
    Name(String),
    /// `name[..]`: each element of a slice in turn.
    Each(String),
    /// An operator of `+ - * / %`.
    Binary(Box<Expr>, &'static str, Box<Expr>),
    DivCeil(Box<Expr>, Box<Expr>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Condition {
    pub left: Expr,
    pub comparison: &'static str,
    pub right: Expr,
}

/// Operators from the loosest binding to the tightest.
const LEVELS: [&[&str]; 2] = [&["+", "-"], &["*", "/", "%"]];

impl Expr {
    pub fn parse(text: &str) -> Parsed<Self> {
        Tokens::parse_all(text, Self::read)
    }

    pub(super) fn read(tokens: &mut Tokens) -> Parsed<Self> {
        Self::read_level(tokens, 0)
    }

    fn read_level(tokens: &mut Tokens, level: usize) -> Parsed<Self> {
        let Some(operators) = LEVELS.get(level) else { return Self::read_operand(tokens) };
        let mut left = Self::read_level(tokens, level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| tokens.eat(operator)) {
            left = Self::Binary(left.into(), operator, Self::read_level(tokens, level + 1)?.into());
        }
        Ok(left)
    }

    fn read_operand(tokens: &mut Tokens) -> Parsed<Self> {
        let mut operand = if tokens.peek() == "(" {
            Self::read_bracketed(tokens)?
        } else if tokens.peek().starts_with(|c: char| c.is_ascii_digit()) {
            let digits = tokens.advance();
            let value = digits.replace('_', "").parse();
            Self::Literal(value.map_err(|_| format!("`{digits}` is not a whole number up to {}", u32::MAX))?)
        } else {
            let name = tokens.word("a name or a whole number")?.to_owned();
            if tokens.eat("[") {
                tokens.expect("..")?;
                tokens.expect("]")?;
                Self::Each(name)
            } else {
                Self::Name(name)
            }
        };
        while tokens.eat(".") {
            tokens.expect("div_ceil")?;
            operand = Self::DivCeil(operand.into(), Self::read_bracketed(tokens)?.into());
        }
        Ok(operand)
    }

    fn read_bracketed(tokens: &mut Tokens) -> Parsed<Self> {
        tokens.expect("(")?;
        let inner = tokens.nested(Self::read)?;
        tokens.expect(")")?;
        Ok(inner)
    }

    /// The literals, names and `name[..]`, from left to right.
    pub fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::Binary(left, _, right) | Self::DivCeil(left, right) => [left.leaves(), right.leaves()].concat(),
            leaf => vec![leaf],
        }
    }

    pub fn name(&self) -> Option<&str> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.leaves().iter().any(|leaf| leaf.name() == Some(name))
    }

    /// Writes the expression with only the brackets that it needs, and each leaf as `leaf` spells it.
    pub fn render(&self, leaf: &dyn Fn(&Self) -> String) -> String {
        let operand = |side: &Self, level: usize| {
            if side.level() < level { format!("({})", side.render(leaf)) } else { side.render(leaf) }
        };
        match self {
            Self::Binary(left, operator, right) => {
                format!("{} {operator} {}", operand(left, self.level()), operand(right, self.level() + 1))
            }
            Self::DivCeil(left, right) => format!("{}.div_ceil({})", operand(left, self.level()), right.render(leaf)),
            _ => leaf(self),
        }
    }

    fn level(&self) -> usize {
        let Self::Binary(_, operator, _) = self else { return LEVELS.len() };
        usize::from(LEVELS[1].contains(operator))
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Literal(value) => write!(out, "{value}"),
            Self::Name(name) => out.write_str(name),
            Self::Each(name) => write!(out, "{name}[..]"),
            _ => out.write_str(&self.render(&Self::to_string)),
        }
    }
}

impl Condition {
    pub fn parse(text: &str) -> Parsed<Self> {
        Tokens::parse_all(text, |tokens| {
            let left = Expr::read(tokens)?;
            let comparison = ["==", "!=", "<=", ">=", "<", ">"].into_iter().find(|sign| tokens.eat(sign));
            let comparison = comparison.ok_or_else(|| tokens.expected("a comparison such as `==` or `<`"))?;
            Ok(Self { left, comparison, right: Expr::read(tokens)? })
        })
    }

    pub fn leaves(&self) -> Vec<&Expr> {
        [self.left.leaves(), self.right.leaves()].concat()
    }

    /// The slice whose elements the condition is about, if any.
    pub fn slice(&self) -> Option<&str> {
        self.leaves().into_iter().find_map(|leaf| if let Expr::Each(name) = leaf { Some(name.as_str()) } else { None })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {} {}", self.left, self.comparison, self.right)
    }
}
