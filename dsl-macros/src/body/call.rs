//! Calls and closures.

use super::{Lowered, Lowering, bare, capitalised};
use crate::function::sibling_name;
use crate::generics::nameable;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Expr, ExprPath, Pat, PathArguments, ReturnType};
use warpsmith_tree::{self as tree, ExprKind, FactIndex, names};

impl Lowering<'_> {
    pub(super) fn call(&mut self, syn::ExprCall { attrs: _, func, paren_token, args }: &syn::ExprCall) -> Lowered {
        let (callee, function) = match bare(func) {
            Expr::Path(path) => match self.local(path) {
                Some(local) => local,
                None => return self.path_call(path, args, true),
            },
            _ => self.expr(func),
        };
        let (arguments, probes) = self.list(args);
        let kind = ExprKind::CallValue { callee: Box::new(callee), arguments };
        self.node(paren_token.span.open(), kind, quote!(#function(#(#probes),*)))
    }

    /// The operand of a `?`. In `Err(error)?` the other variant may hold `!`, which cannot describe itself.
    pub(super) fn tried(&mut self, expr: &Expr) -> Lowered {
        if let Expr::Call(syn::ExprCall { func, args, .. }) = bare(expr)
            && let Expr::Path(path) = bare(func)
            && path.path.is_ident("Err")
        {
            return self.path_call(path, args, false);
        }
        self.expr(expr)
    }

    fn path_call<'a>(&mut self, path: &ExprPath, args: impl IntoIterator<Item = &'a Expr>, describe: bool) -> Lowered {
        let mut path = ExprPath { attrs: Vec::new(), ..path.clone() };
        let (arguments, probes) = self.list(args);
        let mut segments = path.path.segments.iter().rev().map(|segment| segment.ident.clone());
        let (Some(last), owner) = (segments.next(), segments.next()) else {
            return self.refuse(&path, "expected a function");
        };
        let (name, span) = (last.unraw().to_string(), last.span());
        let associated = path.qself.is_some()
            || owner.as_ref().is_some_and(|owner| capitalised(owner) || names::is_primitive(&owner.to_string()));
        let constructs = capitalised(&last);
        let builtin = if associated { names::is_associated_function(&name) } else { names::is_free_function(&name) };

        let (callee, probe) = if matches!(name.as_str(), "size_of" | "align_of") && !associated && arguments.is_empty()
        {
            return self.constant(span, quote!(#path()));
        } else if associated && !constructs && !builtin {
            if let Some(segment) = path.path.segments.last_mut() {
                segment.ident = sibling_name(&last);
            }
            self.through_sibling(quote!(#path(#(#probes),*)))
        } else {
            // Taking its address makes rustc compile, and so register, the function even if the host never calls it.
            let address = |slot: &syn::Ident| match name.as_str() {
                "transmute" => quote!(::core::ptr::null()),
                _ => quote!(__w::callee(#slot) as *const ()),
            };
            let (callee, slot) = self.slots.fact(|slot| {
                let address = address(slot);
                quote!(__w::function_fact(#slot, #address))
            });
            let check = (!constructs && !builtin).then(|| check_marked(&path.path, span));
            (callee, quote_spanned!(span=> __w::tie(#slot, { #check #path })(#(#probes),*)))
        };

        let (result, probe) = match name.as_str() {
            _ if constructs && describe => self.slots.built(span, probe),
            "default" | "null" | "null_mut" | "transmute" => self.slots.described(probe),
            _ => return self.node(span, ExprKind::Call { callee, name, arguments, result: None }, probe),
        };
        self.node(span, ExprKind::Call { callee, name, arguments, result: Some(result) }, probe)
    }

    fn through_sibling(&mut self, call: TokenStream) -> (FactIndex, TokenStream) {
        let (fact, slot) = self.slots.fact(|slot| quote!(__w::callee_fact(#slot)));
        (fact, quote!(#call.tie(#slot)))
    }

    pub(super) fn method_call(&mut self, call: &syn::ExprMethodCall) -> Lowered {
        let syn::ExprMethodCall { attrs: _, receiver, dot_token: _, method, turbofish, paren_token: _, args } = call;
        let (receiver, mut subject) = self.boxed(receiver);
        let (arguments, probes) = self.list(args);
        let (name, sibling) = (method.unraw().to_string(), sibling_name(method));
        if names::is_number_method(&name) {
            subject = quote!(__w::number(&#subject));
        }
        let (callee, probe) = self.through_sibling(quote!(#subject.#sibling #turbofish(#(#probes),*)));
        self.scopes.write(&receiver, Some(callee));
        self.node(method.span(), ExprKind::MethodCall { callee, name, receiver, arguments }, probe)
    }

    pub(super) fn closure(&mut self, closure: &syn::ExprClosure) -> Lowered {
        let syn::ExprClosure {
            attrs: _,
            lifetimes,
            constness,
            movability,
            asyncness,
            capture,
            or1_token,
            inputs,
            or2_token: _,
            output,
            body,
        } = closure;
        if lifetimes.is_some() || constness.is_some() || movability.is_some() || asyncness.is_some() {
            return self.refuse(closure, "this kind of closure is not supported in device code");
        }
        let (first_local, first_use, first_write) = (self.scopes.locals(), self.scopes.uses, self.scopes.writes.len());
        let (labels, pack) = (self.labels.enter_closure(), self.slots.enter_closure());
        self.scopes.open();

        let (mut parameters, mut declared, mut bindings) = (Vec::new(), Vec::new(), Vec::new());
        for (index, input) in inputs.iter().enumerate() {
            let (pat, ty) = match input {
                Pat::Type(typed) => (&*typed.pat, Some(nameable(&typed.ty))),
                pat => (pat, None),
            };
            let (name, ty) = (format_ident!("__argument{index}"), ty.into_iter());
            let ((pattern, probe), (slot, value)) = (self.irrefutable(pat), self.slots.ty(&name));
            parameters.push((pattern, slot));
            declared.push(quote!(#name #(: #ty)*));
            bindings.push(quote!(let #probe = #value;));
        }
        let (value, probe) = self.expr(body);
        let (result, probe) = self.slots.ty(probe);

        self.scopes.close();
        self.labels.leave_closure(labels);
        self.slots.leave_closure(pack);
        let closure = tree::Closure {
            moves: capture.is_some(),
            locals: first_local..self.scopes.locals(),
            uses: first_use..self.scopes.uses,
            writes: self.scopes.writes[first_write..].to_vec(),
            body: tree::Body { parameters, result, hidden_result: None, value },
        };
        let output = match output {
            ReturnType::Type(_, ty) => nameable(ty),
            ReturnType::Default => syn::parse_quote!(_),
        };
        // A closure is borrow-checked on its own, so it diverges first too.
        let probe = quote!(#capture |#(#declared),*| -> #output { loop {} #(#bindings)* #probe });
        self.node(or1_token.span, ExprKind::Closure(Box::new(closure)), probe)
    }
}

/// Fails to compile unless the free function at `path` has a companion. Without one, `__Callee` is the probe's fallback.
fn check_marked(path: &syn::Path, span: Span) -> TokenStream {
    let mut path = path.clone();
    path.segments.iter_mut().for_each(|segment| segment.arguments = PathArguments::None);
    let name = syn::Ident::new("__Callee", span);
    quote_spanned!(span=> { use #path as #name; __w::device_function::<#name>(); })
}
