//! `#[export]` on a struct: a device type, whose layout goes into the signatures that name it.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, ItemStruct, Result};

pub fn mark(options: TokenStream, item: &ItemStruct) -> Result<TokenStream> {
    if !options.is_empty() && options.to_string() != "pod" {
        return Err(Error::new_spanned(options, "expected `pod`, or nothing"));
    }
    Ok(quote! {
        #[cfg_attr(not(target_arch = "nvptx64"), ::warpsmith::device(#options))]
        #[derive(::warpsmith_link::__private::Plain)]
        #item
    })
}

fn has_repr(item: &ItemStruct, name: &str) -> bool {
    let lists = item
        .attrs
        .iter()
        .filter_map(|attribute| attribute.meta.require_list().ok());
    lists
        .filter(|list| list.path.is_ident("repr"))
        .flat_map(|list| list.tokens.clone())
        .any(|token| matches!(token, TokenTree::Ident(word) if word == name))
}

pub fn describe(item: &ItemStruct) -> Result<TokenStream> {
    let name = &item.ident;
    if !(has_repr(item, "C") || has_repr(item, "transparent")) {
        let message =
            "an exported struct needs `#[repr(C)]`, so that host and device lay it out alike";
        return Err(Error::new_spanned(name, message));
    } else if !item.generics.params.is_empty() {
        let message = "an exported struct cannot be generic, or hold a reference";
        return Err(Error::new_spanned(&item.generics, message));
    }
    let members = item.fields.members();
    let fields = members.zip(&item.fields).map(|(member, field)| {
        let label = member.to_token_stream().to_string();
        let ty = &field.ty;
        let shape = quote_spanned!(ty.span()=> <#ty as ::warpsmith_link::Plain>::SHAPE);
        quote!(.field(#label, ::core::mem::offset_of!(Self, #member), #shape))
    });
    let label = name.to_string();
    let private = quote!(::warpsmith_link::__private);
    Ok(quote! {
        unsafe impl ::warpsmith_link::Plain for #name {
            const SHAPE: #private::Shape = #private::Shape::of::<Self>(#label) #(#fields)*;
        }
        ::warpsmith_link::__by_value!([] #name);
    })
}

#[test]
fn a_struct_with_no_one_layout_is_refused() {
    for (item, words) in [
        ("struct S(u8, u32);", "`#[repr(C)]`"),
        ("#[repr(align(8))] struct S(u8, u32);", "`#[repr(C)]`"),
        ("#[repr(C)] struct S<T>(T);", "generic"),
    ] {
        let error = describe(&syn::parse_str(item).unwrap()).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}
