//! Finds an inherent method with the name of a trait's method, which Rust would call in its place.
//!
//! In a module with no trait in scope, `<Type>::name` is the inherent method if there is one, and else our constant. Such a
//! module cannot see generics or their bounds, so this serves the `impl`s and methods that have none.

use crate::function::allow_lints;
use crate::generics::{for_static, has_parameters, is_generic, is_primitive, without_references};
use crate::{names, sibling};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Ident, ImplItem, ItemImpl, Signature};

fn mark_name(method: &Ident) -> Ident {
    format_ident!("{method}_is_marked")
}

/// A constant for beside a marked inherent function.
pub fn mark(attributes: &[Attribute], signature: &Signature) -> TokenStream {
    let conditions = sibling::conditions(attributes);
    let name = mark_name(&signature.ident);
    quote!(#conditions #[doc(hidden)] #[allow(non_upper_case_globals, dead_code)] pub const #name: bool = true;)
}

/// Registers which of the methods in a trait's `impl` its type has an unmarked inherent function for.
pub fn test(block: &ItemImpl) -> Option<TokenStream> {
    let implemented = block.trait_.as_ref()?.1.segments.last()?.ident.to_string();
    let (_, ty) = without_references(&block.self_ty);
    let methods = block.items.iter().filter_map(|item| match item {
        ImplItem::Fn(method) if method.sig.receiver().is_some() && !is_generic(&method.sig) => Some(method),
        _ => None,
    });
    let methods: Vec<_> = methods.collect();
    if methods.is_empty() || has_parameters(&block.generics) || names::is_core_trait(&implemented) || is_primitive(ty) {
        return None;
    }
    let conditions: Vec<_> = methods.iter().map(|method| sibling::conditions(&method.attrs)).collect();
    let names: Vec<_> = methods.iter().map(|method| &method.sig.ident).collect();
    let marks: Vec<_> = names.iter().map(|name| mark_name(name)).collect();
    let spellings = names.iter().map(|name| name.unraw().to_string());
    let ty = for_static(ty);
    let allow = allow_lints();
    Some(quote! {
        #allow
        const _: () = {
            #[no_implicit_prelude]
            mod __namesakes {
                use ::warpsmith::__private as __w;
                pub(super) struct Subject;
                type Type = <Subject as __w::Names>::Type;
                type Tested<const IS_TESTED: bool> = <__w::If<IS_TESTED> as __w::Then<Type>>::Type;
                trait Absent {
                    const IS_DEVICE_TYPE: bool = false;
                    #(
                        #conditions const #names: () = ();
                        #conditions const #marks: bool = false;
                    )*
                }
                impl<T: ?::core::marker::Sized> Absent for T {}
                #[used]
                static REGISTRATION: extern "C" fn() = __w::marker(&|| __w::Registration::namesakes::<Type>(&[#(#conditions {
                    type This = Tested<{ <Type>::IS_DEVICE_TYPE && !<Type>::#marks }>;
                    (#spellings, !__w::is_unit(<This>::#names))
                }),*]));
            }
            impl ::warpsmith::__private::Names for __namesakes::Subject {
                type Type = #ty;
            }
        };
    })
}
