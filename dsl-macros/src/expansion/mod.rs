//! Has rustc resolve the `#[cfg]`s and the program's own macros in an item, before it is lowered.
//!
//! An attribute gets its item unexpanded, and cannot ask rustc to expand a part. But it can give
//! tokens that rustc expands to the same attribute again, on an item with less left to do. The host
//! then compiles the very code that the device does.

mod conditions;
mod invocations;
mod local;
mod rules;

use crate::errors::Errors;
use proc_macro2::TokenStream;
use quote::quote;
pub use rules::{mark, resume};
use syn::Item;

/// Tokens that take the next step, if one is left. `attribute` is the one that is being expanded.
pub fn step(attribute: &TokenStream, item: &mut Item, errors: &mut Errors) -> Option<TokenStream> {
    if let Some(alternatives) = conditions::alternatives(attribute, item) {
        return Some(alternatives);
    }
    let definitions = local::hoist(item, errors);
    let invocations = invocations::list(item);
    if invocations.is_empty() {
        local::finish(item, errors);
        return None;
    }
    let relay = rules::relay(attribute, item, &invocations);
    Some(quote!(#definitions #relay))
}
