//! `#[device]` on a struct or an enum: a description of the type for the compiler.

use crate::errors::Errors;
use crate::function::allow_lints;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Data, DeriveInput, Fields, Member, Meta, Token, parse_quote};

/// A variant of an enum, or the one form of a struct.
struct Variant<'a> {
    name: String,
    path: TokenStream,
    fields: &'a Fields,
    discriminant: TokenStream,
    is_default: bool,
}

/// The last names of the paths inside each `#[attribute(…)]`.
fn listed(attributes: &[Attribute], attribute: &str) -> Vec<String> {
    let lists = attributes.iter().filter(|candidate| candidate.path().is_ident(attribute));
    let items = lists.filter_map(|list| list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok());
    items.flatten().filter_map(|item| Some(item.path().segments.last()?.ident.to_string())).collect()
}

fn is_ordered(item: &DeriveInput) -> bool {
    listed(&item.attrs, "repr").iter().any(|repr| repr == "C" || repr == "transparent")
}

fn variants<'a>(item: &'a DeriveInput, errors: &mut Errors) -> Vec<Variant<'a>> {
    let mut refuse_cfg = |attributes: &[Attribute]| {
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("cfg")) {
            errors.at(attribute, "`#[cfg]` is not supported inside a device type; put it on the whole item");
        }
    };
    let mut variants = Vec::new();
    match &item.data {
        Data::Struct(data) => {
            let name = item.ident.unraw().to_string();
            variants.push(Variant {
                name,
                path: quote!(Self),
                fields: &data.fields,
                discriminant: quote!(0),
                is_default: true,
            });
        }
        Data::Enum(data) => {
            let repr = listed(&item.attrs, "repr").into_iter().find(|repr| warpsmith_tree::names::is_primitive(repr));
            let repr = format_ident!("{}", repr.as_deref().unwrap_or("isize"));
            let (mut base, mut offset) = (quote!(0), 0i128);
            for variant in &data.variants {
                refuse_cfg(&variant.attrs);
                if let Some((_, value)) = &variant.discriminant {
                    (base, offset) = (quote!({ let value: #repr = #value; value as i128 }), 0);
                }
                let name = &variant.ident;
                variants.push(Variant {
                    name: name.unraw().to_string(),
                    path: quote!(Self::#name),
                    fields: &variant.fields,
                    discriminant: quote!((#base) + #offset),
                    is_default: variant.attrs.iter().any(|attribute| attribute.path().is_ident("default")),
                });
                offset += 1;
            }
        }
        Data::Union(_) => {}
    }
    variants.iter().flat_map(|variant| variant.fields).for_each(|field| refuse_cfg(&field.attrs));
    variants
}

pub fn expand(item: &DeriveInput, pod: bool, errors: &mut Errors) -> TokenStream {
    let before = errors.count();
    let variants = variants(item, errors);
    if listed(&item.attrs, "repr").iter().any(|repr| repr == "packed") {
        errors.at(&item.ident, "device types cannot be `packed`: a GPU faults on a misaligned access");
    }
    if errors.count() > before {
        return item.to_token_stream();
    }
    let (reflection, allow) = (reflection(item, &variants), allow_lints());
    let pod = pod.then(|| plain_data(item, variants[0].fields, errors));
    let name = &item.ident;
    // A generic type is described where it is used.
    let registration = item
        .generics
        .params
        .is_empty()
        .then(|| quote!(#[used] static REGISTRATION: extern "C" fn() = __w::type_marker::<#name>;));
    quote! {
        #item
        #allow
        const _: () = {
            use ::warpsmith::__private as __w;
            #reflection #pod #registration
        };
    }
}

fn reflection(item: &DeriveInput, variants: &[Variant]) -> TokenStream {
    let name = &item.ident;
    let mut generics = item.generics.clone();
    generics.params.push(parse_quote!(__Depth: __w::Depth));
    for ty in variants.iter().flat_map(|variant| variant.fields).map(|field| &field.ty) {
        // Two bounds that differ only in a lifetime would be ambiguous.
        let (lifetimes, ty) = crate::generics::for_any_lifetimes(ty);
        generics
            .make_where_clause()
            .predicates
            .push(parse_quote!(for<#(#lifetimes),*> #ty: __w::Reflect<__Depth::Fields>));
    }
    let ((parameters, _, bounds), (_, arguments, _)) = (generics.split_for_impl(), item.generics.split_for_impl());

    let definitions = variants.iter().map(|Variant { name, fields, discriminant, .. }| {
        let names = fields.members().map(|member| match member {
            Member::Named(name) => name.unraw().to_string(),
            Member::Unnamed(index) => index.index.to_string(),
        });
        quote!(__w::Variant { name: #name, fields: &[#(#names),*], discriminant: #discriminant })
    });
    let types = variants.iter().map(|variant| {
        let types = variant.fields.iter().map(|field| &field.ty);
        quote!(&[#(<#types as __w::Reflect<__Depth::Fields>>::reflect),*])
    });
    let arms = variants.iter().enumerate().map(|(index, Variant { path, fields, .. })| {
        let (members, names): (Vec<_>, Vec<_>) =
            fields.members().enumerate().map(|(index, member)| (member, format_ident!("__field{index}"))).unzip();
        quote!(#path { #(#members: ref #names),* } => __visit(#index, &[#(__w::address(#names)),*]))
    });
    let is_enum = matches!(item.data, Data::Enum(_));
    let default = variants.iter().position(|variant| variant.is_default).unwrap_or(0);
    let is_ordered = is_ordered(item);
    let derives = listed(&item.attrs, "derive");
    quote! {
        unsafe impl #parameters __w::Reflect<__w::To<__Depth>> for #name #arguments #bounds {
            fn reflect() -> __w::HostType {
                use __w::describe::*;
                let __definition = &const {
                    __w::Definition {
                        is_enum: #is_enum,
                        is_ordered: #is_ordered,
                        variants: &const { [#(#definitions),*] },
                        default: #default,
                        derives: &[#(#derives),*],
                    }
                };
                let (__derefs, __drops) = ((&&__w::slot::<Self>()).has_deref(), (&&__w::slot::<Self>()).has_drop());
                __w::HostType::of_user::<Self, _>(__definition, __derefs, __drops, &[#(#types),*], |__value, __visit| {
                    match *__value { #(#arms,)* }
                })
            }
        }
    }
}

fn plain_data(item: &DeriveInput, fields: &Fields, errors: &mut Errors) -> TokenStream {
    let name = &item.ident;
    if !is_ordered(item) {
        errors.at(name, "a `pod` struct needs `#[repr(C)]`, so that host and device lay it out alike");
    }
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    let padding = if item.generics.params.is_empty() {
        let message =
            format!("`{name}` has padding, so it cannot be `pod`; reorder its fields, or add one that fills the gap");
        quote_spanned!(name.span()=> ::core::assert!(size_of::<#name>() == 0 #(+ size_of::<#types>())*, #message);)
    } else {
        // Padding cannot be measured before the arguments are known, but fields of one element type never need any.
        let mut elements = types.iter().map(|ty| element(ty).to_token_stream().to_string());
        let first = elements.next();
        if elements.any(|other| Some(other) != first) || listed(&item.attrs, "repr").iter().any(|repr| repr == "align")
        {
            let message = "a generic `pod` struct must be free of padding for any argument: \
                           its fields must all be one type or arrays of it, and it cannot have `align`";
            errors.at(&item.generics, message);
        }
        quote!()
    };
    let mut generics = item.generics.clone();
    let predicates = &mut generics.make_where_clause().predicates;
    for ty in types {
        let predicate = quote_spanned!(ty.span()=> #ty: ::warpsmith::__private::PodField);
        predicates.push(parse_quote!(#predicate));
    }
    if !item.generics.params.is_empty() {
        predicates.push(parse_quote!(Self: ::core::marker::Copy + 'static));
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    quote! {
        #padding
        unsafe impl #parameters __w::bytemuck::Zeroable for #name #arguments #bounds {}
        unsafe impl #parameters __w::bytemuck::Pod for #name #arguments #bounds {}
    }
}

fn element(ty: &syn::Type) -> &syn::Type {
    match crate::generics::bare(ty) {
        syn::Type::Array(array) => element(&array.elem),
        other => other,
    }
}
