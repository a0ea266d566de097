//! Calls.

use super::confirm::Call;
use super::operator::is_literal;
use super::{Lowered, Lowering, Target, bare, capitalised};
use crate::names;
use crate::sibling::{self, EXTRA_GENERICS};
use proc_macro2::Span;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Expr, ExprPath, GenericArgument};
use warpsmith_tree::{ExprKind, Usage};

/// How many arguments a call can have, with its receiver.
const MAX_ARGUMENTS: usize = 32;

impl Lowering<'_> {
    pub(super) fn call(&mut self, call: &syn::ExprCall) -> Lowered {
        let syn::ExprCall {
            attrs: _,
            func,
            paren_token,
            args,
        } = call;
        if args.len() > MAX_ARGUMENTS {
            return self.too_many_arguments(paren_token.span.open());
        }
        let (callee, mut function) = match bare(func) {
            Expr::Path(path) => match self.local(path) {
                Some(local) => local,
                None => return self.path_call(path, args, true),
            },
            _ => self.expr(func, Target::Free),
        };
        let mut lends = None;
        if callee.is_place()
            && let Some((fact, slot)) = self.optional_slot()
        {
            function = self.access_with_copy(&callee, function, |copy| Usage::Callee {
                lends: fact,
                copy,
            });
            let arity = proc_macro2::Literal::usize_unsuffixed(args.len());
            function = quote!((*__w::called::<#arity, _>(#slot, &#function)));
            self.slots.ask(fact);
            lends = Some(fact);
        } else {
            self.access(&callee, Usage::Borrow);
        }
        let (arguments, probes): (Vec<_>, Vec<_>) =
            args.iter().map(|argument| self.coerced(argument)).unzip();
        let kind = ExprKind::CallValue {
            callee: Box::new(callee),
            arguments,
            lends,
        };
        self.node(
            paren_token.span.open(),
            kind,
            quote!(#function(#(#probes),*)),
        )
    }

    fn too_many_arguments(&mut self, span: Span) -> Lowered {
        let message = format!(
            "a call in device code can have {MAX_ARGUMENTS} arguments; put some in a struct"
        );
        self.refuse(syn::Token![,](span), message)
    }

    /// The operand of `Err(error)?`. Its other variant may hold `!`, which cannot describe itself.
    pub(super) fn bare_error(&mut self, expr: &Expr) -> Option<Lowered> {
        let Expr::Call(syn::ExprCall { func, args, .. }) = bare(expr) else {
            return None;
        };
        let Expr::Path(path) = bare(func) else {
            return None;
        };
        let is_error = path
            .path
            .get_ident()
            .is_some_and(|name| name == "Err" && self.scopes.meaning(name).is_none());
        is_error.then(|| self.path_call(path, args, false))
    }

    /// The spelling of the path only decides what is described. rustc says who is called.
    fn path_call<'a>(
        &mut self,
        path: &ExprPath,
        args: impl IntoIterator<Item = &'a Expr>,
        describe: bool,
    ) -> Lowered {
        let path = ExprPath {
            attrs: Vec::new(),
            ..path.clone()
        };
        let (arguments, probes) = self.list(args, Target::Given);
        let mut segments = path
            .path
            .segments
            .iter()
            .rev()
            .map(|segment| &segment.ident);
        let Some(last) = segments.next() else {
            return self.refuse(&path, "expected a function");
        };
        let name = last.unraw().to_string();
        let span = last.span();
        let owner = segments.next();
        let constructs = capitalised(last)
            || owner.is_some_and(|owner| names::allocates(&owner.to_string(), &name));

        let (callee, slot) = self.slots.reserve_at(span);
        let function = if self.is_library {
            quote!(__w::tie(#slot, #path))
        } else {
            self.calls
                .push(Call::function(callee, slot.clone(), arguments.len()));
            if arguments.is_empty() {
                self.slots.ask(callee);
            }
            quote_spanned!(span=> __w::function(#slot, #path))
        };
        let probe = quote_spanned!(span=> #function(#(#probes),*));
        let (result, probe) = if constructs && describe {
            let (fact, probe) = self.slots.built(span, probe);
            (Some(fact), probe)
        } else if names::needs_result_type(&name) {
            let (fact, probe) = self.slots.described(probe);
            (Some(fact), probe)
        } else {
            (None, probe)
        };
        self.node(
            span,
            ExprKind::Call {
                callee,
                arguments,
                result,
                is_qualified: owner.is_some() || path.qself.is_some(),
            },
            probe,
        )
    }

    /// rustc resolves the call of the method's sibling, and [`super::confirm`] checks that against
    /// the real name.
    pub(super) fn method_call(&mut self, call: &syn::ExprMethodCall, target: Target) -> Lowered {
        let syn::ExprMethodCall {
            attrs: _,
            receiver,
            dot_token: _,
            method,
            turbofish,
            paren_token: _,
            args,
        } = call;
        let span = method.span();
        if args.len() >= MAX_ARGUMENTS {
            return self.too_many_arguments(span);
        }
        let (callee, slot) = self.slots.reserve_at(span);
        let (receiver, subject) = self.expr(receiver, Target::Free);
        let subject = self.access_with_copy(&receiver, subject, |copy| Usage::Receiver {
            call: callee,
            copy,
        });
        let (arguments, probes) = self.list(args, Target::Given);

        let name = method.unraw().to_string();
        let subject = if names::is_number_method(&name) {
            // A number's own method comes before a trait's, unless rustc does not yet know which
            // number it is.
            let known = quote!((&&#slot).__as_number().to_ne_bytes());
            quote_spanned!(span=> (*__w::number(__w::maybe_number(#slot, &#subject), #known, #slot)))
        } else {
            quote_spanned!(span=> (*__w::receiver(#slot, &#subject)))
        };
        let generics = turbofish.clone().map(|mut turbofish| {
            if turbofish
                .args
                .iter()
                .any(|argument| !matches!(argument, GenericArgument::Lifetime(_)))
            {
                turbofish.args.extend(
                    (0..=EXTRA_GENERICS).map(|_| -> GenericArgument { syn::parse_quote!(_) }),
                );
            }
            turbofish
        });
        let sibling = sibling::name(method);
        let parameters = (0..=arguments.len()).map(|_| quote!(_));
        let parameters = quote!((#(#parameters,)*));
        let call = quote_spanned!(span=> #subject.#sibling #generics(#(#probes),*));
        let is_steered =
            target == Target::Given && !self.is_library && !args.iter().all(is_literal);
        let probe = if is_steered {
            let expecting = quote_spanned!(span=> __w::expecting::<#parameters, _, _, _, _, _, _>(#slot, !#call));
            quote_spanned!(span=> (if false { #expecting } else { #slot.result() }))
        } else {
            quote_spanned!(span=> #call.tie::<#parameters, _, _>(#slot))
        };
        if !self.is_library {
            self.slots.ask_for_method(callee);
            self.note_choice(span, method, callee);
            self.calls.push(Call::method(
                callee,
                slot,
                arguments.len(),
                method.clone(),
                turbofish.clone(),
            ));
        }
        self.node(
            span,
            ExprKind::MethodCall {
                callee,
                name,
                receiver: Box::new(receiver),
                arguments,
            },
            probe,
        )
    }
}
