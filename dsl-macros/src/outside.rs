//! A second copy of a probe, outside its function's `impl` of one of `core`'s traits.
//!
//! Inside such an `impl` the trait is in scope with no import, so a call of its methods cannot be
//! confirmed by the use of one. The copy is only type-checked.

use crate::context::{Context, Owner, allow_lints};
use crate::generics::mentions;
use crate::{imported_methods, sibling};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Block, FnArg, GenericParam, Signature, Stmt};

fn spelling(tokens: TokenStream) -> String {
    tokens.to_string().replace(char::is_whitespace, "")
}

/// Whether it names an associated type that none of `core`'s imported traits has, so that its trait
/// only shares a name with one.
fn has_foreign_type(signature: &Signature) -> bool {
    let written = spelling(quote!(#signature));
    let mut associated = written.split("Self::").skip(1);
    associated.any(|rest| !rest.starts_with("Output") && !rest.starts_with("Hasher"))
}

/// What an `impl` of a trait that is not in the prelude gives the function `source`: an import of
/// the trait, and the declaration and the definition of its associated type.
fn surroundings(implemented: &syn::Path, source: TokenStream) -> [TokenStream; 3] {
    let mut bare = implemented.clone();
    let mut owner = implemented.clone();
    let mut associated = format_ident!("Output");
    if let Some(last) = bare.segments.last_mut() {
        let arguments = std::mem::take(&mut last.arguments);
        if last.ident == "IndexMut" {
            owner = syn::parse_quote!(::core::ops::Index #arguments);
        } else if last.ident == "BuildHasher" {
            associated = format_ident!("Hasher");
        }
    }
    let import = quote!(use #bare as _;);
    if !spelling(source).contains(&format!("Self::{associated}")) {
        return [import, quote!(), quote!()];
    }
    [
        import,
        quote!(type #associated: ?::core::marker::Sized;),
        quote!(type #associated = <Self as #owner>::#associated;),
    ]
}

pub fn probe(
    context: &Context,
    signature: &Signature,
    block: &Block,
    probe: &TokenStream,
) -> Option<TokenStream> {
    let (Owner::Trait(implemented), Some(implementor)) = (&context.owner, context.implementor)
    else {
        return None;
    };
    let implemented: syn::Path = syn::parse2(implemented.clone()).ok()?;
    let name = implemented.segments.last()?.ident.to_string();
    let siblings = imported_methods::of_trait(&name)
        .map(|method| sibling::name(&format_ident!("{}", method.name)));
    let is_imported = mentions(probe, &Vec::from_iter(siblings)) && !has_foreign_type(signature);
    let [import, declared, defined] = match is_imported {
        true => surroundings(&implemented, quote!(#signature #block)),
        false => Default::default(),
    };
    // The supertrait gives `Self::Item` and the like their meaning.
    let supertrait = match name.as_str() {
        "Iterator" | "DoubleEndedIterator" | "ExactSizeIterator" => quote!(::core::iter::Iterator),
        "IntoIterator" => quote!(::core::iter::IntoIterator),
        "AsMut" | "AsRef" | "Clone" | "Into" | "Ord" | "PartialEq" | "PartialOrd" => quote!(),
        _ if is_imported => quote!(),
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
    let allow = allow_lints();
    Some(quote! {
        #allow
        const _: () = {
            use ::warpsmith::__private::{self as __w, excuse as __excuse};
            #import
            #(#constants)*
            trait __Outside<Generics>: #supertrait {
                #declared
                fn __probe();
            }
            impl #parameters __Outside<(#(#markers,)*)> for #implementor #bounds {
                #defined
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
