//! `#[cfg]` and `#[cfg_attr]` inside an item.
//!
//! For one predicate at a time the item is written twice, and rustc keeps the version that applies.

use super::invocations::visit_arguments;
use crate::item::is_one_of;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Item, Meta, Token};

pub fn alternatives(attribute: &TokenStream, item: &mut Item) -> Option<TokenStream> {
    let mut first = FirstPredicate(None);
    visit_mut::visit_item_mut(&mut first, item);
    let predicate = first.0?;
    let [kept, dropped] = [true, false].map(|holds| {
        let mut version = item.clone();
        let predicate = predicate.to_string();
        visit_mut::visit_item_mut(&mut Configure { predicate, holds }, &mut version);
        version
    });
    Some(quote! {
        #[cfg(#predicate)] #attribute #kept
        #[cfg(not(#predicate))] #attribute #dropped
    })
}

/// A `#[cfg]` or a `#[cfg_attr]`.
struct Condition {
    predicate: TokenStream,
    /// Those that a `#[cfg_attr]` stands for.
    attributes: Option<TokenStream>,
}

impl Condition {
    fn of(attribute: &Attribute) -> Option<Self> {
        let list = attribute.meta.require_list().ok()?;
        let is_cfg = list.path.is_ident("cfg");
        if !is_cfg && !list.path.is_ident("cfg_attr") {
            return None;
        }
        let mut tokens = list.tokens.clone().into_iter();
        let predicate = tokens.by_ref().take_while(|token| !is_one_of(token, ","));
        Some(Self {
            predicate: predicate.collect(),
            attributes: (!is_cfg).then(|| tokens.collect()),
        })
    }
}

/// Lets `visitor` see the attributes of an item in a block. What is inside that is left to rustc,
/// or to its own mark.
fn visit_nested(visitor: &mut impl VisitMut, item: &mut Item) {
    if let Some(attributes) = crate::item::attributes(item) {
        visitor.visit_attributes_mut(attributes);
    }
}

struct FirstPredicate(Option<TokenStream>);

impl VisitMut for FirstPredicate {
    fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
        if self.0.is_none() {
            self.0 = Condition::of(attribute).map(|condition| condition.predicate);
        }
    }

    fn visit_item_mut(&mut self, item: &mut Item) {
        visit_nested(self, item);
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        visit_arguments(self, call);
    }
}

/// Applies the verdict on one predicate.
struct Configure {
    predicate: String,
    holds: bool,
}

impl Configure {
    fn condition(&self, attribute: &Attribute) -> Option<Condition> {
        Condition::of(attribute).filter(|found| found.predicate.to_string() == self.predicate)
    }

    fn keeps(&self, node: &impl ToTokens) -> bool {
        let outer_attributes = |input: ParseStream| {
            let attributes = Attribute::parse_outer(input)?;
            input.parse::<TokenStream>().map(|_| attributes)
        };
        let is_removed = || {
            let attributes = outer_attributes.parse2(node.to_token_stream());
            let conditions = attributes.iter().flatten();
            conditions
                .filter_map(|attribute| self.condition(attribute))
                .any(|condition| condition.attributes.is_none())
        };
        self.holds || !is_removed()
    }

    fn filter<T: ToTokens, P>(&self, list: &mut Punctuated<T, P>) {
        let pairs = std::mem::take(list).into_pairs();
        *list = pairs.filter(|pair| self.keeps(pair.value())).collect();
    }
}

/// Visits each kind of node that has a list from which a `#[cfg]` can remove an element.
macro_rules! lists {
    ($($visit:ident($node:ident . $list:ident) $kind:ident;)*) => {$(
        fn $visit(&mut self, node: &mut syn::$node) {
            lists!(@$kind self, node.$list);
            visit_mut::$visit(self, node);
        }
    )*};
    (@plain $this:ident, $list:expr) => { $list.retain(|element| $this.keeps(element)) };
    (@punctuated $this:ident, $list:expr) => { $this.filter(&mut $list) };
}

impl VisitMut for Configure {
    lists! {
        visit_block_mut(Block.stmts) plain;
        visit_item_impl_mut(ItemImpl.items) plain;
        visit_item_trait_mut(ItemTrait.items) plain;
        visit_expr_match_mut(ExprMatch.arms) plain;
        visit_expr_array_mut(ExprArray.elems) punctuated;
        visit_expr_call_mut(ExprCall.args) punctuated;
        visit_expr_closure_mut(ExprClosure.inputs) punctuated;
        visit_expr_method_call_mut(ExprMethodCall.args) punctuated;
        visit_expr_struct_mut(ExprStruct.fields) punctuated;
        visit_expr_tuple_mut(ExprTuple.elems) punctuated;
        visit_generics_mut(Generics.params) punctuated;
        visit_pat_struct_mut(PatStruct.fields) punctuated;
        visit_signature_mut(Signature.inputs) punctuated;
    }

    /// A block that is there only for its `#[cfg]` is not needless.
    fn visit_expr_block_mut(&mut self, block: &mut syn::ExprBlock) {
        let attributes = &mut block.attrs;
        if (attributes.iter()).any(|attribute| self.condition(attribute).is_some()) {
            attributes.insert(0, syn::parse_quote!(#[allow(unused_braces)]));
        }
        visit_mut::visit_expr_block_mut(self, block);
    }

    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        for attribute in std::mem::take(attributes) {
            let Some(condition) = self.condition(&attribute) else {
                attributes.push(attribute);
                continue;
            };
            let metas = match condition.attributes {
                Some(listed) if self.holds => {
                    Punctuated::<Meta, Token![,]>::parse_terminated.parse2(listed)
                }
                None if !self.holds => Err(syn::Error::new_spanned(
                    &attribute,
                    "device code cannot have `#[cfg]` here; put it on a statement",
                )),
                _ => continue,
            };
            // An attribute's value is the one place here where rustc expands an error.
            let metas = metas.unwrap_or_else(|error| {
                let error = error.into_compile_error();
                syn::parse_quote!(doc = #error)
            });
            attributes.extend(metas.into_iter().map(|meta| Attribute {
                meta,
                ..attribute.clone()
            }));
        }
    }

    fn visit_item_mut(&mut self, item: &mut Item) {
        visit_nested(self, item);
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        visit_arguments(self, call);
    }
}
