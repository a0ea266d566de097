//! The macros that a body may use. A macro cannot expand another, so each is parsed here.

use super::format::Format;
use super::{Lowered, Lowering, last_name};
use crate::ptx::{Invocation, Role};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Ident, Macro, Result, Token, parse_quote_spanned};
use warpsmith_tree::{self as tree, ExprKind, Output, PtxOperand};

/// If the macro of this name is parsed here in place of the standard library's, the least arguments that it takes.
pub fn standard_arguments(name: &str) -> Option<TokenStream> {
    Some(match name.trim_start_matches("debug_") {
        "panic" | "unreachable" | "todo" | "unimplemented" | "println" | "eprintln" => quote!(),
        "print" | "eprint" => quote!(""),
        "assert" => quote!(true),
        "assert_eq" | "assert_ne" | "matches" => quote!((), ()),
        _ => return None,
    })
}

impl Lowering<'_> {
    pub(super) fn invocation(&mut self, call: &Macro) -> Lowered {
        let name = last_name(&call.path);
        match self.check_standard(&name, &call.path).and_then(|check| Ok((check, self.known_macro(&name, call)?))) {
            Ok((None, (value, probe))) => (value, quote!((#probe))),
            Ok((Some(check), (value, probe))) => (value, quote!(({ #check #probe }))),
            Err(error) => self.refuse(syn::Token![!](error.span()), error),
        }
    }

    /// A statement that fails to compile if another macro hides the standard one: rustc finds a name ambiguous when
    /// a glob import and an outer scope disagree on it.
    fn check_standard(&mut self, name: &str, path: &syn::Path) -> Result<Option<TokenStream>> {
        let Some(arguments) = standard_arguments(name) else { return Ok(None) };
        match path.segments.first() {
            Some(root) if root.ident == "core" || root.ident == "std" => Ok(None),
            _ if path.get_ident().is_none() => {
                Err(syn::Error::new(path.span(), format!("device code can only use the standard library's `{name}!`")))
            }
            _ if self.standard_macros.iter().any(|known| known == name) => Ok(None),
            _ => {
                self.standard_macros.push(name.to_owned());
                Ok(Some(quote!(if false { use __w::standard_macros::*; #path!(#arguments); };)))
            }
        }
    }

    fn known_macro(&mut self, name: &str, call: &Macro) -> Result<Lowered> {
        let span = call.path.span();
        let arguments = || {
            Ok::<_, syn::Error>(Vec::from_iter(call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?))
        };
        Ok(match name {
            "cfg" | "line" | "column" | "file" | "stringify" | "concat" | "module_path" | "env" => {
                self.constant(span, call.to_token_stream())
            }
            "ptx" => self.ptx(span, call.parse_body()?),
            "matches" => self.expr(&call.parse_body_with(|input: ParseStream| matches(span, input))?),
            "print" | "println" | "eprint" | "eprintln" => {
                let format = Format::parse(&arguments()?)?.followed_by(if name.ends_with("ln") { "\n" } else { "" });
                let (message, probe) = self.message(&format);
                let output = if name.starts_with('e') { Output::Stderr } else { Output::Stdout };
                self.node(span, ExprKind::Print(message, output), probe)
            }
            "panic" => self.panic(span, &Format::parse(&arguments()?)?.or("explicit panic")),
            "unreachable" => {
                self.panic(span, &Format::parse(&arguments()?)?.after("internal error: entered unreachable code"))
            }
            "todo" => self.panic(span, &Format::parse(&arguments()?)?.after("not yet implemented")),
            "unimplemented" => self.panic(span, &Format::parse(&arguments()?)?.after("not implemented")),
            "assert" | "assert_eq" | "assert_ne" => self.expr(&assertion(name, call, &arguments()?)?),
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                let assertion = assertion(&name["debug_".len()..], call, &arguments()?)?;
                self.expr(&parse_quote_spanned!(span=> if ::core::cfg!(debug_assertions) { #assertion }))
            }
            // What `assert_eq!` expands to, below.
            "__unequal" => {
                let arguments = arguments()?;
                let [Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(headline), .. }), left, right, message @ ..] =
                    &arguments[..]
                else {
                    return Err(syn::Error::new(span, "expected a headline and two values"));
                };
                let format = Format::parse(message)?.after(&headline.value()).followed_by("\n  left: ").debug(left);
                self.panic(span, &format.followed_by("\n right: ").debug(right))
            }
            "vec" | "format" => self.refuse(call, format!("`{name}!` allocates, and device code has no heap")),
            _ => self.refuse(
                call,
                format!(
                    "`{name}!` is not supported in device code; a macro can write a whole `#[device]` function instead"
                ),
            ),
        })
    }

    fn panic(&mut self, span: Span, format: &Format) -> Lowered {
        let (message, probe) = self.message(format);
        self.node(span, ExprKind::Panic(message), quote!({ #probe; loop {} }))
    }

    fn ptx(&mut self, span: Span, Invocation { template, operands, options }: Invocation) -> Lowered {
        let operands = operands.iter().map(|(role, expr)| {
            let (value, probe) = self.place(expr, matches!(role, Role::Out | Role::InOut));
            match *role {
                Role::In(class) => (PtxOperand::In(class, *value), quote!(&(#probe))),
                Role::Const => (PtxOperand::Const(*value), quote!(&(#probe))),
                Role::InOut => (PtxOperand::InOut(*value), quote!(&(#probe))),
                Role::Out => {
                    let (ty, result) = self.slots.described(quote!(__w::conjure()));
                    (PtxOperand::Out(*value, ty), quote!(#probe = #result))
                }
            }
        });
        let (operands, probes): (Vec<_>, Vec<_>) = operands.unzip();
        self.node(span, ExprKind::Ptx(Box::new(tree::Ptx { template, operands, options })), quote!({ #(#probes;)* }))
    }
}

fn matches(span: Span, input: ParseStream) -> Result<Expr> {
    let value: Expr = input.parse()?;
    input.parse::<Token![,]>()?;
    let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
    let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<Expr>()).transpose()?.into_iter();
    input.parse::<Option<Token![,]>>()?;
    Ok(parse_quote_spanned!(span=> match (#value) { #pattern #(if #guard)* => true, _ => false }))
}

/// A macro's argument as it was written, unless another macro put it together.
fn source_text(call: &Macro) -> String {
    let written = call.delimiter.span().join().source_text().filter(|text| !text.contains('$'));
    let inside = written.as_deref().and_then(|text| text.strip_prefix('(')?.strip_suffix(')'));
    let text = inside.map_or_else(|| call.tokens.to_string(), str::to_owned);
    text.trim().trim_end_matches(',').lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

fn assertion(name: &str, call: &Macro, arguments: &[Expr]) -> Result<Expr> {
    let span = call.path.span();
    Ok(match (name, arguments) {
        ("assert", [condition]) => {
            let text = format!("assertion failed: {}", source_text(call)).replace('{', "{{").replace('}', "}}");
            parse_quote_spanned!(span=> if !(#condition) { ::core::panic!(#text) })
        }
        ("assert", [condition, message @ ..]) => {
            parse_quote_spanned!(span=> if !(#condition) { ::core::panic!(#(#message),*) })
        }
        (_, [left, right, message @ ..]) => {
            let operator = if name == "assert_eq" { quote_spanned!(span=> ==) } else { quote_spanned!(span=> !=) };
            let headline = format!("assertion `left {operator} right` failed");
            let [a, b] = ["__left", "__right"].map(|name| Ident::new(name, span));
            parse_quote_spanned! {span=>
                match (&(#left), &(#right)) {
                    (#a, #b) => if !(*#a #operator *#b) { __unequal!(#headline, #a, #b, #(#message),*) }
                }
            }
        }
        _ => return Err(syn::Error::new(span, format!("`{name}!` needs more arguments"))),
    })
}
