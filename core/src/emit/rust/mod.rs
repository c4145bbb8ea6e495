//! A compiled model as Rust items: its struct, its accessors, its blocks and its program.

mod block;
mod data;

use itertools::Itertools;
use macrodyn_program::{Layout, Storage, Tensor};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};

use self::data::{ToRust, list_macro};
use crate::{language::tree::Model, schedule::Compiled};

/// A name from a model as a Rust identifier: raw if it is a keyword, or else with a `_`.
pub(super) fn identifier(name: &str) -> Ident {
    if name.trim_end_matches('_').is_empty() || ["self", "Self", "super", "crate"].contains(&name.trim_end_matches('_'))
    {
        format_ident!("{name}_")
    } else if name == "gen" || syn::parse_str::<Ident>(name).is_err() {
        Ident::new_raw(name, Span::call_site())
    } else {
        Ident::new(name, Span::call_site())
    }
}

/// The operation counts, a line each.
fn counts(compiled: &Compiled) -> [String; 5] {
    let program = &compiled.program;
    let jacobian_product = [&program.linearise[..], &program.tangent.steps].concat();
    [
        format!("right-hand side: {}", compiled.cost(&program.rhs.steps)),
        format!("outputs: {}", compiled.cost(&program.outputs.steps)),
        format!("Jacobian product: {}", compiled.cost(&jacobian_product)),
        format!("once for a run: {}", compiled.cost(&program.prepare)),
        format!("workspace: {} numbers", program.workspace),
    ]
}

/// What the macro would expand to, as a formatted file headed by its operation counts.
pub fn file(model: &Model, compiled: &Compiled, name: &str) -> String {
    let items = items(model, compiled, &TokenStream::new(), &quote!(pub), &identifier(name));
    let file = syn::parse2(items).expect("the printer writes valid Rust");
    counts(compiled).iter().map(|line| format!("// {line}\n")).join("") + "\n" + &prettyplease::unparse(&file)
}

/// The macro's expansion, for a struct with these attributes, this visibility and this name.
pub fn items(
    model: &Model,
    compiled: &Compiled,
    attributes: &TokenStream,
    visibility: &TokenStream,
    name: &Ident,
) -> TokenStream {
    let layout = &compiled.program.layout;
    let point = format_ident!("{name}Point", span = name.span());
    let (definition, implementation) = parameters(model, layout, name);
    let accessors = layout.outputs.iter().chain(layout.tensors()).filter(|own| !own.is_of_grid()).map(accessor);
    let system = system(compiled);
    let description = if attributes.to_string().contains("doc") {
        None
    } else {
        Some(quote!(#[doc = " A compiled model. Its fields are its parameters."]))
    };
    let point_description = format!(" The values of a `{name}` at one time.");
    quote! {
        #attributes
        #description
        #[derive(Clone, Debug, PartialEq)]
        #[allow(non_snake_case)]
        #visibility struct #name #definition

        #[doc = #point_description]
        #[derive(Clone, Debug)]
        #visibility struct #point(::macrodyn::Point);

        #[allow(dead_code, non_snake_case, clippy::all, clippy::pedantic, clippy::nursery)]
        const _: () = {
            impl #point {
                /// The time.
                pub fn alpha(&self) -> f64 {
                    self.0.alpha()
                }
                #(#accessors)*
            }

            impl ::core::convert::From<::macrodyn::Point> for #point {
                fn from(point: ::macrodyn::Point) -> Self {
                    Self(point)
                }
            }

            impl ::core::convert::AsRef<::macrodyn::Point> for #point {
                fn as_ref(&self) -> &::macrodyn::Point {
                    &self.0
                }
            }

            impl #name {
                /// The equations with these parameters, to evaluate or to give schedules and a start.
                pub fn problem(&self) -> ::macrodyn::Problem<#point> {
                    static SYSTEM: ::std::sync::LazyLock<::macrodyn::internal::System> =
                        ::std::sync::LazyLock::new(generated::system);
                    let (parameters, sites) = self.settings();
                    ::macrodyn::internal::problem(&SYSTEM, &parameters, &sites)
                }

                /// An integration from the model's own start, to be given an end and solved.
                pub fn run<'a>(&self) -> ::macrodyn::Run<'a, #point> {
                    self.problem().run()
                }
            }

            #implementation

            mod generated {
                #system
            }
        };
    }
}

/// The struct's fields, and the impls that fill and read them.
fn parameters(model: &Model, layout: &Layout, name: &Ident) -> (TokenStream, TokenStream) {
    let (mut fields, mut defaults, mut values) = (Vec::new(), Vec::new(), Vec::new());
    let mut field = |name: &Ident, description: String, kind: TokenStream, default: TokenStream| {
        fields.push(quote!(#[doc = #description] pub #name: #kind));
        defaults.push(quote!(#name: #default));
    };
    let mut sites = Vec::new();
    for size in layout.groups() {
        let name = identifier(&size.name);
        field(&name, " The number of sites.".to_owned(), quote!(usize), size.value.to_rust());
        sites.push(quote!(self.#name));
    }
    for (parameter, declared) in layout.parameters.iter().zip(&model.parameters) {
        let (name, written) =
            (identifier(&parameter.name), model.text(declared.value.span).split_whitespace().join(" "));
        if let Some(default) = parameter.default {
            field(&name, format!(" By default `{written}`."), quote!(f64), default.to_rust());
            values.push(quote!(Some(self.#name)));
        } else {
            field(&name, format!(" `None` follows `{written}`."), quote!(::core::option::Option<f64>), quote!(None));
            values.push(quote!(self.#name));
        }
    }
    let (count, groups) = (values.len().to_rust(), sites.len().to_rust());
    let implementation = quote! {
        impl #name {
            fn settings(&self) -> ([::core::option::Option<f64>; #count], [usize; #groups]) {
                ([#(#values),*], [#(#sites),*])
            }
        }

        impl ::core::default::Default for #name {
            fn default() -> Self {
                Self { #(#defaults),* }
            }
        }
    };
    (quote!({ #(#fields),* }), implementation)
}

fn accessor(tensor: &Tensor) -> TokenStream {
    let (name, text) = (identifier(&tensor.name), &tensor.name);
    let (description, kind, method) = match (tensor.storage, tensor.shape.len()) {
        (_, 0) => ("value", quote!(f64), quote!(scalar)),
        (Storage::Patterns, _) if tensor.column_names() == [text.clone()] => {
            ("value on every site", quote!(f64), quote!(scalar))
        }
        (Storage::Patterns, 2) if tensor.patterns().are_of_one_group() => {
            ("two values", quote!(::macrodyn::SiteMatrix), quote!(site_matrix))
        }
        (Storage::Patterns, _) => {
            ("value for each pattern of equal indices", quote!(::macrodyn::nalgebra::DVector<f64>), quote!(vector))
        }
        (_, 1) => ("components", quote!(::macrodyn::nalgebra::DVector<f64>), quote!(vector)),
        (_, 2) => ("components", quote!(::macrodyn::nalgebra::DMatrix<f64>), quote!(matrix)),
        _ => (
            "components, with the first half of the indices as the row,",
            quote!(::macrodyn::nalgebra::DMatrix<f64>),
            quote!(matrix),
        ),
    };
    let description = format!(" The {description} of `{text}`.");
    quote! {
        #[doc = #description]
        pub fn #name(&self) -> #kind {
            self.0.#method(#text).expect("the model has this tensor")
        }
    }
}

fn system(compiled: &Compiled) -> TokenStream {
    let program = &compiled.program;
    let names = (0..compiled.blocks.len()).map(|block| format_ident!("block_{block}")).collect_vec();
    let blocks =
        names.iter().zip(&compiled.blocks).map(|(name, block)| block::function(name, block, program.workspace));
    // A function for each field keeps each small enough to compile quickly.
    let parts = [
        (quote!(layout), quote!(Layout), program.layout.to_rust()),
        (quote!(mean_squares), quote!(Vec<usize>), program.mean_squares.to_rust()),
        (quote!(fixed_groups), quote!(Vec<usize>), program.fixed_groups.to_rust()),
        (quote!(inits), quote!(Vec<Init>), program.inits.to_rust()),
        (quote!(prepare), quote!(Vec<Step>), program.prepare.to_rust()),
        (quote!(rhs), quote!(Routine), program.rhs.to_rust()),
        (quote!(outputs), quote!(Routine), program.outputs.to_rust()),
        (quote!(events), quote!(Vec<Event>), program.events.to_rust()),
        (quote!(stop), quote!(Routine), program.stop.to_rust()),
        (quote!(switches), quote!(Routine), program.switches.to_rust()),
        (quote!(branches), quote!(Routine), program.branches.to_rust()),
        (quote!(branch_rates), quote!(Routine), program.branch_rates.to_rust()),
        (quote!(exchanges), quote!(Vec<Exchange>), program.exchanges.to_rust()),
        (quote!(linearise), quote!(Vec<Step>), program.linearise.to_rust()),
        (quote!(tangent), quote!(Routine), program.tangent.to_rust()),
        (quote!(watched), quote!(Vec<Watched>), program.watched.to_rust()),
        (quote!(spectra), quote!(Option<Spectra>), program.spectra.to_rust()),
        (quote!(systems), quote!(Vec<LinearSystem>), program.systems.to_rust()),
    ];
    let fields = parts.iter().map(|(name, ..)| quote!(#name: #name()));
    let functions = parts.iter().map(|(name, kind, value)| quote!(fn #name() -> #kind { #value }));
    let (is_timed, needs_real_overlaps, list_macro) = (program.is_timed, program.needs_real_overlaps, list_macro());
    let [workspace, work, locks, pulses] =
        [program.workspace, program.work, program.locks, program.pulses].map(|count| count.to_rust());
    let jumps = compiled.jumps.iter().map(|own| system(own));
    let with_jumps = compiled.jumps.as_ref().map(|_| quote!(.with_jumps(Some(jumps::system()))));
    quote! {
        #![allow(unused_imports)]
        use ::macrodyn::internal::program::{Instruction::*, Operand::*, Step::*, *};
        #list_macro

        pub fn system() -> ::macrodyn::internal::System {
            let program = Program { workspace: #workspace, work: #work,
                is_timed: #is_timed, needs_real_overlaps: #needs_real_overlaps, locks: #locks, pulses: #pulses, #(#fields,)* has_stop: false, adjoint: Adjoint::default() };
            ::macrodyn::internal::System::with_functions(program, &[#(blocks::#names),*])#with_jumps
        }

        #(mod jumps { #jumps })*

        #(#functions)*

        mod blocks {
            use super::{Function, Rectified};
            #(#blocks)*
        }
    }
}
