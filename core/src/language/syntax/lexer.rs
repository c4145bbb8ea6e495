//! Text to tokens, forgiving of what editors and pasting leave behind.

use num_bigint::BigInt;
use unicode_normalization::UnicodeNormalization;

use crate::{
    language::{Diagnostic, Span},
    limits,
    rational::Rational,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Name(String),
    Number(Rational),
    Text(String),
    Symbol(&'static str),
    /// Text that has been reported already.
    Invalid,
    End,
}

/// Each spelling and the symbol that it stands for, longer ones first.
#[rustfmt::skip]
const SYMBOLS: &[(&str, &str)] = &[
    ("**", "^"), ("..", ".."), ("+=", "+="), ("-=", "-="), ("−=", "-="), ("==", "=="), ("!=", "!="),
    ("<=", "<="), (">=", ">="), ("≤", "<="), ("≥", ">="), ("<", "<"), (">", ">"), ("=", "="),
    ("+", "+"), ("-", "-"), ("−", "-"), ("–", "-"), ("*", "*"), ("×", "*"), ("∗", "*"), ("/", "/"), ("^", "^"),
    ("(", "("), (")", ")"), ("[", "["), ("]", "]"), ("{", "{"), ("}", "}"), (",", ","), (";", ";"), (":", ":"),
    ("~", "~"), ("∼", "~"), ("'", "'"), ("’", "'"), ("′", "'"), ("″", "''"), ("”", "''"),
];

const SUPERSCRIPTS: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹";

struct Lexer<'a> {
    text: &'a str,
    source: usize,
    start: usize,
    position: usize,
}

/// The tokens of a text, ending in [`Token::End`]. It gives up once there are more than the limit.
pub fn tokens(text: &str, source: usize, errors: &mut Vec<Diagnostic>) -> Vec<(Token, Span)> {
    let mut lexer = Lexer { text, source, start: 0, position: 0 };
    let mut tokens = Vec::new();
    while tokens.last().is_none_or(|(token, _)| *token != Token::End) {
        let token = if tokens.len() > limits::TOKENS { Ok(Token::End) } else { lexer.next() };
        let token = token.unwrap_or_else(|error| {
            errors.push(error);
            Token::Invalid
        });
        tokens.push((token, lexer.span()));
    }
    tokens
}

fn starts_name(character: char) -> bool {
    character == '_' || unicode_ident::is_xid_start(character)
}

fn continues_name(character: char) -> bool {
    character != '·' && !is_blank(character) && unicode_ident::is_xid_continue(character)
}

fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{1a}')
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    fn span(&self) -> Span {
        Span { source: self.source, start: self.start, end: self.position }
    }

    fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self.span(), message)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.position += if found { prefix.len() } else { 0 };
        found
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|character| !wanted(character)).unwrap_or(rest.len());
        self.position += length;
        &rest[..length]
    }

    fn skip_blanks_and_comments(&mut self) -> Result<(), Diagnostic> {
        loop {
            self.take_while(is_blank);
            self.start = self.position;
            if self.eat("//") || self.eat("#") {
                self.take_while(|character| character != '\n');
            } else if self.eat("/*") {
                let unclosed = self.error("this comment is never closed").help("end it with `*/`");
                let end = self.rest().find("*/");
                self.position += end.map_or(self.rest().len(), |end| end + 2);
                end.ok_or(unclosed)?;
            } else {
                return Ok(());
            }
        }
    }

    fn next(&mut self) -> Result<Token, Diagnostic> {
        self.skip_blanks_and_comments()?;
        let mut ahead = self.rest().chars();
        let Some(first) = ahead.next() else { return Ok(Token::End) };
        if first.is_ascii_digit() || first == '.' && ahead.next().is_some_and(|next| next.is_ascii_digit()) {
            return self.number();
        }
        if starts_name(first) {
            let name = self.take_while(continues_name);
            if name.chars().count() > limits::NAME {
                return Err(self
                    .error(format!("this name is longer than the limit of {} characters", limits::NAME))
                    .past_limit());
            }
            return Ok(Token::Name(name.nfc().collect()));
        }
        if self.eat("\"") || self.eat("“") {
            let text = self.take_while(|character| !matches!(character, '"' | '”' | '\n'));
            if self.eat("\"") || self.eat("”") {
                return Ok(Token::Text(text.to_owned()));
            }
            return Err(self.error("this quotation mark is never closed"));
        }
        if let Some((_, symbol)) = SYMBOLS.iter().find(|(spelling, _)| self.eat(spelling)) {
            return Ok(Token::Symbol(symbol));
        }
        self.position += first.len_utf8();
        Err(self.stray(first))
    }

    fn stray(&self, character: char) -> Diagnostic {
        if matches!(character, '\u{fffd}' | '\0') {
            return self.error("this is not UTF-8 text").help("save the file as UTF-8");
        }
        let error = self.error(format!("`{}` has no meaning here", character.escape_debug()));
        if let Some(power) = SUPERSCRIPTS.chars().position(|digit| digit == character) {
            return error.help(format!("write `^{power}` for a power, or `{power}` as part of a name"));
        }
        match character {
            '·' | '⋅' | '•' | '.' => error.help("write `dot(J, B)` for an overlap, or `*` for a product"),
            '₀'..='₉' => error.help("write indices in square brackets, as in `Q[1,2]`"),

            '⟨' | '⟩' => error.help("write an average as `avg(…)`"),
            '√' => error.help("write `sqrt(…)`"),
            '∑' => error.help("write `sum(j, …)`"),
            '&' | '|' | '!' => error.help("conditions take `and`, `or` and `not`; a magnitude is `abs(…)`"),
            '%' => error.help("a comment starts with `//` or `#`"),
            _ => error,
        }
    }

    fn digits(&mut self) -> String {
        if !self.rest().starts_with(|character: char| character.is_ascii_digit()) {
            return String::new();
        }
        self.take_while(|character| character.is_ascii_digit() || character == '_').replace('_', "")
    }

    fn exponent(&mut self) -> i64 {
        let before = self.position;
        if self.eat("e") || self.eat("E") {
            let negative = self.eat("-") || self.eat("−") || self.eat("–");
            if !negative {
                self.eat("+");
            }
            let digits = self.digits();
            if !digits.is_empty() {
                let magnitude = i64::from(digits.parse().unwrap_or(i32::MAX));
                return if negative { -magnitude } else { magnitude };
            }
        }
        self.position = before;
        0
    }

    fn number(&mut self) -> Result<Token, Diagnostic> {
        let whole = self.digits();
        let fraction = if !self.rest().starts_with("..") && self.eat(".") { self.digits() } else { String::new() };
        let exponent = self.exponent();
        let written = &self.text[self.start..self.position];
        if self.rest().starts_with(starts_name) {
            let name = self.take_while(continues_name);
            return Err(self
                .error("a number runs into a name")
                .help(format!("for a product, write `{written} * {name}`")));
        }
        let digits = whole + &fraction;
        if digits.len() > 400 {
            return Err(self.error("this number has more than 400 digits"));
        }
        let mantissa: BigInt = digits.parse().expect("a number starts with a digit");
        if mantissa == BigInt::ZERO {
            return Ok(Token::Number(mantissa.into()));
        }
        let exponent = exponent - fraction.len() as i64;
        if !format!("{digits}e{exponent}").parse().is_ok_and(|value: f64| value.is_finite() && value != 0.0) {
            return Err(self.error("this number is outside the range of 64-bit floats, 5e-324 to 1.7e308"));
        }
        Ok(Token::Number(Rational::from_integer(10.into()).pow(exponent as i32) * mantissa))
    }
}
