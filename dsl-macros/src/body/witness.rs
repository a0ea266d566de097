//! Has rustc resolve the names in a pattern.
//!
//! A pattern has no room for a slot, and away from it the generics of `Tree::Leaf` cannot be
//! inferred. So each name gets a *witness*: a statement that matches the same value against a
//! pattern which binds only the part that the name stands for, and equates that part's type with
//! the type of the name as an expression.

use super::pat::is_rest;
use super::scope::Scopes;
use super::{Lowered, Lowering};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Pat, Token, parse_quote_spanned};
use warpsmith_tree::FactIndex;

impl Lowering<'_> {
    pub(super) fn witness_constant(&mut self, root: &Pat, part: &Pat) -> FactIndex {
        let (fact, value) = self.slots.constant(part.span(), part);
        self.witness(root, part, &value);
        fact
    }

    pub(super) fn witness_constructor(
        &mut self,
        root: &Pat,
        part: &Pat,
        path: &syn::Path,
    ) -> FactIndex {
        let (fact, constructor) = self.slots.ty(path);
        self.witness(root, part, &quote!(__w::constructed(#constructor)));
        fact
    }

    /// A variant with braces is no expression, so the compiler tries a test for it on a sample of
    /// each.
    pub(super) fn variant_test(
        &mut self,
        path: &syn::Path,
        value: &TokenStream,
    ) -> Lowered<FactIndex> {
        let test = quote!(|__value| match __value { #path { .. } => true, _ => false });
        self.slots.question("tested", quote!(#value, #test))
    }

    pub(super) fn witness_variant(
        &mut self,
        root: &Pat,
        part: &Pat,
        path: &syn::Path,
    ) -> FactIndex {
        let (fact, tested) = self.variant_test(path, &quote!(__named));
        let pattern = leading_to(root, part);
        self.witnesses.push(quote! {
            let __named = __w::conjure();
            if let #path { .. } = __named {}
            if let #pattern = *__matched { __w::equate(&__named, &__part) }
            #tested;
        });
        fact
    }

    fn witness(&mut self, root: &Pat, part: &Pat, value: &TokenStream) {
        let pattern = leading_to(root, part);
        self.witnesses.push(quote! {
            let __named = #value;
            if let #pattern = *__matched { __w::equate(&__named, &__part) }
        });
    }

    /// Whether there are witnesses from `first` on. The value is then matched behind a reference,
    /// where rustc wants an arm even for a variant that cannot exist.
    pub(super) fn is_witnessed(&self, first: usize) -> bool {
        self.witnesses.len() > first
    }

    /// The probe of a value that is matched, with the witnesses from `first` on.
    pub(super) fn witnessed(&mut self, first: usize, source: TokenStream) -> TokenStream {
        match &self.witnesses.split_off(first)[..] {
            [] => source,
            witnesses => quote!((*{ let __matched = &(#source); #(#witnesses)* __matched })),
        }
    }
}

/// `pat` with `part` bound to `__part` and all else left open, if `part` is in it.
fn leading_to(pat: &Pat, part: &Pat) -> Option<TokenStream> {
    let among = |items: &Punctuated<Pat, Token![,]>| {
        let (at, found) = items
            .iter()
            .enumerate()
            .find_map(|(at, item)| Some((at, leading_to(item, part)?)))?;
        let items = items.iter().enumerate().map(|(index, item)| match item {
            _ if index == at => found.clone(),
            _ if is_rest(item) => quote!(..),
            _ => quote!(_),
        });
        Some(quote!(#(#items,)*))
    };
    match pat {
        Pat::TupleStruct(syn::PatTupleStruct { path, .. }) if std::ptr::eq(pat, part) => {
            Some(quote!(__part @ #path(..)))
        }
        Pat::Struct(syn::PatStruct { path, .. }) if std::ptr::eq(pat, part) => {
            Some(quote!(__part @ #path { .. }))
        }
        _ if std::ptr::eq(pat, part) => Some(quote!(__part @ #pat)),
        Pat::Paren(syn::PatParen { pat, .. })
        | Pat::Ident(syn::PatIdent {
            subpat: Some((_, pat)),
            ..
        }) => leading_to(pat, part),
        Pat::Reference(syn::PatReference {
            and_token,
            mutability,
            pat,
            ..
        }) => leading_to(pat, part)
            .map(|inner| quote_spanned!(and_token.span=> #and_token #mutability (#inner))),
        Pat::Tuple(tuple) => among(&tuple.elems).map(|items| quote!((#items))),
        Pat::TupleStruct(syn::PatTupleStruct { path, elems, .. }) => {
            among(elems).map(|items| quote!(#path(#items)))
        }
        Pat::Slice(slice) => among(&slice.elems).map(|items| quote!([#items])),
        Pat::Struct(syn::PatStruct { path, fields, .. }) => {
            fields.iter().find_map(|syn::FieldPat { member, pat, .. }| {
                leading_to(pat, part).map(|inner| quote!(#path { #member: #inner, .. }))
            })
        }
        Pat::Or(or) => or.cases.iter().find_map(|case| leading_to(case, part)),
        _ => None,
    }
}

/// Writes each name that was taken for a variable as `name @ _`, which rustc rejects if it is a
/// constant's.
pub fn with_explicit_bindings(pat: &Pat, scopes: &Scopes) -> TokenStream {
    struct Rewrite<'a>(&'a Scopes);
    impl VisitMut for Rewrite<'_> {
        fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
            field.colon_token.get_or_insert_default();
            visit_mut::visit_field_pat_mut(self, field);
        }

        fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
            visit_mut::visit_pat_ident_mut(self, binding);
            if self.0.is_local(&binding.ident) {
                // The tokens at a pattern's ends decide which edition's rules it follows.
                let span = binding.ident.span();
                binding
                    .subpat
                    .get_or_insert_with(|| (Token![@](span), parse_quote_spanned!(span=> _)));
            }
        }
    }
    let mut pat = pat.clone();
    Rewrite(scopes).visit_pat_mut(&mut pat);
    pat.into_token_stream()
}
