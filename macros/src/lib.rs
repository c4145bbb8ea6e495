//! The `model!` macro: tokens to the compiler, and its Rust back out.
//!
//! Internal to macrodyn; depend on the `macrodyn` crate instead.

mod header;
mod text;

use std::path::{Path, PathBuf};

use macrodyn_core::{Diagnostic, Errors, Options, Settings, Source, emit};
use proc_macro2::TokenStream;
use quote::quote;

use crate::{header::Header, text::Text};

/// Compiles a model to a struct. The `macrodyn` crate documents it.
#[proc_macro]
pub fn model(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse(input).map_or_else(syn::Error::into_compile_error, |header| expand(&header)).into()
}

fn expand(header: &Header) -> TokenStream {
    let text = Text::of(header.body.clone());
    let source = Source { folder: folder(header), ..Source::new("the macro", &text.text) };
    let assignments = header.sizes.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let options = Options { site_symmetric: header.site_symmetric, ..Options::default() };
    let settings = Settings { assignments, site_symmetric: header.site_symmetric, ..Settings::default() };
    let expansion = macrodyn_core::check(source, &settings).and_then(|mut model| {
        macrodyn_core::resolve(&mut model, &|_, _| None, Vec::new())?;
        let compiled = macrodyn_core::compile(&macrodyn_core::lower(&model)?, &options)?;
        let items = emit::rust::items(&model, &compiled, &header.attributes, &header.visibility, &header.name);
        let written = written(header, &model.sources, &settings.assignments);
        Ok((quote!(#items #written), model.sources))
    });
    let (items, sources) = expansion.unwrap_or_else(|errors| {
        let messages = errors.diagnostics.iter().map(|diagnostic| compile_error(diagnostic, &errors, header, &text));
        (messages.chain([header.stub()]).collect(), errors.sources.clone())
    });
    // Including a file makes cargo rebuild when it changes.
    let files = sources.iter().filter_map(|source| source.path.as_deref()?.to_str());
    quote!(#items #(const _: &[u8] = include_bytes!(#files);)*)
}

/// The text as the struct keeps it. Only a model that uses files needs to know where it was built.
fn written(header: &Header, sources: &[Source], sizes: &[String]) -> TokenStream {
    let (name, text, site_symmetric) = (&header.name, &sources[0].text, header.site_symmetric);
    let uses_files = sources.iter().any(|source| source.path.is_some());
    let folder = std::path::absolute(sources[0].folder.join(".")).ok().filter(|_| uses_files).unwrap_or_default();
    let (title, folder) = (name.to_string(), folder.to_string_lossy());
    quote! {
        impl ::macrodyn::MacroModel for #name {
            const NAME: &'static str = #title;
            const TEXT: &'static str = #text;
            const FOLDER: &'static str = #folder;
            const SIZES: &'static [&'static str] = &[#(#sizes),*];
            const SITE_SYMMETRIC: bool = #site_symmetric;
        }
    }
}

/// The folder of the file that holds the macro, or else of its crate.
fn folder(header: &Header) -> PathBuf {
    let file = header.name.span().unwrap().local_file().filter(|file| file.exists());
    let own = file.as_deref().and_then(Path::parent).map(Path::to_owned);
    own.or_else(|| std::env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from)).unwrap_or_default()
}

/// An error at the user's tokens. One in a used file brings its own lines and carets.
fn compile_error(diagnostic: &Diagnostic, errors: &Errors, header: &Header, text: &Text) -> TokenStream {
    let help = diagnostic.help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
    let message = format!("{}{help}", diagnostic.message);

    let error = match (diagnostic.span, diagnostic.related.as_deref()) {
        (Some(span), None) if span.source == 0 => text.error(span, &message),
        (Some(span), Some((other, label))) if span.source == 0 && other.source == 0 => {
            let mut error = text.error(span, &message);
            error.combine(text.error(*other, label));
            error
        }
        (Some(span), Some((other, label))) if span.source == 0 => {
            let source = &errors.sources[other.source];
            let line = source.text[..other.start].matches('\n').count() + 1;
            text.error(span, &format!("{message}\nnote: {label}: {}, line {line}", source.name))
        }
        (Some(span), _) if errors.sources[span.source].is_setting => {
            let setting = errors.sources[..span.source].iter().filter(|source| source.is_setting).count();
            syn::Error::new(header.sizes[setting].0.span(), message)
        }
        _ => syn::Error::new(header.name.span(), diagnostic.render_unlabelled(&errors.sources)),
    };
    error.into_compile_error()
}
