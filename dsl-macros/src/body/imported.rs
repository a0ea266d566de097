//! Calls of the methods of `core`'s traits that are not in the prelude, such as `a.add(b)`.
//!
//! A sibling that is always in scope would be chosen where its original is not. So a probe declares
//! the siblings that it may need itself, and they apply only if rustc finds their trait in scope.
//! A bound needs no import, so in generic code they always apply, and rustc confirms the call.

use crate::context::Owner;
use crate::generics::has_impl_trait;
use crate::imported_methods::{ImportedMethod, parsed};
use crate::sibling::{self, Kind};
use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::visit::{self, Visit};
use syn::{Block, FnArg, Generics, Ident, Item, Signature, Stmt, Visibility, parse_quote};

/// An expression of the type `Yes` if the method's trait is in scope, and otherwise `No`.
fn question(method: &ImportedMethod) -> TokenStream {
    let call = parsed::<TokenStream>(&method.question);
    quote!(__w::imported::answer(__w::imported::Asked.#call))
}

/// Whether a call may reach a trait that is not in scope at the start of the function.
pub fn may_reach_more(signature: &Signature, outer: &Generics, block: &Block) -> bool {
    struct Imports(bool);
    impl Visit<'_> for Imports {
        fn visit_item(&mut self, item: &Item) {
            self.0 |= matches!(item, Item::Use(_) | Item::Macro(_));
        }
    }
    let mut inner = Imports(false);
    for statement in &block.stmts {
        if !matches!(statement, Stmt::Item(_)) {
            visit::visit_stmt(&mut inner, statement);
        }
    }
    let is_anonymous =
        |input: &FnArg| matches!(input, FnArg::Typed(typed) if has_impl_trait(&typed.ty));
    inner.0
        || signature.inputs.iter().any(is_anonymous)
        || signature.generics.type_params().next().is_some()
        || outer.type_params().next().is_some()
}

/// Items that give the types which have a method its sibling. `is_open` is whether they do so even
/// if its trait is not in scope.
pub fn sibling(method: &ImportedMethod, is_open: bool) -> TokenStream {
    let local = format_ident!("__Sibling_{}", method.name);
    let gate = format_ident!("__GATE_{}", method.name);
    let bound = parsed::<TokenStream>(&method.bound);
    let parameter = method.parameter.map(parsed::<TokenStream>);
    let argument = parameter.as_ref().map(|_| quote!(__A));
    let declaration = sibling::of(
        &Visibility::Inherited,
        &parsed(&method.signature),
        &Owner::Trait(bound.clone()),
        Kind::OfCore(&parse_quote!(())),
    );
    let question = question(method);
    let applies = match is_open {
        true => quote!(true),
        false => quote!(__w::imported::holds(|| #question)),
    };
    quote! {
        const #gate: ::core::primitive::bool = #applies;
        trait #local<#parameter>: #bound { #declaration }
        impl<__T: #bound + ?::core::marker::Sized, #parameter> #local<#argument> for __T
        where
            __w::imported::Gate<#gate>: __w::imported::Admits<__T>,
        {
        }
    }
}

/// Dead code that fails to compile if the call in `slot` went to the method's sibling, and the
/// original goes to another method.
pub fn confirmation(method: &ImportedMethod, name: &Ident, slot: &Ident) -> TokenStream {
    let span = name.span();
    let argument = (method.arguments == 1).then(|| Ident::new("__argument", span));
    let parameter = argument
        .as_ref()
        .map(|_| quote!(_: impl ::core::marker::Sized));
    let call = quote_spanned!(span=> __w::tie(__result, __receiver.#name(#argument)););
    let question = question(method);
    let owner = Ident::new(&method.owner, span);
    let import = quote_spanned!(span=> use ::warpsmith::__private::imported::traits::#owner::*;);
    let reason = super::confirm::unmarked_namesake(name);
    let target = quote_spanned!(span=> (__receiver, __result));
    quote!(if false {
        loop {}
        let (_, #argument) = __w::replay_method(#slot);
        // An inherent method leaves the import unused.
        {
            #[deny(unused_imports, reason = #reason)]
            #import
            __excuse(#slot).__excuse();
            let #target = #slot.__if_nominal();
            #call
        }
        // With no import it must be a bound's method, and only that comes before a decoy.
        let #target = #slot.__unless_in_scope(#question);
        {
            struct ImportTheTraitOrCallTheMethodByItsPath;
            trait OrCallTheMethodByItsPath: ::core::marker::Sized {
                fn #name(self, #parameter) -> ImportTheTraitOrCallTheMethodByItsPath { loop {} }
            }
            impl<__T> OrCallTheMethodByItsPath for __T {}
            #call
        }
    })
}
