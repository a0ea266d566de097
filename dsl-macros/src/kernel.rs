//! `#[kernel]`: a device function with a typed launcher.

use crate::context::Context;
use crate::errors::Errors;
use crate::generics::{bare, has_impl_trait, name_lifetime, turbofish, with_lifetime};
use crate::{expansion, function};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Expr, FnArg, Ident, ItemFn, Lifetime, Pat, ReturnType, Type, parse_quote};

#[derive(Default)]
struct Options {
    max_threads: Option<Expr>,
    min_blocks: Option<Expr>,
    stack: Option<Expr>,
    fast_math: bool,
    allow_spills: bool,
}

struct Parameter {
    name: Ident,
    /// The name that the user gave it.
    label: String,
    ty: Type,
    comptime: bool,
}

impl Parameter {
    /// What it is a reference to, and whether that is mutable.
    fn referent(&self) -> Option<(&Type, bool)> {
        let Type::Reference(reference) = bare(&self.ty) else {
            return None;
        };
        Some((&reference.elem, reference.mutability.is_some()))
    }

    /// What it is a reference to, if that is written as atomics. The host lends those as `&mut`
    /// plain numbers.
    ///
    /// Going by the name is the only way: if a trait chose, `&[T]` could no longer infer `T` from a
    /// buffer.
    fn atomics(&self) -> Option<&Type> {
        let (referent, _) = self.referent()?;
        let element = match bare(referent) {
            Type::Slice(syn::TypeSlice { elem, .. }) | Type::Array(syn::TypeArray { elem, .. }) => {
                elem
            }
            single => single,
        };
        let Type::Path(path) = bare(element) else {
            return None;
        };
        path.path
            .segments
            .last()
            .is_some_and(|last| crate::names::is_atomic(&last.ident.to_string()))
            .then_some(referent)
    }

    /// What the host lends for it, if its type has one of the names that are assembled in the
    /// kernel.
    fn lent(&self) -> Option<Lent> {
        let Type::Path(path) = bare(&self.ty) else {
            return None;
        };
        let last = path.path.segments.last().filter(|_| !self.comptime)?;
        Some(match last.ident.to_string().as_str() {
            "Tensor" => Lent::View { mutable: false },
            "TensorMut" | "DisjointTensor" => Lent::View { mutable: true },
            "TensorMap" => Lent::Map { mutable: false },
            "TensorMapMut" => Lent::Map { mutable: true },
            "DisjointSlice" => Lent::Slice,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Lent {
    View { mutable: bool },
    Map { mutable: bool },
    Slice,
}

pub fn expand(options: TokenStream, tokens: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let mut item = errors.check(crate::item::parse(&tokens));
    let attribute = quote!(#[::warpsmith::__private::kernel(#options)]);
    if let Some(item @ syn::Item::Fn(_)) = &mut item
        && let Some(step) = expansion::step(&attribute, item, &mut errors)
    {
        return quote!(#errors #step);
    }
    let mut item = match item {
        Some(syn::Item::Fn(item)) => item,
        Some(other) => {
            errors.at(other, "`#[kernel]` goes on a free function");
            return quote!(#errors #tokens);
        }
        None => return quote!(#errors #tokens),
    };
    let options = errors.check(parse_options(options)).unwrap_or_default();
    if let ReturnType::Type(_, ty) = &item.sig.output
        && !matches!(&**ty, Type::Tuple(unit) if unit.elems.is_empty())
    {
        errors.at(
            ty,
            "a kernel returns nothing; write its results to a `&mut [T]` parameter",
        );
    }
    if let Some(receiver) = item.sig.receiver() {
        errors.at(
            receiver,
            "a kernel is a free function; take the value as an ordinary parameter",
        );
        return quote!(#errors #tokens);
    }

    let parameters = take_parameters(&mut item, &mut errors);
    // With an `impl Trait` among its parameters, which is reported, the launcher could not name the
    // function.
    let anonymous = item
        .sig
        .inputs
        .iter()
        .any(|input| matches!(input, FnArg::Typed(typed) if has_impl_trait(&typed.ty)));
    let launcher = (!anonymous).then(|| launcher(&item, &parameters, &options));
    let none = syn::Generics::default();
    function::mark(
        &mut item.attrs,
        &mut item.sig,
        &mut item.block,
        &Context::free(&none),
        None,
        &mut errors,
    );
    // Arguments are passed by value whatever the kernel does with them, and its caller is a whole
    // grid.
    let allow = quote!(#[allow(clippy::needless_pass_by_value, clippy::too_many_arguments)]);
    quote!(#errors #allow #item #launcher)
}

fn parse_options(tokens: TokenStream) -> syn::Result<Options> {
    let mut options = Options::default();
    let parser = syn::meta::parser(|meta| {
        if meta.path.is_ident("max_threads") {
            options.max_threads = Some(crate::item::option(meta.value()?)?);
        } else if meta.path.is_ident("min_blocks") {
            options.min_blocks = Some(crate::item::option(meta.value()?)?);
        } else if meta.path.is_ident("stack") {
            options.stack = Some(crate::item::option(meta.value()?)?);
        } else if meta.path.is_ident("fast_math") {
            options.fast_math = true;
        } else if meta.path.is_ident("allow_spills") {
            options.allow_spills = true;
        } else {
            return Err(meta.error(
                "expected `max_threads = N`, `min_blocks = N`, `stack = N`, `fast_math` or `allow_spills`",
            ));
        }
        Ok(())
    });
    parser.parse2(tokens)?;
    match (&options.min_blocks, &options.max_threads) {
        (Some(blocks), None) => Err(syn::Error::new_spanned(
            blocks,
            "`min_blocks` needs `max_threads`",
        )),
        _ => Ok(options),
    }
}

fn lifetime() -> Lifetime {
    parse_quote!('launch)
}

/// Lists the parameters, and removes their `#[comptime]` marks.
fn take_parameters(item: &mut ItemFn, errors: &mut Errors) -> Vec<Parameter> {
    let mut parameters = Vec::new();
    for (index, input) in item.sig.inputs.iter_mut().enumerate() {
        let FnArg::Typed(typed) = input else { continue };
        let attributes = typed.attrs.len();
        typed
            .attrs
            .retain(|attribute| !attribute.path().is_ident("comptime"));
        let comptime = typed.attrs.len() < attributes;
        let mut ty = with_lifetime(&typed.ty, &lifetime());
        if has_impl_trait(&ty) {
            errors.at(
                &typed.ty,
                "a kernel's parameter cannot be `impl Trait`; give the kernel a type parameter",
            );
            ty = parse_quote!(());
        } else if comptime && matches!(bare(&ty), Type::Reference(_)) {
            errors.at(&typed.ty, "a `#[comptime]` parameter is passed by value");
            ty = parse_quote!(());
        } else if crate::generics::wraps_reference(&ty) {
            errors.at(
                &typed.ty,
                "a kernel takes each reference as a parameter of its own",
            );
        }
        let label = match &*typed.pat {
            Pat::Ident(binding) => binding.ident.unraw().to_string(),
            _ => format!("argument{index}"),
        };
        // Generated names must differ from each other and from any constant in scope.
        let name = Ident::new(&format!("{label}_{index}"), Span::call_site());
        let mut parameter = Parameter {
            name,
            label,
            ty,
            comptime,
        };
        if parameter.lent().is_some() {
            name_lifetime(&mut parameter.ty, &lifetime());
        }
        parameters.push(parameter);
    }
    parameters
}

fn launcher(item: &ItemFn, parameters: &[Parameter], options: &Options) -> TokenStream {
    let w = quote!(::warpsmith::__private);
    let (name, unsafety, lifetime) = (&item.sig.ident, &item.sig.unsafety, lifetime());
    let arguments = turbofish(&item.sig.generics);

    let mut generics = item.sig.generics.clone();
    generics.params.insert(0, parse_quote!(#lifetime));
    for parameter in parameters {
        let predicate = match parameter.referent() {
            // A bound would hide what the impls say of `Plain` or `View`.
            _ if parameter.atomics().is_some() || parameter.lent().is_some() => continue,
            Some((ty, _)) => quote_spanned!(ty.span()=> #ty: ::warpsmith::__private::Referent),
            None => {
                let ty = &parameter.ty;
                quote_spanned!(ty.span()=> #ty: ::warpsmith::__private::ByValue)
            }
        };
        generics
            .make_where_clause()
            .predicates
            .push(parse_quote!(#predicate));
    }
    let bounds = &generics.where_clause;

    let mut declared = Vec::new();
    let mut described = Vec::new();
    let mut bound = Vec::new();
    let mut known_declared = Vec::new();
    let mut known = Vec::new();
    let mut forms = Vec::new();
    for parameter @ Parameter {
        name,
        label,
        ty,
        comptime,
    } in parameters
    {
        if let Some(lent @ (Lent::View { mutable } | Lent::Map { mutable })) = parameter.lent() {
            let (tensor, form) = (
                quote!(<#ty as #w::TensorParameter<#mutable>>),
                format_ident!("{name}_form"),
            );
            let (declaration, view) = match lent {
                Lent::View { mutable: false } => (
                    quote!(&(impl #w::AsView<Element = #tensor::Element> + ?Sized)),
                    quote!(&#w::AsView::as_view(#name)),
                ),
                Lent::View { mutable: true } => (
                    quote!(&mut (impl #w::AsViewMut<Element = #tensor::Element> + ?Sized)),
                    quote!(&#w::AsViewMut::as_view_mut(#name)),
                ),
                _ if mutable => (quote!(&mut #tensor::View<'_>), quote!(#name)),
                _ => (quote!(&#tensor::View<'_>), quote!(#name)),
            };
            declared.push(quote!(#name: #declaration));
            described.push(quote!((#label, #tensor::describe())));
            known_declared.push(quote!(#form: #tensor::Form));
            forms.push(quote!(let #name = #view; let #form = #name.form();));
            bound.push(quote!(#tensor::bind(#name, &mut __launch)?;));
            known.push(form);
            continue;
        }
        let (declaration, description, binding) = match parameter.referent() {
            _ if parameter.lent() == Some(Lent::Slice) => (
                quote!(&mut (impl #w::ArgMut<[<#ty as #w::SliceParameter>::Element]> + ?Sized)),
                quote!(<#ty as #w::SliceParameter>::describe()),
                quote!(#w::ArgMut::<[<#ty as #w::SliceParameter>::Element]>::bind_mut),
            ),
            _ if let Some(ty) = parameter.atomics() => (
                quote!(&mut (impl #w::ArgMut<<#ty as #w::Atomics>::Plain> + ?Sized)),
                quote!(<#ty as #w::Atomics>::describe()),
                quote!(#w::ArgMut::<<#ty as #w::Atomics>::Plain>::bind_mut),
            ),
            Some((ty, true)) => (
                quote!(&mut (impl #w::ArgMut<#ty> + ?Sized)),
                quote!(<#ty as #w::Referent>::describe(true)),
                quote!(#w::ArgMut::<#ty>::bind_mut),
            ),
            Some((ty, false)) => (
                quote!(&(impl #w::Arg<#ty> + ?Sized)),
                quote!(<#ty as #w::Referent>::describe(false)),
                quote!(#w::Arg::<#ty>::bind),
            ),
            None => (
                quote!(#ty),
                quote!(<#ty as #w::ByValue>::describe(#comptime)),
                quote!(#w::ByValue::bind),
            ),
        };
        declared.push(quote!(#name: #declaration));
        described.push(quote!((#label, #w::vec![#description])));
        if *comptime {
            known_declared.push(quote!(#name: #ty));
            known.push(name.clone());
        } else {
            bound.push(quote!(#binding(#name, &mut __launch)?;));
        }
    }

    let optional = |value: &Option<Expr>| match value {
        Some(value) => quote!(::core::option::Option::Some(const { (#value) as u64 })),
        None => quote!(::core::option::Option::None),
    };
    let max_threads = optional(&options.max_threads);
    let min_blocks = optional(&options.min_blocks);
    let stack = optional(&options.stack);
    let Options {
        fast_math,
        allow_spills,
        ..
    } = options;
    let entry = quote!(Self::__entry #arguments());
    let specialised = quote!(#entry, &[#(#w::ByValue::known(&#known)),*]);
    let allow = crate::context::allow_lints();
    let visibility = &item.vis;
    quote! {
        // A braced struct lives in the type namespace, so `use` imports it along with the function.
        #allow #[allow(missing_debug_implementations, missing_copy_implementations)] #[doc(hidden)]
        #visibility struct #name {}

        #allow
        impl #name {
            /// Queues this kernel on a device or a stream.
            pub #unsafety fn launch #generics(
                __on: &impl #w::AsStream, __grid: #w::Grid, #(#declared),*
            ) -> #w::Result<()> #bounds {
                #(#forms)*
                let mut __launch = #w::Launch::new(#w::AsStream::as_stream(__on), &__grid, #specialised)?;
                #(#bound)*
                __launch.submit()
            }

            /// Compiles and loads this kernel, so that its launches do neither.
            pub fn prepare #generics(__on: &impl #w::AsStream, #(#known_declared),*) -> #w::Result<#w::Kernel> #bounds {
                #w::prepare(#w::AsStream::as_stream(__on), #specialised)
            }

            /// The most blocks of this size that a cooperative launch can have, with no dynamic
            /// shared memory.
            pub fn max_resident_blocks #generics(
                __on: &impl #w::AsStream, __threads: impl #w::Extent, #(#known_declared),*
            ) -> #w::Result<u32> #bounds {
                Self::prepare #arguments(__on, #(#known),*)?.max_resident_blocks(__threads, 0)
            }

            /// Compiles this kernel for an architecture, with no device.
            pub fn compile #generics(__arch: #w::Arch, #(#known_declared),*) -> #w::Result<#w::Compiled> #bounds {
                #w::compile(__arch, #specialised)
            }

            fn __entry #generics() -> #w::Entry #bounds {
                #w::Entry::new(&#name #arguments, || #w::Signature {
                    function: #w::function_item(#name #arguments, #name #arguments as *const ()),
                    parameters: #w::labelled([#(#described),*]),
                    max_threads: #max_threads,
                    min_blocks: #min_blocks,
                    stack: #stack,
                    fast_math: #fast_math,
                    allow_spills: #allow_spills,
                })
            }
        }
    }
}
