//! The standard macros that a body may use, each of which is parsed here. The program's own have
//! been [expanded](crate::expansion) by now.

use super::format::Format;
use super::{Lowered, Lowering, Target, last_name, unsupported};
use crate::ptx::{Invocation, Role};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Ident, Macro, Result, Token, parse_quote_spanned};
use warpsmith_tree::{self as tree, ExprKind, Output, PtxOperand, Usage};

/// The macros that rustc evaluates, as constants.
const CONSTANT: [&str; 8] = [
    "cfg",
    "line",
    "column",
    "file",
    "stringify",
    "concat",
    "module_path",
    "env",
];

/// The standard macros that device code cannot use in a body.
const UNSUPPORTED: &str = "addr_of addr_of_mut asm cfg_select compile_error dbg format format_args global_asm include \
    include_bytes include_str is_x86_feature_detected offset_of option_env pin thread_local vec write writeln";

/// What `assert_eq!` expands to here. No program can have a macro at this path.
const UNEQUAL: &str = "self :: crate :: unequal";

/// If the macro of this name is parsed here in place of the standard one, the least arguments that
/// it takes.
pub fn standard_arguments(name: &str) -> Option<TokenStream> {
    Some(match name {
        "panic" | "unreachable" | "todo" | "unimplemented" | "println" | "eprintln" => quote!(),
        "print" | "eprint" | "ptx" => quote!(""),
        "assert" | "debug_assert" => quote!(true),
        "assert_eq" | "assert_ne" | "debug_assert_eq" | "debug_assert_ne" | "matches" => {
            quote!((), ())
        }
        _ => return None,
    })
}

/// Whether it is a standard macro whose arguments are device code.
pub fn takes_expressions(path: &syn::Path) -> bool {
    standard_arguments(&last_name(path)).is_some()
}

/// Whether a macro is taken for a standard one, and so is not expanded as the program's own are.
pub fn is_standard_macro(path: &syn::Path) -> bool {
    let name = last_name(path);
    takes_expressions(path)
        || CONSTANT.contains(&name.as_str())
        || UNSUPPORTED.split(' ').any(|known| known == name)
}

impl Lowering<'_> {
    pub(super) fn invocation(&mut self, call: &Macro) -> Lowered {
        let name = last_name(&call.path);
        let check = self.check_standard(&name, call);
        match self.known_macro(&name, call) {
            Ok((value, probe)) if check.is_none() => (value, quote!((#probe))),
            Ok((value, probe)) => (value, quote!(({ #check #probe }))),
            Err(error) => self.refuse(syn::Token![!](error.span()), error),
        }
    }

    /// A statement that fails to compile unless the macro is the standard one: rustc finds a name
    /// ambiguous when a glob import and an outer scope disagree on it.
    fn check_standard(&mut self, name: &str, call: &Macro) -> Option<TokenStream> {
        let path = &call.path;
        let arguments = if CONSTANT.contains(&name) {
            call.tokens.clone()
        } else {
            standard_arguments(name)?
        };
        let spelling = path.to_token_stream().to_string();
        let root = &path.segments.first()?.ident;
        let is_absolute = path.leading_colon.is_some() && (root == "core" || root == "std");
        if is_absolute || self.is_library || self.standard_macros.contains(&spelling) {
            return None;
        }
        self.standard_macros.push(spelling);
        let name = &path.segments.last()?.ident;
        let import = path.get_ident().is_none().then(|| quote!(use #path;));
        let standard = if root == "core" {
            quote!(core_macros)
        } else {
            quote!(standard_macros)
        };
        Some(
            quote!({ #import if false { use __w::#standard::*; unsafe { #name!(#arguments); } }; }),
        )
    }

    /// An expression that was among a macro's arguments, or is made from them.
    fn expanded(&mut self, expr: &Expr) -> Lowered {
        unsupported::check_expr(expr, self.errors);
        self.value(expr, Target::Given)
    }

    fn known_macro(&mut self, name: &str, call: &Macro) -> Result<Lowered> {
        let span = call.path.span();
        let arguments = || {
            Ok::<_, syn::Error>(Vec::from_iter(
                call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?,
            ))
        };
        Ok(match name {
            _ if CONSTANT.contains(&name) => self.constant(span, call.to_token_stream()),
            "ptx" => self.ptx(span, call.parse_body()?),
            "matches" => {
                self.expanded(&call.parse_body_with(|input: ParseStream| matches(span, input))?)
            }
            "print" | "println" | "eprint" | "eprintln" => {
                let format = Format::parse(&arguments()?)?.followed_by(if name.ends_with("ln") {
                    "\n"
                } else {
                    ""
                });
                let (message, probe) = self.message(&format);
                let output = if name.starts_with('e') {
                    Output::Stderr
                } else {
                    Output::Stdout
                };
                self.node(span, ExprKind::Print(message, output), probe)
            }
            "panic" => self.panic(span, &Format::parse(&arguments()?)?.or("explicit panic")),
            "unreachable" => self.panic(
                span,
                &Format::parse(&arguments()?)?.after("internal error: entered unreachable code"),
            ),
            "todo" => self.panic(
                span,
                &Format::parse(&arguments()?)?.after("not yet implemented"),
            ),
            "unimplemented" => self.panic(
                span,
                &Format::parse(&arguments()?)?.after("not implemented"),
            ),
            "assert" | "assert_eq" | "assert_ne" => {
                self.expanded(&assertion(name, call, &arguments()?)?)
            }
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                let assertion = assertion(&name["debug_".len()..], call, &arguments()?)?;
                self.expanded(
                    &parse_quote_spanned!(span=> if ::core::cfg!(debug_assertions) { #assertion }),
                )
            }
            _ if call.path.to_token_stream().to_string() == UNEQUAL => {
                let arguments = arguments()?;
                let [
                    Expr::Lit(syn::ExprLit {
                        lit: syn::Lit::Str(headline),
                        ..
                    }),
                    left,
                    right,
                    message @ ..,
                ] = &arguments[..]
                else {
                    return Err(syn::Error::new(span, "expected a headline and two values"));
                };
                let format = Format::parse(message)?
                    .after(&headline.value())
                    .followed_by("\n  left: ")
                    .debug(left);
                self.panic(span, &format.followed_by("\n right: ").debug(right))
            }
            "vec" | "format" => self.refuse(
                call,
                format!("`{name}!` allocates, and device code has no heap"),
            ),
            "compile_error" => self.refuse(call, call.parse_body::<syn::LitStr>()?.value()),
            _ if is_standard_macro(&call.path) => {
                self.refuse(call, format!("`{name}!` is not supported in device code"))
            }
            _ => self.refuse(
                call,
                format!(
                    "device code cannot have `{name}!` here; bind its value to a variable first"
                ),
            ),
        })
    }

    fn panic(&mut self, span: Span, format: &Format) -> Lowered {
        let (message, probe) = self.message(format);
        self.node(span, ExprKind::Panic(message), quote!({ #probe; loop {} }))
    }

    fn ptx(
        &mut self,
        span: Span,
        Invocation {
            template,
            operands,
            options,
        }: Invocation,
    ) -> Lowered {
        let operands = operands.iter().map(|(role, expr)| {
            unsupported::check_expr(expr, self.errors);
            let usage = if matches!(role, Role::Out | Role::InOut) {
                Usage::Mutate
            } else {
                Usage::Borrow
            };
            let (value, probe) = self.place(expr, usage);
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
        self.node(
            span,
            ExprKind::Ptx(Box::new(tree::Ptx {
                template,
                operands,
                options,
            })),
            quote!({ #(#probes;)* }),
        )
    }
}

pub(super) fn matches(span: Span, input: ParseStream) -> Result<Expr> {
    let value: Expr = input.parse()?;
    input.parse::<Token![,]>()?;
    let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
    let guard = input
        .parse::<Option<Token![if]>>()?
        .map(|_| input.parse::<Expr>())
        .transpose()?
        .into_iter();
    input.parse::<Option<Token![,]>>()?;
    Ok(parse_quote_spanned!(span=> match (#value) { #pattern #(if #guard)* => true, _ => false }))
}

/// A macro's argument as it was written, unless another macro put it together.
fn source_text(call: &Macro) -> String {
    let written = call
        .delimiter
        .span()
        .join()
        .source_text()
        .filter(|text| !text.contains('$'));
    let inside = written
        .as_deref()
        .and_then(|text| text.strip_prefix('(')?.strip_suffix(')'));
    let text = inside.map_or_else(|| call.tokens.to_string(), str::to_owned);
    text.trim()
        .trim_end_matches(',')
        .lines()
        .map(str::trim)
        .collect::<Vec<_>>()
        .join(" ")
}

fn assertion(name: &str, call: &Macro, arguments: &[Expr]) -> Result<Expr> {
    let span = call.path.span();
    Ok(match (name, arguments) {
        ("assert", [condition]) => {
            let text = format!("assertion failed: {}", source_text(call))
                .replace('{', "{{")
                .replace('}', "}}");
            parse_quote_spanned!(span=> if !(#condition) { ::core::panic!(#text) })
        }
        ("assert", [condition, message @ ..]) => {
            parse_quote_spanned!(span=> if !(#condition) { ::core::panic!(#(#message),*) })
        }
        (_, [left, right, message @ ..]) => {
            let (operator, negation) = if name == "assert_eq" {
                ("==", quote!(!))
            } else {
                ("!=", quote!())
            };
            let headline = format!("assertion `left {operator} right` failed");
            let [a, b] = ["__left", "__right"]
                .map(|name| Ident::new(name, span.resolved_at(Span::mixed_site())));
            parse_quote_spanned! {span=>
                match (&(#left), &(#right)) {
                    (#a, #b) => if #negation (*#a == *#b) { self::crate::unequal!(#headline, #a, #b, #(#message),*) }
                }
            }
        }
        _ => {
            return Err(syn::Error::new(
                span,
                format!("`{name}!` needs more arguments"),
            ));
        }
    })
}
