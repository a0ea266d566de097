//! Has rustc confirm that a method's sibling is that of the method which the original calls.
//!
//! No Rust expression names the method that `receiver.name(…)` resolves to. rustc tries a list of
//! types for `self`, made by dereferencing and borrowing the receiver, and for each the inherent
//! methods before those of traits. It does the same for the sibling, so the two can only differ if
//! a method with no sibling comes first:
//!
//! | It comes first by | What shows it |
//! | --- | --- |
//! | An earlier type for `self` | A *decoy* of that name, called on each earlier type, is not what rustc picks. |
//! | Being inherent, beside one of `core`'s traits | The real call leaves an import of those traits unused. |
//! | Being inherent or of a bound, beside a marked trait | The real call does not raise the lint that the trait's would. |
//!
//! [`super::imported`] adds to this for the traits that are not in the prelude.
//!
//! Where lints are off, the compiler still finds a marked method missing if nothing else has had it
//! instantiated.
//!
//! The real calls are *replayed* on conjured arguments, in a closure that is compiled and never
//! run. That is also what has rustc instantiate, and so register, everything that the probe's calls
//! lead to.

use super::Lowering;
use crate::{imported_methods, names};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{AngleBracketedGenericArguments, Ident};
use warpsmith_tree::FactIndex;

/// How many references can come before the type that is chosen for `self`. So can one type that is
/// none.
pub const EARLIER: usize = 8;

/// The reason that a lint gives, if a call is of an inherent namesake.
pub fn unmarked_namesake(name: &Ident) -> String {
    format!(
        "Rust calls an unmarked `{name}` here, in place of the trait's; \
         mark its `impl` `#[device]`, or name the trait, as in `Trait::{name}(…)`"
    )
}

pub struct Call {
    fact: FactIndex,
    slot: Ident,
    /// Without a method's receiver.
    arguments: usize,
    method: Option<(Ident, Option<AngleBracketedGenericArguments>)>,
}

impl Call {
    pub fn function(fact: FactIndex, slot: Ident, arguments: usize) -> Self {
        Self {
            fact,
            slot,
            arguments,
            method: None,
        }
    }

    pub fn method(
        fact: FactIndex,
        slot: Ident,
        arguments: usize,
        name: Ident,
        turbofish: Option<AngleBracketedGenericArguments>,
    ) -> Self {
        Self {
            fact,
            slot,
            arguments,
            method: Some((name, turbofish)),
        }
    }

    fn decoys(&self) -> Option<TokenStream> {
        let slot = &self.slot;
        let (name, _) = self.method.as_ref()?;
        let receivers: Vec<_> = (0..EARLIER)
            .map(|index| format_ident!("__self{index}", span = name.span()))
            .collect();
        let earlier = quote!((&&&&&&&#slot).__earlier::<&dyn __Nothing>());
        Some(quote_spanned! {name.span()=>
            let ((#(#receivers),*), __bare) = #earlier;
            __w::unclaimed(((#(#receivers.#name()),*), __bare.#name()));
        })
    }

    /// Whether its replay has names that an item could hide.
    pub fn has_turbofish(&self) -> bool {
        matches!(self.method, Some((_, Some(_))))
    }

    /// Whether it may be of a method of one of `core`'s traits.
    fn needs_import(&self) -> bool {
        self.method
            .as_ref()
            .is_some_and(|(name, _)| names::is_trait_method(&name.unraw().to_string()))
    }

    /// The method that it may be of, among those of `core`'s traits that must be imported.
    fn imported(&self) -> Option<&'static imported_methods::ImportedMethod> {
        let (name, _) = self.method.as_ref()?;
        imported_methods::named(&name.unraw().to_string())
            .filter(|method| method.arguments == self.arguments)
    }

    /// The `loop {}` after the call keeps rustc from compiling what only ties its result.
    fn replay(&self, announced: Option<&Ident>) -> TokenStream {
        let slot = &self.slot;
        let arguments: Vec<_> = (0..self.arguments)
            .map(|index| format_ident!("__argument{index}", span = slot.span()))
            .collect();
        let Some((name, turbofish)) = &self.method else {
            return quote_spanned!(slot.span()=> {
                let (__function, (#(#arguments,)*)) = __w::replay_function(#slot);
                __w::returned(#slot, __function(#(#arguments),*), loop {});
            });
        };
        let call = quote_spanned! {name.span()=>
            let (__receiver, #(#arguments,)*) = __w::replay_method(#slot);
            __w::gives(#slot, __receiver.#name #turbofish(#(#arguments),*), loop {});
        };
        let reason = unmarked_namesake(name);
        let imported = self
            .imported()
            .map(|method| super::imported::confirmation(method, name, slot));
        // rustc reports neither lint at the tokens of another crate's macro.
        let expectation =
            quote_spanned!(name.span()=> #[expect(deprecated_in_future, reason = #reason)]);
        let import = self.needs_import().then(|| {
            let import = quote_spanned!(name.span()=> use ::warpsmith::__private::core_traits::*;);
            quote!(#[deny(unused_imports, reason = #reason)] #import __excuse(#slot).__excuse();)
        });
        // Inside a method, rustc does not raise that method's own lint.
        let announcement = match announced.is_some_and(|own| own.unraw() == name.unraw()) {
            true => quote_spanned!(name.span()=> __w::Announces::__announce(&#slot);),
            false => quote_spanned!(name.span()=> #slot.__announce();),
        };
        quote!({
            #[deny(unfulfilled_lint_expectations)]
            #expectation
            {
                #call
                #announcement
                #import
            };
            #imported
        })
    }
}

impl Lowering<'_> {
    /// An expression that confirms the calls so far. It must have the same traits in scope, and
    /// come after them.
    pub(super) fn confirmation(&mut self) -> Option<TokenStream> {
        let calls = std::mem::take(&mut self.calls);
        if calls.is_empty() {
            return None;
        }
        self.checks_imports |= calls.iter().any(Call::needs_import);
        for method in calls.iter().filter_map(Call::imported) {
            self.checks_imports = true;
            if !self.imported.iter().any(|known| known.name == method.name) {
                self.imported.push(method);
            }
        }
        let mut names: Vec<_> = calls
            .iter()
            .filter_map(|call| Some(&call.method.as_ref()?.0))
            .collect();
        names.sort_by_cached_key(|name| name.unraw());
        names.dedup_by_key(|name| name.unraw());
        let decoys = calls.iter().filter_map(Call::decoys);
        let decoys = (!names.is_empty()).then(|| {
            quote!(if false {
                trait MarkTheOtherCandidateOrCallTheMethodByItsPath: ::core::marker::Sized {
                    #(fn #names(self) -> __w::Unclaimed { loop {} })*
                }
                impl<T> MarkTheOtherCandidateOrCallTheMethodByItsPath for T {}
                // It fills the places that a call has no type for, and its own methods come before
                // any other.
                trait __Nothing {
                    #(fn #names(&self) -> __w::Unclaimed;)*
                }
                loop {}
                #(#decoys)*
            })
        });
        // Each has an arm of its own, since one may not return.
        let numbers = (0..calls.len()).map(Literal::usize_unsuffixed);
        let replays = calls.iter().map(|call| call.replay(self.announced));
        let closure = quote!(move || {
            #decoys
            unsafe { match __w::conjure::<usize>() { #(#numbers => #replays)* _ => {} } }
        });
        let slots = self.slots.recall(calls.iter().map(|call| call.fact));
        let (_, compiled) = self.slots.through("compiled", closure);
        Some(quote!({ #slots #compiled }))
    }
}
