//! The macro's tokens as text, so that one lexer and one parser serve files and macros.

use proc_macro2::{Delimiter, Spacing, Span, TokenStream, TokenTree};

#[derive(Default)]
pub struct Text {
    pub text: String,
    /// Where each token starts in the text, and where the user wrote it.
    tokens: Vec<(usize, Span)>,
    /// Whether the last token was the first character of an operator such as `+=`.
    is_joined: bool,
}

impl Text {
    pub fn of(tokens: TokenStream) -> Self {
        let mut text = Self::default();
        // Not recursive, so that the parser is the one to refuse deep nesting.
        let mut open = vec![(tokens.into_iter().peekable(), None)];
        while let Some((tokens, closer)) = open.last_mut() {
            match tokens.next() {
                // A doc comment arrives as an attribute.
                Some(TokenTree::Punct(hash))
                    if hash.as_char() == '#' && matches!(tokens.peek(), Some(TokenTree::Group(_))) =>
                {
                    tokens.next();
                }
                Some(TokenTree::Group(group)) => {
                    let [first, last] = match group.delimiter() {
                        Delimiter::Parenthesis => ["(", ")"],
                        // An expression that another macro passed in stays one value.
                        Delimiter::None if group.stream().into_iter().count() > 1 => ["(", ")"],
                        Delimiter::None => ["", ""],
                        Delimiter::Bracket => ["[", "]"],
                        Delimiter::Brace => ["{", "}"],
                    };
                    text.push(first, group.span_open());
                    open.push((group.stream().into_iter().peekable(), Some((last, group.span_close()))));
                }
                Some(TokenTree::Punct(symbol)) => {
                    text.push(&symbol.to_string(), symbol.span());
                    text.is_joined = symbol.spacing() == Spacing::Joint;
                }
                Some(word) => text.push(word.to_string().trim_start_matches("r#"), word.span()),
                None => {
                    if let Some((last, span)) = *closer {
                        text.push(last, span);
                    }
                    open.pop();
                }
            }
        }
        text
    }

    /// Tokens that touch in the source touch here, since Rust cuts `.5` and `1.e-3` apart.
    fn push(&mut self, token: &str, span: Span) {
        if let Some((_, last)) = self.tokens.last().filter(|_| !self.is_joined) {
            let (end, start) = (last.unwrap().end(), span.unwrap().start());
            if end.line() != start.line() {
                self.text.push('\n');
            } else if end.column() != start.column() {
                self.text.push(' ');
            }
        }
        self.is_joined = false;
        self.tokens.push((self.text.len(), span));
        self.text.push_str(token);
    }

    /// An error that spans the tokens of a part of the text.
    pub fn error(&self, part: macrodyn_core::Span, message: &str) -> syn::Error {
        let token_at = |byte: usize| {
            self.tokens.iter().rfind(|token| token.0 <= byte).map_or_else(Span::call_site, |token| token.1)
        };
        let ends = [part.start.min(part.end.saturating_sub(1)), part.end.saturating_sub(1)];
        let marks = ends.map(|byte| TokenTree::from(proc_macro2::Ident::new("_", token_at(byte))));
        syn::Error::new_spanned(TokenStream::from_iter(marks), message)
    }
}
