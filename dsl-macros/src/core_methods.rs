//! `#[core_methods]`: turns the signatures of `core`'s methods, listed in a trait, into their
//! siblings.
//!
//! A method with a body also becomes a function of the [library](crate::library), with its generics
//! erased. The compiler implements the others itself. `#[reveals(Fact)]` on a method reports one
//! more fact at each call.

use crate::context::{Owner as Parent, allow_lints};
use crate::errors::Errors;
use crate::{library, names, sibling};
use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{
    FnArg, Generics, ItemTrait, PathArguments, Signature, Token, TraitItem, TraitItemFn, Type,
    TypeParamBound, Visibility, parse_quote,
};

/// What the methods belong to.
pub enum Owner {
    /// `trait`: the first supertrait.
    Trait,
    /// `for V`: each number type `V`. The trait becomes an `impl` of its supertrait, a wrapper.
    Numbers(Type),
    /// A type, of which they are inherent methods.
    Type(Type),
}

impl Parse for Owner {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        if input.parse::<Option<Token![trait]>>()?.is_some() {
            Ok(Self::Trait)
        } else if input.parse::<Option<Token![for]>>()?.is_some() {
            input.parse().map(Self::Numbers)
        } else {
            input.parse().map(Self::Type)
        }
    }
}

pub fn expand(owner: Owner, mut declared: ItemTrait) -> TokenStream {
    let w = quote!(::warpsmith::__private);
    let mut errors = Errors::default();
    let supertrait = declared
        .supertraits
        .first()
        .map(ToTokens::to_token_stream)
        .unwrap_or_default();
    let mut siblings = Vec::new();
    let mut definitions = Vec::new();
    for method in std::mem::take(&mut declared.items) {
        let TraitItem::Fn(method) = method else {
            continue;
        };
        let signature = &method.sig;
        let reveals = method
            .attrs
            .iter()
            .find(|attribute| attribute.path().is_ident("reveals"));
        let reveals: Type = reveals
            .and_then(|reveals| errors.check(reveals.parse_args()))
            .unwrap_or(parse_quote!(()));
        let inherent = |receiver: Option<&Type>, visibility| {
            let signature = sibling::signature(
                signature,
                receiver,
                &quote!(#w::Declared<#w::Inherent, #w::Unconfirmed, #w::Named, #reveals>),
            );
            let allow = allow_lints();
            quote!(#allow #visibility #signature { loop {} })
        };
        let name = signature.ident.to_string();
        let (sibling, is_listed) = match &owner {
            Owner::Trait => {
                let parent = Parent::Trait(supertrait.clone());
                (
                    sibling::of(
                        &Visibility::Inherited,
                        signature,
                        &parent,
                        sibling::Kind::OfCore(&reveals),
                    ),
                    names::is_trait_method(&name),
                )
            }
            Owner::Numbers(number) => {
                let borrow = signature
                    .receiver()
                    .and_then(|receiver| receiver.reference.as_ref())
                    .map(|_| quote!(&));
                (
                    inherent(Some(&parse_quote!(#borrow #number)), quote!(pub)),
                    names::is_number_method(&name),
                )
            }
            Owner::Type(_) => (inherent(None, quote!()), true),
        };
        if !is_listed {
            errors.at(
                &signature.ident,
                "list this name in `names.rs`, so that its calls are confirmed",
            );
        }
        siblings.push(sibling);
        definitions.extend(definition(&owner, &declared, method));
    }

    if let Owner::Numbers(_) = owner {
        let generics = &declared.generics;
        return quote!(#errors impl #generics #supertrait { #(#siblings)* });
    }
    declared
        .items
        .extend(siblings.into_iter().map(TraitItem::Verbatim));
    quote!(#errors #declared #(#definitions)*)
}

/// The library's function for a method that has a body.
fn definition(owner: &Owner, declared: &ItemTrait, method: TraitItemFn) -> Option<TokenStream> {
    let (key, implementor) = match (owner, declared.supertraits.first()) {
        (Owner::Type(ty @ Type::Slice(_)), _) => ("slice".into(), ty.clone()),
        (Owner::Type(ty @ Type::Path(path)), _) => {
            (path.path.segments.last()?.ident.to_string(), ty.clone())
        }
        (Owner::Trait, Some(TypeParamBound::Trait(bound))) => {
            (bound.path.segments.last()?.ident.to_string(), any())
        }
        _ => return None,
    };
    let body = without_self(method.default?.into_token_stream());
    let mut erasure = Erasure {
        generics: [&declared.generics, &method.sig.generics],
        implementor,
    };
    let lifetimes = erasure.generics.into_iter().flat_map(Generics::lifetimes);
    let mut signature = Signature {
        generics: parse_quote!(<#(#lifetimes),*>),
        ..method.sig.clone()
    };
    if let Some(input) = signature.inputs.first_mut()
        && let FnArg::Receiver(syn::Receiver {
            reference,
            mutability,
            self_token,
            ty,
            ..
        }) = input
    {
        let mutability = mutability.filter(|_| reference.is_none());
        let name = without_self(self_token.to_token_stream());
        *input = parse_quote!(#mutability #name: #ty);
    }
    erasure.visit_signature_mut(&mut signature);
    let function = library::expand(
        &key,
        parse_quote!(#[allow(clippy::needless_lifetimes)] #signature #body),
    );
    Some(quote!(const _: () = { #function };))
}

fn any() -> Type {
    parse_quote!(::warpsmith::__private::Any)
}

/// The tokens with `this` for each `self`.
fn without_self(tokens: TokenStream) -> TokenStream {
    let renamed = tokens.into_iter().map(|token| match token {
        TokenTree::Ident(name) if name == "self" => Ident::new("this", name.span()).into(),
        TokenTree::Group(group) => {
            let mut renamed = Group::new(group.delimiter(), without_self(group.stream()));
            renamed.set_span(group.span());
            renamed.into()
        }
        other => other,
    });
    renamed.collect()
}

/// Replaces each generic type: by a function pointer if it is bounded as a closure, and otherwise
/// by the placeholder.
struct Erasure<'a> {
    generics: [&'a Generics; 2],
    implementor: Type,
}

fn erased(bounds: &Punctuated<TypeParamBound, Token![+]>) -> Type {
    let signature = bounds.iter().find_map(|bound| match bound {
        TypeParamBound::Trait(bound) => match &bound.path.segments.last()?.arguments {
            PathArguments::Parenthesized(signature) => Some(signature),
            _ => None,
        },
        _ => None,
    });
    signature.map_or_else(any, |signature| parse_quote!(fn #signature))
}

impl VisitMut for Erasure<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match &*ty {
            Type::ImplTrait(anonymous) => *ty = erased(&anonymous.bounds),
            Type::Path(syn::TypePath { path, .. }) => {
                let root = &path.segments[0].ident;
                let mut parameters = self
                    .generics
                    .iter()
                    .flat_map(|generics| generics.type_params());
                let replacement = match parameters.find(|parameter| parameter.ident == *root) {
                    Some(parameter) => Some(erased(&parameter.bounds)),
                    None => (root == "Self").then(|| self.implementor.clone()),
                };
                if let Some(replacement) = replacement {
                    *ty = if path.segments.len() > 1 {
                        any()
                    } else {
                        replacement
                    };
                }
            }
            _ => {}
        }
        visit_mut::visit_type_mut(self, ty);
    }
}
