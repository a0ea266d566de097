//! `#[export]` on a function.
//!
//! On the device the function gets an entry under a known name. On the host it becomes a
//! `#[device]` function, which runs the original there and calls that entry in a kernel. Each side
//! works out the signature for itself, and the two are compared when a kernel is compiled.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, FnArg, Ident, Index, ItemFn, Pat, Result, ReturnType, Type};

struct Export<'a> {
    item: &'a ItemFn,
    names: Vec<Ident>,
    types: Vec<&'a Type>,
    result: TokenStream,
    /// An expression for its path, as text.
    path: TokenStream,
}

pub fn expand(options: TokenStream, item: &ItemFn) -> Result<TokenStream> {
    let stack = stack_option(options)?;
    let export = Export::new(item)?;
    let device = export.for_device();
    let host = export.for_host(stack.as_ref());
    Ok(quote!(#device #host))
}

fn stack_option(options: TokenStream) -> Result<Option<Expr>> {
    let mut stack = None;
    let parser = syn::meta::parser(|meta| {
        if !meta.path.is_ident("stack") {
            return Err(meta.error("expected `stack = BYTES`"));
        }
        stack = Some(meta.value()?.parse()?);
        Ok(())
    });
    parser.parse2(options)?;
    Ok(stack)
}

fn refuse<T>(tokens: impl ToTokens, what: &str) -> Result<T> {
    let remedy = "export a plain function that calls this one";
    let message = format!("an exported function cannot {what}; {remedy}");
    Err(Error::new_spanned(tokens, message))
}

/// Whether an attribute is about the function's use, and not its body.
fn is_for_callers(attribute: &Attribute) -> bool {
    ["doc", "must_use", "deprecated"]
        .iter()
        .any(|name| attribute.path().is_ident(name))
}

impl<'a> Export<'a> {
    fn new(item: &'a ItemFn) -> Result<Self> {
        let signature = &item.sig;
        if !signature.generics.params.is_empty() {
            return refuse(&signature.generics, "be generic");
        } else if let Some(keyword) = &signature.constness {
            return refuse(keyword, "be `const`");
        } else if let Some(keyword) = &signature.asyncness {
            return refuse(keyword, "be `async`");
        } else if let Some(abi) = &signature.abi {
            return refuse(abi, "be `extern`");
        }
        let mut names = Vec::new();
        let mut types = Vec::new();
        for (index, input) in signature.inputs.iter().enumerate() {
            let FnArg::Typed(typed) = input else {
                return refuse(input, "be a method");
            };
            if let Type::ImplTrait(ty) = &*typed.ty {
                return refuse(ty, "be generic");
            } else if let Some(condition) = typed.attrs.iter().find(|it| it.path().is_ident("cfg"))
            {
                return refuse(condition, "have a parameter under `#[cfg]`");
            }
            names.push(match &*typed.pat {
                Pat::Ident(binding) => binding.ident.clone(),
                _ => format_ident!("argument{index}"),
            });
            types.push(&*typed.ty);
        }
        let result = match &signature.output {
            ReturnType::Default => quote!(()),
            ReturnType::Type(_, ty) => ty.to_token_stream(),
        };
        let name = signature.ident.unraw().to_string();
        Ok(Self {
            item,
            names,
            types,
            result,
            path: quote!(::core::concat!(::core::module_path!(), "::", #name)),
        })
    }

    /// An expression for a hash of the types, and of how the target lays them out.
    fn signature(&self) -> TokenStream {
        let result = &self.result;
        let result = quote_spanned!(result.span()=> <#result as ::warpsmith_link::Plain>::SHAPE);
        let parameters = self
            .types
            .iter()
            .map(|ty| quote_spanned!(ty.span()=> <#ty as ::warpsmith_link::Argument>::SHAPE));
        quote!(#result #(.and(#parameters))* .hash())
    }

    fn for_device(&self) -> TokenStream {
        let Self {
            item,
            types,
            result,
            path,
            ..
        } = self;
        let name = &item.sig.ident;
        let signature = self.signature();
        let numbered = |stem| (0..types.len()).map(move |index| format_ident!("__{stem}{index}"));
        let addresses = Vec::from_iter(numbered("address"));
        let lengths = Vec::from_iter(numbered("length"));
        quote! {
            #[cfg(target_arch = "nvptx64")]
            #item

            #[cfg(target_arch = "nvptx64")]
            #[allow(deprecated)]
            const _: () = {
                #[unsafe(export_name = ::core::concat!("warpsmith_signature:", #path))]
                extern "C" fn __warpsmith_signature() -> ::core::primitive::u64 {
                    const { #signature }
                }

                #[unsafe(export_name = ::core::concat!("warpsmith_entry:", #path))]
                unsafe extern "C" fn __warpsmith_entry(
                    __result: *mut #result,
                    #(#addresses: *mut (), #lengths: ::core::primitive::usize,)*
                ) {
                    unsafe {
                        __result.write(#name(
                            #(<#types as ::warpsmith_link::Argument>::receive(#addresses, #lengths)),*
                        ))
                    }
                }
            };
        }
    }

    fn for_host(&self, stack: Option<&Expr>) -> TokenStream {
        let Self {
            item,
            names,
            types,
            path,
            ..
        } = self;
        let ItemFn {
            vis, sig, block, ..
        } = item;
        let syn::Signature {
            ident: name,
            unsafety,
            output,
            ..
        } = sig;
        let (outer, inner): (Vec<_>, Vec<_>) = item.attrs.iter().partition(|it| is_for_callers(it));
        // An inner attribute of the body goes before the function.
        let inner = inner.iter().map(|attribute| &attribute.meta);
        let outer = outer.iter().map(|attribute| &attribute.meta);
        let indices = (0..types.len()).map(Index::from);
        let original = format_ident!("__original_{}", name.unraw());
        let linked = format_ident!("__LINKED_{}", name.unraw());
        let signature = self.signature();
        let stack = stack.map_or(
            quote!(::warpsmith_link::DEFAULT_STACK_BYTES),
            Expr::to_token_stream,
        );
        let private = quote!(::warpsmith::__private);
        quote! {
            #[cfg(not(target_arch = "nvptx64"))]
            #(#[#outer])*
            #[::warpsmith::device]
            #vis #unsafety fn #name(#(#names: #types),*) #output {
                #private::call_linked(#linked, #original, (#(#names,)*), ::core::ptr::null())
            }

            #[cfg(not(target_arch = "nvptx64"))]
            #[inline]
            #[allow(non_snake_case)]
            fn #original(__arguments: (#(#types,)*)) #output {
                #(#[#inner])*
                #sig #block
                #unsafety { #name(#(__arguments.#indices),*) }
            }

            #[cfg(not(target_arch = "nvptx64"))]
            #[allow(non_upper_case_globals)]
            const #linked: #private::Linked = {
                static __EXPORT: #private::Export = #private::Export {
                    path: #path,
                    signature: #signature,
                    stack_bytes: ::warpsmith_link::__private::checked_stack(#stack),
                    bitcode: ::core::include!(::core::env!(
                        "WARPSMITH_LINKED",
                        "a crate that uses `#[export]` needs a build.rs that calls `warpsmith_link::build()`"
                    )),
                };
                (#private::Handle(&__EXPORT),)
            };
        }
    }
}

#[test]
fn what_has_no_one_signature_is_refused() {
    for (function, words) in [
        ("fn f<T>(x: T) {}", "be generic"),
        ("fn f(x: impl Copy) {}", "be generic"),
        ("const fn f() {}", "be `const`"),
        ("async fn f() {}", "be `async`"),
        ("fn f(&self) {}", "be a method"),
        ("fn f(#[cfg(unix)] x: u8) {}", "under `#[cfg]`"),
    ] {
        let error = expand(quote!(), &syn::parse_str(function).unwrap()).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}
