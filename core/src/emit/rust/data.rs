//! A program's data as Rust expressions that rebuild it.

use macrodyn_program::{
    Correlation, Distribution, Draw, Event, Exchange, Function, GatheredSum, Init, Instruction, IntegralResult,
    IntegralTensors, Integrand, IntegrandFactor, Layout, LinearSystem, Matrix, Nest, Operand, Operation, PairSum,
    Parameter, Pass, Profile, Routine, Sites, Size, Spectra, Step, Storage, Strided, Tape, Tensor, Watch, Watched,
};
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};

/// What those expressions need. Thousands of `vec!`s, each an inlined allocation, are slow to compile.
pub fn list_macro() -> TokenStream {
    quote! {
        macro_rules! list {
            ($($item:expr),*) => { to_vec([$($item),*]) };
        }
        #[inline(never)]
        fn to_vec<T, const N: usize>(items: [T; N]) -> Vec<T> {
            items.into()
        }
    }
}

pub trait ToRust {
    fn to_rust(&self) -> TokenStream;
}

impl ToRust for usize {
    fn to_rust(&self) -> TokenStream {
        Literal::usize_unsuffixed(*self).into_token_stream()
    }
}

/// With its enum, since a step and an operand have variants of the same names.
impl ToRust for Operation {
    fn to_rust(&self) -> TokenStream {
        match self {
            Self::Call(function, arguments) => {
                called(quote!(Operation::Call), &[function.to_rust(), arguments.to_rust()])
            }
            _ => format!("Operation::{self:?}").parse().expect("it is shown as it is written"),
        }
    }
}

impl ToRust for f64 {
    fn to_rust(&self) -> TokenStream {
        let sign = self.is_sign_negative().then(|| quote!(-));
        let magnitude: TokenStream = match self.abs() {
            Self::INFINITY => quote!(f64::INFINITY),
            magnitude if magnitude.is_nan() => quote!(f64::NAN),
            magnitude => format!("{magnitude:?}").parse().expect("a finite float prints as a literal"),
        };
        quote!(#sign #magnitude)
    }
}

impl ToRust for bool {
    fn to_rust(&self) -> TokenStream {
        quote!(#self)
    }
}

impl ToRust for String {
    fn to_rust(&self) -> TokenStream {
        quote!(#self.to_owned())
    }
}

impl<T: ToRust> ToRust for Vec<T> {
    fn to_rust(&self) -> TokenStream {
        let items = self.iter().map(T::to_rust);
        quote!(list![#(#items),*])
    }
}

impl<T: ToRust> ToRust for Option<T> {
    fn to_rust(&self) -> TokenStream {
        self.as_ref().map(T::to_rust).map_or_else(|| quote!(None), |value| quote!(Some(#value)))
    }
}

impl<T: ToRust> ToRust for (T, T) {
    fn to_rust(&self) -> TokenStream {
        let (first, second) = (self.0.to_rust(), self.1.to_rust());
        quote!((#first, #second))
    }
}

/// `Name { field: value, … }` from variables that have the fields' names.
macro_rules! fields {
    ($name:ident { $($field:ident),* }) => {{
        let fields = [$({
            let value = $field.to_rust();
            join(quote!($field), value)
        }),*];
        braced(quote!($name), &fields)
    }};
}

fn join(field: TokenStream, value: TokenStream) -> TokenStream {
    quote!(#field: #value)
}

fn braced(name: TokenStream, fields: &[TokenStream]) -> TokenStream {
    quote!(#name { #(#fields),* })
}

fn called(name: TokenStream, arguments: &[TokenStream]) -> TokenStream {
    quote!(#name(#(#arguments),*))
}

macro_rules! structs {
    ($($name:ident $(<$row:ident>)? { $($field:ident),* })*) => {$(
        impl$(<$row: ToRust>)? ToRust for $name$(<$row>)? {
            fn to_rust(&self) -> TokenStream {
                let Self { $($field),* } = self;
                fields!($name { $($field),* })
            }
        }
    )*};
}

/// The variants are written without their enum, so the generated code imports them.
macro_rules! enums {
    ($($name:ident: $($tuple:ident($($item:ident),*))* ; $($record:ident { $($field:ident),* })* ;)*) => {$(
        impl ToRust for $name {
            fn to_rust(&self) -> TokenStream {
                match self {
                    $(Self::$tuple($($item),*) => called(quote!($tuple), &[$($item.to_rust()),*]),)*
                    $(Self::$record { $($field),* } => fields!($record { $($field),* }),)*
                }
            }
        }
    )*};
}

macro_rules! plain_enums {
    ($($name:ident)*) => {$(
        impl ToRust for $name {
            fn to_rust(&self) -> TokenStream {
                format!("{}::{self:?}", stringify!($name)).parse().expect("it is shown as it is written")
            }
        }
    )*};
}

plain_enums!(Function Storage Distribution Watch Profile);

structs! {
    Layout { site_symmetric, sizes, parameters, states, constants, outputs, families, random, normalised }
    Size { name, value, group }
    Sites { group, fixed }
    Parameter { name, default, read_during_run }
    Tensor { name, shape, sizes, sites, storage, offset, overlap, levels }
    Spectra { tape, profiles, names, listed, parameters, break_parameters, are_directions }
    Init { tensor, draws, parameters, is_averaged, routine }
    Draw { distribution, target }
    Exchange { has_deltas, axes }
    Watched { name, kind, moves, routine }
    Event { condition, is_initial }
    Routine { steps, result, len }
    LinearSystem { name, unknowns, matrix, probe, image }
    Matrix { start, row_stride, column_stride }
    Nest { target, shape, symmetry, passes, result }
    Pass { loops, triangular, code }
    Correlation<Row> { covariances, norms, tilts }
    PairSum<Row> { extents, symmetric, value, tangent, weights }
    GatheredSum { target, lanes, sum }
    IntegralTensors { name, integrand, shape, arguments, results }
    IntegralResult { orders, symmetry, target }
    Integrand { factors }
    IntegrandFactor { tape, fields, parameters, order }
    Strided { start, strides }
    Tape { operations, results }
}

enums! {
    Operand: Number(value) Value(source) Along(source, along); ;
    Instruction: Correlations(sum);
        Load { start, strides, loop_strides }
        Combine { first, subtract, products, scales }
        Apply { function, arguments }
        Sum { term, weight };
    Step: Block(block) Fill(nest) Integrate(tensors) PairSums(sums) Renew(system);
        Map { function, source, target, len }
        Product { target, left, right, rows, inner, columns }
        Count { target, len }
        Move { source, target, len }
        Unpack { source, target, side, depth }
        Pack { source, target, side, depth }
        Solve { system, source, target, columns };
}
