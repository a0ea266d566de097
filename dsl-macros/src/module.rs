//! `#[device]` on an inline module, which marks each item in it.

use crate::attributes::is_inert;
use crate::body::is_standard_macro;
use crate::generics::mentions;
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, ImplItem, Item, ItemMod, Signature, TraitItem, parse_quote};

pub fn mark(mut module: ItemMod) -> TokenStream {
    visit_mut::visit_item_mod_mut(&mut MarkItems, &mut module);
    quote!(#module)
}

/// The same without the module around them.
pub fn contents(mut module: ItemMod) -> TokenStream {
    visit_mut::visit_item_mod_mut(&mut MarkItems, &mut module);
    let items = module.content.into_iter().flat_map(|(_, items)| items);
    quote!(#(#items)*)
}

fn is_named(attribute: &Attribute, name: &str) -> bool {
    let last = attribute.path().segments.last();
    last.is_some_and(|last| last.ident == name)
}

fn has_option(attribute: &Attribute, name: &str, option: &str) -> bool {
    is_named(attribute, name)
        && attribute
            .parse_args()
            .is_ok_and(|found: Ident| found == option)
}

/// Whether `#[device(skip)]` is among these.
pub fn is_skipped(attributes: &[Attribute]) -> bool {
    (attributes.iter()).any(|attribute| has_option(attribute, "device", "skip"))
}

/// Removes `#[device(skip)]`, and says whether it was there.
pub fn take_skip(attributes: &mut Vec<Attribute>) -> bool {
    let was_there = is_skipped(attributes);
    attributes.retain(|attribute| !has_option(attribute, "device", "skip"));
    was_there
}

fn is_test(attributes: &[Attribute]) -> bool {
    (attributes.iter())
        .any(|attribute| is_named(attribute, "test") || has_option(attribute, "cfg", "test"))
}

/// Whether a function's signature shows that no kernel can call it.
fn is_for_host(signature: &Signature) -> bool {
    let names = ["Box", "Formatter", "String", "Vec", "async", "dyn"];
    mentions(
        signature,
        &names.map(|name| Ident::new(name, Span::call_site())),
    )
}

struct MarkItems;

impl MarkItems {
    /// Says whether a method is device code, and otherwise makes sure that its `impl` skips it.
    fn keeps(attributes: &mut Vec<Attribute>, signature: &Signature) -> bool {
        if !is_skipped(attributes) && (is_test(attributes) || is_for_host(signature)) {
            attributes.push(parse_quote!(#[device(skip)]));
        }
        !is_skipped(attributes)
    }
}

impl VisitMut for MarkItems {
    fn visit_item_mut(&mut self, item: &mut Item) {
        let is_type = matches!(item, Item::Struct(_) | Item::Enum(_));
        let takes_mark = match item {
            Item::Fn(function) if is_for_host(&function.sig) => return,
            Item::Macro(call) => call.ident.is_some() || !is_standard_macro(&call.mac.path),
            Item::Fn(_) | Item::Impl(_) | Item::Trait(_) => true,
            _ => is_type,
        };
        let Some(attributes) = crate::item::attributes(item) else {
            return;
        };
        if take_skip(attributes) || is_test(attributes) {
            return;
        }
        let is_mark = |attribute| is_named(attribute, "device") || is_named(attribute, "kernel");
        if takes_mark && !attributes.iter().any(is_mark) {
            // It goes above a type's derives, and below any other macro.
            let last_macro = (attributes.iter()).rposition(|attribute| !is_inert(&attribute.meta));
            let place = last_macro.filter(|_| !is_type).map_or(0, |at| at + 1);
            attributes.insert(place, parse_quote!(#[::warpsmith::__private::device]));
        }
        visit_mut::visit_item_mut(self, item);
    }

    fn visit_impl_item_mut(&mut self, member: &mut ImplItem) {
        if let ImplItem::Fn(method) = member
            && Self::keeps(&mut method.attrs, &method.sig)
        {
            self.visit_block_mut(&mut method.block);
        }
    }

    fn visit_trait_item_mut(&mut self, member: &mut TraitItem) {
        if let TraitItem::Fn(method) = member
            && Self::keeps(&mut method.attrs, &method.sig)
            && let Some(body) = &mut method.default
        {
            self.visit_block_mut(body);
        }
    }
}
