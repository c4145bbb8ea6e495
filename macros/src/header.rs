//! The macro's first line: `pub struct Name(K = 3, M = 2);`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{
    Attribute, Ident, LitInt, Token, Visibility,
    ext::IdentExt,
    parse::{Parse, ParseStream},
};

pub struct Header {
    pub attributes: TokenStream,
    pub visibility: TokenStream,
    pub name: Ident,
    pub sizes: Vec<(Ident, String)>,
    pub site_symmetric: bool,
    /// The model's statements.
    pub body: TokenStream,
}

impl Parse for Header {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?.iter().map(ToTokens::to_token_stream).collect();
        let visibility = input.parse::<Visibility>()?.into_token_stream();
        if !input.peek(Token![struct]) {
            return Err(input.error("a model starts with its struct, as in `pub struct Name(K = 3, M = 2);`"));
        }
        input.parse::<Token![struct]>()?;
        let name = input.parse()?;
        let (mut sizes, mut site_symmetric) = (Vec::new(), false);
        if input.peek(syn::token::Paren) {
            let list;
            syn::parenthesized!(list in input);
            while !list.is_empty() {
                let word = list.call(Ident::parse_any)?.unraw();
                if word == "symmetric" && !list.peek(Token![=]) {
                    site_symmetric = true;
                } else {
                    let value = list.parse::<Token![=]>().and_then(|_| list.parse::<LitInt>());
                    let value = value.map_err(|error| {
                        syn::Error::new(error.span(), "expected a size, as in `K = 3`, or `symmetric`")
                    })?;
                    sizes.push((word, value.base10_digits().to_owned()));
                }
                if !list.is_empty() {
                    list.parse::<Token![,]>()?;
                }
            }
        }
        input.parse::<Token![;]>()?;
        Ok(Self { attributes, visibility, name, sizes, site_symmetric, body: input.parse()? })
    }
}

impl Header {
    /// The struct of a model that has errors, so that naming it raises no more.
    pub fn stub(&self) -> TokenStream {
        let Self { visibility, name, .. } = self;
        quote!(#[allow(dead_code)] #[derive(Clone, Debug, Default)] #visibility struct #name {})
    }
}
