//! A second copy of a probe, outside its function's `impl` of one of `core`'s traits.
//!
//! Inside such an `impl` the trait is in scope with no import, so a call of its methods cannot be
//! confirmed by the use of one. The copy is only type-checked.

use crate::context::{Context, Owner, allow_lints};
use crate::sibling;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Attribute, Block, FnArg, GenericParam, Signature, Stmt};

pub fn probe(
    context: &Context,
    attributes: &[Attribute],
    signature: &Signature,
    block: &Block,
    probe: &TokenStream,
) -> Option<TokenStream> {
    let (Owner::Trait(implemented), Some(implementor)) = (&context.owner, context.implementor)
    else {
        return None;
    };
    let implemented: syn::Path = syn::parse2(implemented.clone()).ok()?;
    // The supertrait gives `Self::Item` and the like their meaning.
    let supertrait = match implemented.segments.last()?.ident.to_string().as_str() {
        "Iterator" | "DoubleEndedIterator" | "ExactSizeIterator" => quote!(::core::iter::Iterator),
        "IntoIterator" => quote!(::core::iter::IntoIterator),
        "Clone" | "Into" | "Ord" | "PartialEq" | "PartialOrd" => quote!(),
        _ => return None,
    };
    let mut generics = context.generics.clone();
    generics
        .params
        .extend(signature.generics.params.iter().cloned());
    generics.make_where_clause().predicates.extend(
        signature
            .generics
            .where_clause
            .iter()
            .flat_map(|clause| clause.predicates.clone()),
    );
    let markers = generics.params.iter().map(|parameter| match parameter {
        GenericParam::Lifetime(syn::LifetimeParam { lifetime, .. }) => quote!(&#lifetime ()),
        GenericParam::Type(syn::TypeParam { ident, .. }) => quote!(*const #ident),
        GenericParam::Const(syn::ConstParam { ident, .. }) => {
            let marker = format_ident!("__Marks{ident}");
            quote!(#marker<#ident>)
        }
    });
    let constants = generics
        .const_params()
        .map(|syn::ConstParam { ident, ty, .. }| {
            let marker = format_ident!("__Marks{ident}");
            quote!(struct #marker<const VALUE: #ty>;)
        });
    let inputs = signature
        .inputs
        .iter()
        .filter(|input| matches!(input, FnArg::Typed(_)));
    let items = block
        .stmts
        .iter()
        .filter(|statement| matches!(statement, Stmt::Item(_)));
    let (parameters, _, bounds) = generics.split_for_impl();
    let conditions = sibling::conditions(attributes);
    let allow = allow_lints();
    Some(quote! {
        #conditions #allow
        const _: () = {
            use ::warpsmith::__private::{self as __w, excuse as __excuse};
            #(#constants)*
            trait __Outside<Generics>: #supertrait {
                fn __probe();
            }
            impl #parameters __Outside<(#(#markers,)*)> for #implementor #bounds {
                fn __probe() {
                    let _ = |#(#inputs),*| {
                        #(#items)*
                        #probe
                    };
                }
            }
        };
    })
}
