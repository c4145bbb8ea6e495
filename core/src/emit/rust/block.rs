//! A block as a Rust function.

use std::collections::HashSet;

use itertools::Itertools;
use macrodyn_program::Function;
use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::{data::ToRust, identifier};
use crate::{
    language::formula::Binding,
    schedule::block::{Block, Scalar},
};

/// An expression of more operations than this gets a `let` of its own.
const INLINE_OPERATIONS: usize = 12;

/// Names that the generated module has other uses for.
#[rustfmt::skip]
const RESERVED: [&str; 5] = ["w", "None", "Some", "Ok", "Err"];

#[derive(Clone)]
struct Code {
    tokens: TokenStream,
    binding: Binding,
    operations: usize,
}

impl Code {
    fn bracketed(&self, needed: Binding) -> TokenStream {
        let tokens = &self.tokens;
        if self.binding >= needed { tokens.clone() } else { quote!((#tokens)) }
    }
}

pub fn function(name: &Ident, block: &Block, workspace: usize) -> TokenStream {
    let readers = block
        .values
        .iter()
        .flat_map(|(scalar, _)| scalar.operands())
        .chain(block.stores.iter().map(|store| store.1))
        .counts();
    let mut taken: HashSet<String> = RESERVED.map(String::from).into();
    let (mut values, mut lets) = (Vec::<Code>::new(), Vec::new());
    for (position, (scalar, own_name)) in block.values.iter().enumerate() {
        let code = expression(&scalar.map(|operand| &values[operand]));
        let is_number = matches!(scalar, Scalar::Number(_));
        let is_inlined = own_name.is_none()
            && (readers[&position] == 1 || code.operations == 0)
            && code.operations <= INLINE_OPERATIONS;
        if is_number || is_inlined {
            values.push(code);
            continue;
        }
        let mut name = own_name.clone().unwrap_or_else(|| format!("t{position}"));
        while !taken.insert(identifier(&name).to_string()) {
            name.push('_');
        }
        let (name, value) = (identifier(&name), code.tokens);
        lets.push(quote!(let #name = #value;));
        values.push(Code { tokens: quote!(#name), binding: Binding::Atom, operations: 0 });
    }
    let stores = block.stores.iter().map(|(slot, value)| {
        let (slot, value) = (slot.to_rust(), &values[*value].tokens);
        quote!(w[#slot] = #value;)
    });
    let workspace = workspace.to_rust();
    quote! {
        pub fn #name(w: &mut [f64]) {
            let w = &mut w[..#workspace];
            #(#lets)*
            #(#stores)*
        }
    }
}

/// Floating-point sums and products do not associate, so a right operand keeps its brackets.
fn expression(scalar: &Scalar<&Code>) -> Code {
    let infix = |left: &Code, symbol: TokenStream, right: &Code, binding: Binding| {
        let tighter = if binding == Binding::Sum { Binding::Product } else { Binding::Power };
        let (left, right) = (left.bracketed(binding), right.bracketed(tighter));
        (quote!(#left #symbol #right), binding)
    };
    let (tokens, binding) = match scalar {
        Scalar::Number(bits) => (f64::from_bits(*bits).to_rust(), Binding::Power),
        Scalar::Load(slot) => {
            let slot = slot.to_rust();
            (quote!(w[#slot]), Binding::Atom)
        }
        Scalar::Negate(only) => {
            let only = only.bracketed(Binding::Atom);
            (quote!(-#only), Binding::Power)
        }
        Scalar::Add(left, right) => infix(left, quote!(+), right, Binding::Sum),
        Scalar::Subtract(left, right) => infix(left, quote!(-), right, Binding::Sum),
        Scalar::Multiply(left, right) => infix(left, quote!(*), right, Binding::Product),
        Scalar::Call(Function::Divide, sides) => infix(sides[0], quote!(/), sides[1], Binding::Product),
        Scalar::Call(function @ (Function::Sqrt | Function::InverseSqrt), radicand) => {
            let radicand = radicand[0].bracketed(Binding::Atom);
            match function {
                Function::Sqrt => (quote!(#radicand.sqrt()), Binding::Atom),
                _ => (quote!(1.0 / #radicand.sqrt()), Binding::Product),
            }
        }
        Scalar::Call(function, arguments) => {
            let (function, arguments) = (function.to_rust(), arguments.iter().map(|argument| &argument.tokens));
            (quote!(#function.apply(&[#(#arguments),*])), Binding::Atom)
        }
    };
    let operands = scalar.operands();
    let operations =
        operands.iter().map(|operand| operand.operations).sum::<usize>() + usize::from(!operands.is_empty());
    Code { tokens, binding, operations }
}
