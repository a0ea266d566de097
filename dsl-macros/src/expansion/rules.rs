//! `#[device]` on a `macro_rules!`, and the *relay* through which rustc expands such macros for us.
//!
//! A marked macro gets a twin of each rule. The twin matches the same arguments, after a list of
//! further invocations and a list of expansions. It adds its own expansion to the second list, and
//! invokes the first of the others. The last of them is [`resume`].
//!
//! Each step counts towards rustc's recursion limit. So a macro is first offered `all` its
//! invocations, and takes them in one step if its first rule matches each.

use super::invocations::{self, Invocation, invokes};
use crate::body::is_standard_macro;
use crate::errors::Errors;
use crate::item::{invoked_by, is_one_of};
use proc_macro2::{Delimiter, Group, Ident, Literal, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Item, ItemMacro, Macro, Token};

/// What the arguments of a twin start with. rustc quotes it if a macro has none, and one fragment
/// can take only one of the two.
fn key(span: Span) -> TokenStream {
    let mut remedy = Literal::string("mark this macro #[device] to use it in device code");
    remedy.set_span(span);
    quote!(#remedy #remedy)
}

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

/// Stands for a transcriber that would give the wrong line, since a relay nests each invocation in
/// the first.
const HAS_LINE: &str =
    "in device code a macro cannot expand to `line!` or `column!`; pass it as an argument";

/// Whether statements have a `let` that those after them can see.
fn declares(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(name) => name == "let",
        TokenTree::Group(group) => {
            group.delimiter() != Delimiter::Brace && declares(group.stream())
        }
        _ => false,
    })
}

/// Whether a statement may start after these tokens of a rule, leaving out a macro's path and `!`.
fn may_start_statement(before: &[TokenTree]) -> bool {
    let is_path = |token| matches!(token, &TokenTree::Ident(_)) || is_one_of(token, ":$!");
    let path = before.iter().rev().take_while(|token| is_path(token));
    match &before[..before.len() - path.count()] {
        [] | [.., TokenTree::Group(_)] => true,
        // The end of a repetition, with or without a separator.
        [.., dollar, TokenTree::Group(_), _] | [.., dollar, TokenTree::Group(_), _, _]
            if is_one_of(dollar, "$") =>
        {
            true
        }
        [.., last] => is_one_of(last, ";"),
    }
}

/// Whether one of these statements may be another of the program's macros, which may be a `let`.
fn delegates(tokens: TokenStream) -> bool {
    let tokens = Vec::from_iter(tokens);
    tokens.iter().enumerate().any(|(at, token)| {
        let TokenTree::Group(group) = token else {
            return false;
        };
        let before = &tokens[..at];
        if before.last().is_some_and(|last| is_one_of(last, "$")) {
            return delegates(group.stream());
        }
        let is_operand = group.delimiter() != Delimiter::Brace
            && (tokens.get(at + 1)).is_some_and(|next| is_one_of(next, ".?+-*/%^&|<>=!"));
        invoked_by(before).is_some_and(|path| !is_standard_macro(&path))
            && may_start_statement(before)
            && !is_operand
    })
}

/// The rules that take part in a relay.
pub fn twins(rules: &[Rule]) -> TokenStream {
    let key = key(Span::call_site());
    let lists = quote!([[$($__next:tt)*] {$($__arguments:tt)*} $($__later:tt)*] [$($__done:tt)*]);
    let passing = |expansions| quote!($($__next)*! { #key [$($__later)*] [$($__done)* #expansions] $($__arguments)* });
    let places = ["line", "column"].map(|name| Ident::new(name, Span::call_site()));
    let mut twins = TokenStream::new();
    for (
        index,
        Rule {
            matcher,
            transcriber,
        },
    ) in rules.iter().enumerate()
    {
        let transcriber = match invokes(transcriber.clone(), &places) {
            true => &quote!(::core::compile_error!(#HAS_LINE)),
            false => transcriber,
        };
        // Expansions that are made together share their hygiene.
        if index == 0 && !declares(transcriber.clone()) && !delegates(transcriber.clone()) {
            let all = passing(quote!($({ $__number #transcriber })*));
            twins.extend(quote! {
                (#key #lists all $__path:tt $__also:tt $({ one $__number:tt #matcher })*) => { #all };
            });
        }
        let one = passing(quote!({ $__number #transcriber }));
        twins.extend(quote!((#key #lists one $__number:tt #matcher) => { #one };));
    }
    quote! {
        (#key $__verdict:ident) => { type $__verdict = (); };
        #twins
        (#key [$($__later:tt)*] $__done:tt all [$($__first:tt)*] $__path:tt {$($__call:tt)*} $($__others:tt)*) => {
            $($__first)*! { #key [$($__path $__others)* $($__later)*] $__done $($__call)* }
        };
    }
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
pub fn relay(attribute: &TokenStream, item: &Item, invocations: &[Invocation]) -> TokenStream {
    let mut steps: Vec<(&syn::Path, Vec<TokenStream>)> = Vec::new();
    // Expansions that are made together share their hygiene, so each pattern has a step to itself.
    let mut patterns = Vec::new();
    for (number, invocation) in invocations.iter().enumerate() {
        let Macro { path, tokens, .. } = &invocation.call;
        let number = Literal::usize_unsuffixed(number);
        let call = quote!({ one #number #tokens });
        // Two crates' `$crate`s are spelled alike.
        let spelling = quote!(#path).to_string();
        let is_same = |known: &syn::Path| {
            quote!(#known).to_string() == spelling
                && path.span().unwrap().file() == known.span().unwrap().file()
        };
        match steps.iter_mut().find(|(known, _)| is_same(known)) {
            _ if invocation.is_pattern => patterns.push((path, vec![call])),
            Some((_, calls)) => calls.push(call),
            None => steps.push((path, vec![call])),
        }
    }
    steps.extend(patterns);
    let checks = steps.iter().map(|(path, _)| {
        let key = key(path.span());
        quote_spanned! {path.span()=>
            const _: () = {
                type __Verdict = ::warpsmith::__private::UnmarkedMacro;
                {
                    #path! { #key __Verdict }
                    ::warpsmith::__private::marked_macro::<__Verdict>();
                }
            };
        }
    });
    let mut steps = steps.iter().map(|(path, calls)| match &calls[..] {
        [only] => (path, only.clone()),
        _ => (path, quote!({ all [#path] [#path] #(#calls)* })),
    });
    let Some((path, arguments)) = steps.next() else {
        return quote!(#attribute #item);
    };
    let arguments = groups(arguments).into_iter().map(|group| group.stream());
    let later = steps.map(|(path, arguments)| quote!([#path] #arguments));
    let key = key(path.span());
    quote! {
        #(#checks)*
        #path! {
            #key [#(#later)* [::warpsmith::__private::resume] { { #attribute } { #item } }] []
            #(#arguments)*
        }
    }
}

fn groups(tokens: TokenStream) -> Vec<Group> {
    let groups = tokens.into_iter().filter_map(|token| match token {
        TokenTree::Group(group) => Some(group),
        _ => None,
    });
    groups.collect()
}

/// The end of a relay: `key [] [expansions] {attribute} {item}`.
pub fn resume(tokens: TokenStream) -> TokenStream {
    let [_, expansions, attribute, item] = &groups(tokens)[..] else {
        return quote!(::core::compile_error!("only `#[device]` can invoke this"););
    };
    let mut numbered = Vec::from_iter(groups(expansions.stream()).iter().map(|expansion| {
        let mut tokens = expansion.stream().into_iter();
        let number = tokens
            .next()
            .and_then(|number| number.to_string().parse::<usize>().ok());
        (number, tokens.collect())
    }));
    numbered.sort_by_key(|(number, _)| *number);
    let expansions = numbered.into_iter().map(|(_, tokens)| tokens).collect();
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
