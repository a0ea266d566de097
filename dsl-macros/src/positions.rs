//! The order in which rustc tries types for a method's `self`, as `impl`s of `Reaches`.

use crate::body::EARLIER;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// How many references a receiver's method can be behind.
const DEPTH: usize = 3;
/// How many steps can lead to it, if one is the program's own `Deref`.
const DEREFS: usize = 2;

/// A type, as the mutability of each reference in front of its base, outermost first.
#[derive(Clone, PartialEq)]
struct Shape {
    references: Vec<bool>,
    /// Whether the base is the slice of an array.
    is_unsized: bool,
}

impl Shape {
    fn borrowed(&self, mutable: bool) -> Self {
        Self {
            references: [&[mutable], &self.references[..]].concat(),
            ..*self
        }
    }

    fn tokens(&self, base: &TokenStream) -> TokenStream {
        let references = self.references.iter().map(|mutable| {
            if *mutable {
                quote!(&'a mut)
            } else {
                quote!(&'a)
            }
        });
        if self.is_unsized {
            quote!(#(#references)* [T])
        } else {
            quote!(#(#references)* #base)
        }
    }
}

/// Each step of dereferencing is tried as it is, borrowed, and borrowed mutably. Last, an array is
/// taken as a slice.
fn tried(receiver: &[bool], is_array: bool) -> Vec<Shape> {
    let steps = (0..=receiver.len()).map(|peeled| Shape {
        references: receiver[peeled..].to_vec(),
        is_unsized: false,
    });
    let slice = is_array.then(|| Shape {
        references: Vec::new(),
        is_unsized: true,
    });
    let mut order: Vec<Shape> = Vec::new();
    for step in steps.chain(slice) {
        for shape in [step.clone(), step.borrowed(false), step.borrowed(true)] {
            let is_value = !shape.is_unsized || !shape.references.is_empty();
            if is_value && !order.contains(&shape) {
                order.push(shape);
            }
        }
    }
    order
}

/// For a receiver with these references, or for the target of so many calls of `Deref`.
fn implementations(receiver: &[bool], derefs: usize, is_array: bool) -> TokenStream {
    let before = Vec::from_iter((0..3 * derefs).map(|index| format_ident!("Before{index}")));
    let (generics, base) = if is_array {
        (quote!(#(#before,)* T, const N: usize), quote!([T; N]))
    } else {
        (quote!(#(#before,)* T: ?Sized), quote!(T))
    };
    let order = tried(receiver, is_array);
    let mut written = Shape {
        references: receiver.to_vec(),
        is_unsized: false,
    }
    .tokens(&base);
    if derefs > 0 {
        written = quote!(Behind<(#(#before,)*), #written>);
    }
    // Any other case is one with a shorter receiver, whose `T` is itself a reference.
    let is_new = |chosen: &Shape| match (is_array, &chosen.references[..]) {
        (true, _) => chosen.is_unsized,
        (false, []) => true,
        (false, [mutable]) => receiver.last() != Some(mutable),
        _ => false,
    };
    let generics = |chosen: &Shape| match chosen.references.is_empty() && receiver.is_empty() {
        true => quote!(#(#before,)* T),
        false => quote!('a, #generics),
    };
    let cases = order
        .iter()
        .enumerate()
        .filter(|(_, chosen)| is_new(chosen))
        .filter_map(|(count, chosen)| {
            let (bare, references): (Vec<_>, Vec<_>) = order[..count]
                .iter()
                .partition(|shape| shape.references.is_empty());
            let fillers =
                (0..EARLIER.checked_sub(before.len() + references.len())?).map(|_| quote!(X));
            let references = references.iter().map(|shape| shape.tokens(&base));
            let bare = if bare.is_empty() {
                quote!(NoValue)
            } else {
                base.clone()
            };
            let generics = generics(chosen);
            let chosen = chosen.tokens(&base);
            Some(quote! {
                impl<#generics> Reaches<#chosen> for #written {
                    type References<X> = (#(#before,)* #(#references,)* #(#fillers,)*);
                    type Bare = #bare;
                }
            })
        });
    quote!(#(#cases)*)
}

pub fn expand() -> TokenStream {
    let receivers = (0..=DEPTH).flat_map(|depth| (0..1 << depth).map(move |bits| (depth, bits)));
    let direct = receivers.map(|(depth, bits)| {
        let receiver: Vec<_> = (0..depth).map(|index| bits >> index & 1 == 1).collect();
        (receiver, 0)
    });
    let overloaded = (1..=DEREFS).map(|derefs| (Vec::new(), derefs));
    let cases = direct.chain(overloaded).flat_map(|(receiver, derefs)| {
        [false, true].map(|is_array| implementations(&receiver, derefs, is_array))
    });
    cases.collect()
}
