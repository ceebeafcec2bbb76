//! A cursor over the words and punctuation of one string.

use super::Parsed;

const MAX_BYTES: usize = 4096;
const MAX_NESTING: usize = 32;

#[derive(Clone)]
pub(super) struct Tokens<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Tokens<'a> {
    /// Runs `parse`, which must use all of `text`.
    pub fn parse_all<T>(text: &'a str, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if text.len() > MAX_BYTES {
            return Err(format!("it is longer than the limit of {MAX_BYTES} bytes"));
        }
        let mut tokens = Self { rest: text.trim_start(), depth: 0 };
        let value = parse(&mut tokens)?;
        if tokens.rest.is_empty() { Ok(value) } else { Err(tokens.expected("the end")) }
    }

    /// The next token: a word, a two-character operator or one character. Empty at the end.
    pub fn peek(&self) -> &'a str {
        let word = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.rest.len());
        let length = match self.rest.get(..2) {
            _ if word > 0 => word,
            Some("->" | "==" | "!=" | "<=" | ">=" | ".." | "<<" | ">>" | "||" | "&&" | "::") => 2,
            _ => self.rest.chars().next().map_or(0, char::len_utf8),
        };
        &self.rest[..length]
    }

    pub fn advance(&mut self) -> &'a str {
        let token = self.peek();
        self.rest = self.rest[token.len()..].trim_start();
        token
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// Takes one `>`, which may be half of `>>`.
    pub fn close_angle(&mut self) -> Parsed<()> {
        let rest = self.rest.strip_prefix('>').ok_or_else(|| self.expected("`>`"))?;
        self.rest = rest.trim_start();
        Ok(())
    }

    /// The token after the `)` that closes the next token, which is `(`.
    pub fn after_brackets(&self) -> &'a str {
        let (mut ahead, mut depth) = (self.clone(), 0);
        loop {
            match ahead.advance() {
                "(" => depth += 1,
                ")" if depth > 1 => depth -= 1,
                ")" | "" => return ahead.peek(),
                _ => {}
            }
        }
    }

    /// The token after the next.
    pub fn peek_second(&self) -> &'a str {
        let mut ahead = self.clone();
        ahead.advance();
        ahead.peek()
    }

    pub fn word(&mut self, what: &str) -> Parsed<&'a str> {
        if super::names::is_identifier(self.peek()) { Ok(self.advance()) } else { Err(self.expected(what)) }
    }

    pub fn quoted(&mut self) -> Parsed<&'a str> {
        let split = self.rest.strip_prefix('"').and_then(|inside| inside.split_once('"'));
        let (text, rest) = split.ok_or_else(|| self.expected("text in double quotes"))?;
        self.rest = rest.trim_start();
        Ok(text)
    }

    /// Runs `parse` one level deeper, so that no input can overflow the stack.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return Err(format!("it is nested deeper than the limit of {MAX_NESTING} levels"));
        }
        self.depth += 1;
        let value = parse(self);
        self.depth -= 1;
        value
    }

    /// Items separated by commas, up to and including `close`. A last comma is allowed.
    pub fn list<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items: Vec<T> = Vec::new();
        while !self.eat(close) {
            items.push(self.nested(&item)?);
            if !self.eat(",") && self.peek() != close {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    pub fn expected(&self, what: &str) -> String {
        if self.rest.is_empty() {
            return format!("expected {what}, but the text ends");
        }
        format!("expected {what} at `{}`", self.rest.chars().take(24).collect::<String>())
    }
}
