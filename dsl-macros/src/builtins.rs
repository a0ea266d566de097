//! Siblings for the methods of `core`, which the compiler implements itself.

use crate::function::sibling_name;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{ItemTrait, ReturnType, TraitItem, Type, parse_quote};

/// Gives each declared method a sibling's name, result and body. `#[callee(…)]` says what it reports, if that is not
/// a plain `Builtin`.
///
/// A trait with `#[inherent(T)]` becomes an `impl` of the wrapper on which a probe looks up the methods of numbers.
pub fn expand(mut item: ItemTrait) -> TokenStream {
    let inherent = item.attrs.iter().find(|attribute| attribute.path().is_ident("inherent"));
    let number: Option<Type> = inherent.and_then(|attribute| attribute.parse_args().ok());
    let mut methods = Vec::new();
    for method in std::mem::take(&mut item.items) {
        let TraitItem::Fn(method) = method else {
            item.items.push(method);
            continue;
        };
        let mut signature = method.sig;
        let receiver = number.clone().or_else(|| Some(*signature.receiver()?.ty.clone())).unwrap_or(parse_quote!(()));
        let result = match &signature.output {
            ReturnType::Default => quote!(()),
            ReturnType::Type(_, ty) => quote!(#ty),
        };
        let callee = method.attrs.iter().find(|attribute| attribute.path().is_ident("callee"));
        let callee: Type = callee
            .and_then(|attribute| attribute.parse_args().ok())
            .unwrap_or_else(|| parse_quote!(Builtin<#receiver, #result>));
        signature.ident = sibling_name(&signature.ident);
        signature.output = parse_quote!(-> Call<#result, #callee>);
        methods.push(quote!(#signature { conjure() }));
    }

    let ItemTrait { generics, supertraits, .. } = &item;
    if number.is_some() {
        let bounds = &generics.where_clause;
        return quote!(impl #generics #supertraits #bounds { #(pub #methods)* });
    }
    item.items.extend(methods.into_iter().map(TraitItem::Verbatim));
    quote!(#item)
}
