//! Where a marked function stands, and how generated code there names and calls it.

use crate::generics::turbofish;
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Generics, Signature, Type};

/// How a function's own body can name it.
pub enum Owner {
    Module,
    Type,
    /// A trait or an `impl` of one, with the trait's path.
    Trait(TokenStream),
}

impl Owner {
    pub fn item(&self, signature: &Signature) -> TokenStream {
        let mut name = signature.ident.clone();
        let generics = turbofish(&signature.generics);
        match self {
            Self::Module => {
                // This hygiene keeps a parameter of the same name from hiding the function.
                name.set_span(Span::mixed_site());
                quote!(#name #generics)
            }
            Self::Type => quote!(Self::#name #generics),
            Self::Trait(owner) => quote!(<Self as #owner>::#name #generics),
        }
    }
}

/// Where a function is declared.
pub struct Context<'a> {
    pub owner: Owner,
    /// Those of its `impl` or trait.
    pub generics: &'a Generics,
    /// The type of its `impl`.
    pub implementor: Option<&'a Type>,
    pub is_library: bool,
    /// Whether it is inside a method of a trait's `impl`.
    pub is_nested: bool,
}

impl<'a> Context<'a> {
    /// For a free function. `none` is empty.
    pub fn free(none: &'a Generics) -> Self {
        Self {
            owner: Owner::Module,
            generics: none,
            implementor: None,
            is_library: false,
            is_nested: false,
        }
    }
}

/// Silences lints in generated code. The original is linted as usual.
pub fn allow_lints() -> TokenStream {
    quote! {
        #[allow(warnings, unused, nonstandard_style, deprecated, overflowing_literals, unused_results)]
        #[allow(unused_qualifications, trivial_casts, trivial_numeric_casts, elided_lifetimes_in_paths, mismatched_lifetime_syntaxes, unreachable_pub, single_use_lifetimes)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
    }
}

/// A call of the function itself, for code that never runs.
pub fn item_call(signature: &Signature, arguments: &[TokenStream]) -> TokenStream {
    let call = quote!(__item(#(#arguments),*));
    if signature.unsafety.is_some() {
        quote!(unsafe { #call })
    } else {
        call
    }
}
