//! Finds the standard derives on a type. The compiler does what they do, since it cannot see the
//! code that they write.

use crate::attributes::is_inert;
use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{DeriveInput, Ident, Path, Token};

const STANDARD: [&str; 8] = [
    "Clone",
    "Copy",
    "Debug",
    "Default",
    "Hash",
    "Ord",
    "PartialEq",
    "PartialOrd",
];

#[derive(Default)]
pub struct Derives {
    pub names: Vec<Ident>,
    /// rustc makes `Clone` a copy if there are no type parameters, and it has seen `Copy` derived
    /// by then.
    pub clones_by_copy: bool,
    /// Statements that fail to compile if one of them is another derive, imported under a standard
    /// name.
    pub checks: TokenStream,
}

fn standard_name(path: &Path) -> Option<&Ident> {
    let root = &path.segments.first()?.ident;
    let name = &path.segments.last()?.ident;
    (STANDARD.iter().any(|standard| name == standard)
        && (root == name || root == "core" || root == "std"))
        .then_some(name)
}

pub fn standard(item: &DeriveInput) -> Derives {
    let mut derives = Derives::default();
    let mut bare = Vec::new();
    let mut has_other_derive = false;
    for attribute in &item.attrs {
        if !attribute.path().is_ident("derive") {
            // Another macro may drop the derives that follow it. After another derive, this is
            // taken for its helper.
            if has_other_derive
                || is_inert(&attribute.meta)
                || ["repr", "non_exhaustive"]
                    .iter()
                    .any(|name| attribute.path().is_ident(name))
            {
                continue;
            }
            break;
        }
        let paths = attribute
            .parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated)
            .unwrap_or_default();
        let is_other = |path: &Path| standard_name(path).is_none() && !path.is_ident("Eq");
        has_other_derive |= paths.iter().any(is_other);
        let has = |derives: &Derives, wanted| derives.names.iter().any(|name| name == wanted);
        let had_clone = has(&derives, "Clone");
        for (path, name) in paths
            .iter()
            .filter_map(|path| Some((path, standard_name(path)?)))
        {
            derives.names.push(name.clone());
            bare.extend(path.get_ident().cloned());
        }
        if !had_clone && has(&derives, "Clone") {
            derives.clones_by_copy =
                has(&derives, "Copy") && item.generics.type_params().next().is_none();
        }
    }
    derives.checks = checks(&bare);
    derives
}

/// rustc finds a name ambiguous when a glob import and an outer scope disagree on it.
fn checks(names: &[Ident]) -> TokenStream {
    let has = |wanted: &str| names.iter().any(|name| name == wanted);
    let supertraits = [
        (has("Copy") && !has("Clone"), quote!(::core::clone::Clone)),
        (has("Ord"), quote!(::core::cmp::Eq)),
        (
            has("Ord") && !has("PartialOrd"),
            quote!(::core::cmp::PartialOrd),
        ),
        (
            (has("Ord") || has("PartialOrd")) && !has("PartialEq"),
            quote!(::core::cmp::PartialEq),
        ),
    ];
    let supertraits = supertraits
        .into_iter()
        .filter(|(is_missing, _)| *is_missing)
        .map(|(_, path)| path);
    quote! {
        use ::warpsmith::__private::standard_derives::*;
        #[derive(#(#names,)* #(#supertraits,)*)]
        struct __Derived;
    }
}
