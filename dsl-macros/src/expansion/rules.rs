//! `#[device]` on a `macro_rules!`, and the *relay* through which rustc expands such macros for us.
//!
//! A marked macro gets a twin of each rule. The twin matches the same arguments, after a list of
//! further invocations and a list of expansions. It adds its own expansion to the second list, and
//! invokes the first of the others. The last of them is [`resume`].

use super::invocations;
use crate::errors::Errors;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use std::collections::BTreeMap;
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Item, ItemMacro, Macro, Token};

/// One `(matcher) => { transcriber }`.
pub struct Rule {
    pub matcher: TokenStream,
    pub transcriber: TokenStream,
}

fn group(input: ParseStream) -> syn::Result<TokenStream> {
    input.parse::<Group>().map(|group| group.stream())
}

pub fn parse(definition: &Macro) -> syn::Result<Vec<Rule>> {
    let rule = |input: ParseStream| {
        let matcher = group(input)?;
        input.parse::<Token![=>]>()?;
        let transcriber = group(input)?;
        Ok(Rule {
            matcher,
            transcriber,
        })
    };
    definition.parse_body_with(|input: ParseStream| {
        let rules = input.parse_terminated(rule, Token![;])?;
        Ok(rules.into_iter().collect())
    })
}

/// The rules that take part in a relay. The first tells that the macro has them.
pub fn twins(rules: &[Rule]) -> TokenStream {
    let twins = rules.iter().map(|Rule { matcher, transcriber }| {
        quote! {
            (
                @__device [[$($__next:tt)*] {$($__arguments:tt)*} $($__later:tt)*] [$($__done:tt)*]
                #matcher
            ) => {
                $($__next)*! { @__device [$($__later)*] [$($__done)* { #transcriber }] $($__arguments)* }
            };
        }
    });
    quote!((@__device $__verdict:ident) => { type $__verdict = (); }; #(#twins)*)
}

/// The twins come first, since a rule of the user's may match anything.
pub fn mark(mut definition: ItemMacro, errors: &mut Errors) -> TokenStream {
    let twins = errors
        .check(parse(&definition.mac))
        .map(|rules| twins(&rules));
    let own = &definition.mac.tokens;
    definition.mac.tokens = quote!(#twins #own);
    quote!(#[allow(unused_macro_rules)] #definition)
}

/// Tokens that expand to `item` with its `invocations` expanded, and with `attribute` on it.
pub fn relay(attribute: &TokenStream, item: &Item, invocations: &[Macro]) -> TokenStream {
    let [first, later @ ..] = invocations else {
        return quote!(#attribute #item);
    };
    let later = later
        .iter()
        .map(|Macro { path, tokens, .. }| quote!([#path] { #tokens }));
    let paths = invocations.iter().rev().map(|call| &call.path);
    let distinct = BTreeMap::from_iter(paths.map(|path| (quote!(#path).to_string(), path)));
    let checks = distinct.into_values().map(|path| {
        quote_spanned! {path.span()=>
            const _: () = {
                type __Verdict = ::warpsmith::__private::UnmarkedMacro;
                {
                    #path! { @__device __Verdict }
                    ::warpsmith::__private::marked_macro::<__Verdict>();
                }
            };
        }
    });
    let Macro { path, tokens, .. } = first;
    let key = quote_spanned!(path.span()=> @__device);
    quote! {
        #(#checks)*
        #path! {
            #key [#(#later)* [::warpsmith::__private::resume] { { #attribute } { #item } }] []
            #tokens
        }
    }
}

/// The end of a relay: `@__device [] [expansions] {attribute} {item}`.
pub fn resume(tokens: TokenStream) -> TokenStream {
    let groups = |tokens: TokenStream| -> Vec<Group> {
        let groups = tokens.into_iter().filter_map(|token| match token {
            TokenTree::Group(group) if group.delimiter() != Delimiter::None => Some(group),
            _ => None,
        });
        groups.collect()
    };
    let [_, expansions, attribute, item] = &groups(tokens)[..] else {
        return quote!(::core::compile_error!("only `#[device]` can invoke this"););
    };
    let expansions = groups(expansions.stream());
    let expansions = expansions.iter().map(Group::stream).collect();
    let mut errors = Errors::default();
    let replaced = errors
        .check(crate::item::parse(&item.stream()))
        .map(|item| invocations::replace(&attribute.stream(), item, expansions, &mut errors));
    // An invocation whose expansion was not understood would come round again.
    if errors.count() > 0 {
        errors.into_token_stream()
    } else {
        quote!(#replaced)
    }
}
