//! Format strings. The device only sends the values; the host formats them with Rust's own
//! `format!`.

use super::{Lowered, Lowering, bare, last_name};
use crate::template::{self, Argument, Part};
use proc_macro2::Span;
use quote::quote;
use std::fmt::Write;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Expr, Ident, Lit, LitStr, Result, Token, parse_quote, parse_quote_spanned};
use warpsmith_tree::{self as tree, Message};

/// A format string in which every argument is numbered.
#[derive(Default)]
pub struct Format {
    template: String,
    arguments: Vec<Expr>,
    /// What each `{_n_}` or `_n_$` of the template stands for.
    mentions: Vec<(usize, Usage)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Usage {
    Debug,
    Shown,
    /// A width or a precision.
    Count,
}

fn escaped(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

/// The text of a format string that `concat!` or `stringify!` makes.
fn text(expr: &Expr) -> Result<String> {
    match bare(expr) {
        Expr::Lit(literal) if let Lit::Str(text) = &literal.lit => Ok(text.value()),
        Expr::Lit(literal) if let Lit::Int(number) = &literal.lit => {
            Ok(number.base10_digits().to_owned())
        }
        Expr::Macro(call) if last_name(&call.mac.path) == "stringify" => {
            Ok(call.mac.tokens.to_string())
        }
        Expr::Macro(call) if last_name(&call.mac.path) == "concat" => {
            let parts = Punctuated::<Expr, Token![,]>::parse_terminated;
            call.mac.parse_body_with(parts)?.iter().map(text).collect()
        }
        _ => Err(Error::new_spanned(
            expr,
            "in device code a format string must be a literal, or a `concat!` of literals",
        )),
    }
}

/// Finds the arguments that a format string refers to.
struct Arguments<'a> {
    literal: &'a LitStr,
    names: Vec<Option<String>>,
    values: Vec<Expr>,
    next: usize,
}

impl Arguments<'_> {
    fn find(&mut self, argument: Argument) -> Result<usize> {
        let index = match argument {
            Argument::Position(index) => index,
            Argument::Next => {
                self.next += 1;
                self.next - 1
            }
            Argument::Name(name) => match self
                .names
                .iter()
                .position(|given| given.as_ref() == Some(&name))
            {
                Some(index) => index,
                None => {
                    let mut variable: Ident = syn::parse::Parser::parse_str(
                        <Ident as syn::ext::IdentExt>::parse_any,
                        &name,
                    )
                    .map_err(|_| {
                        Error::new(self.literal.span(), format!("`{name}` is not a name"))
                    })?;
                    variable.set_span(self.literal.span());
                    self.names.push(Some(name));
                    self.values.push(parse_quote!(#variable));
                    self.values.len() - 1
                }
            },
        };
        if index < self.values.len() {
            Ok(index)
        } else {
            Err(Error::new(
                self.literal.span(),
                "this format string lacks an argument",
            ))
        }
    }
}

impl Format {
    pub fn parse(tokens: &[Expr]) -> Result<Self> {
        let Some((first, rest)) = tokens.split_first() else {
            return Ok(Self::default());
        };
        let literal = &match bare(first) {
            Expr::Lit(syn::ExprLit {
                lit: Lit::Str(literal),
                ..
            }) => literal.clone(),
            computed => LitStr::new(&text(computed)?, computed.span()),
        };
        let named = rest.iter().map(|argument| match argument {
            Expr::Assign(syn::ExprAssign { left, right, .. }) => {
                (Some(quote!(#left).to_string()), (**right).clone())
            }
            value => (None, value.clone()),
        });
        let (names, values) = named.unzip();
        let mut arguments = Arguments {
            literal,
            names,
            values,
            next: 0,
        };
        let mut format = Self::default();
        for part in template::parse(literal)? {
            match part {
                Part::Text(text) => format.template += &escaped(&text),
                Part::Hole { argument, spec } => {
                    let spec = format.numbered_spec(&spec, &mut arguments)?;
                    let usage = if spec.trim_end().ends_with('?') {
                        Usage::Debug
                    } else {
                        Usage::Shown
                    };
                    let number = format.mention(arguments.find(argument)?, usage);
                    // After a bare colon, `}` would be a fill if the text goes on with `<`, `^` or
                    // `>`.
                    let colon = if spec.is_empty() { "" } else { ":" };
                    let _ = write!(format.template, "{{_{number}_{colon}{spec}}}");
                }
            }
        }
        format.arguments = arguments.values;
        Ok(format)
    }

    fn mention(&mut self, argument: usize, usage: Usage) -> usize {
        self.mentions.push((argument, usage));
        self.mentions.len() - 1
    }

    /// Renumbers the `name$`, `1$` and `.*` in a spec.
    fn numbered_spec(&mut self, spec: &str, arguments: &mut Arguments) -> Result<String> {
        // The fill can be any character.
        let flags = spec
            .char_indices()
            .take(2)
            .filter(|(_, c)| "<^>".contains(*c))
            .last()
            .map_or(0, |(at, _)| at + 1);
        let mut numbered = spec[..flags].to_owned();
        for piece in spec[flags..].replace(".*", ".$").split_inclusive('$') {
            let Some(piece) = piece.strip_suffix('$') else {
                numbered += piece;
                break;
            };
            let mut start = piece
                .trim_end_matches(|c: char| c.is_alphanumeric() || c == '_')
                .len();
            if piece[start..].starts_with('0') && piece.len() > start + 1 {
                start += 1;
            }
            let number = self.mention(
                arguments.find(Argument::parse(&piece[start..]))?,
                Usage::Count,
            );
            let _ = write!(numbered, "{}_{number}_$", &piece[..start]);
        }
        Ok(numbered)
    }

    /// Says `text` if it says nothing yet.
    pub fn or(self, text: &str) -> Self {
        if self.template.is_empty() {
            self.followed_by(text)
        } else {
            self
        }
    }

    /// Puts `headline` first, with a colon if anything follows.
    pub fn after(mut self, headline: &str) -> Self {
        let colon = if self.template.is_empty() { "" } else { ": " };
        self.template = format!("{}{colon}{}", escaped(headline), self.template);
        self
    }

    pub fn followed_by(mut self, text: &str) -> Self {
        self.template += &escaped(text);
        self
    }

    pub fn debug(mut self, value: &Expr) -> Self {
        self.arguments.push(value.clone());
        let number = self.mention(self.arguments.len() - 1, Usage::Debug);
        let _ = write!(self.template, "{{_{number}_:?}}");
        self
    }
}

/// A width or a precision, with the panic that `format!` has for one that is too large.
fn checked_count(count: &Expr) -> Expr {
    let name = Ident::new("__count", Span::mixed_site());
    parse_quote_spanned! {count.span()=> {
        let #name: &::core::primitive::usize = &#count;
        if *#name > 65535 { ::core::panic!("Formatting argument out of range") }
        #name
    }}
}

impl Lowering<'_> {
    pub(super) fn message(
        &mut self,
        Format {
            template,
            arguments,
            mentions,
        }: &Format,
    ) -> Lowered<Message> {
        if arguments.is_empty() {
            return (
                Message::Text(template.replace("{{", "{").replace("}}", "}")),
                quote!(()),
            );
        }
        let used = |index: usize, wanted| mentions.contains(&(index, wanted));
        arguments
            .iter()
            .for_each(|argument| super::unsupported::check_expr(argument, self.errors));
        let lowered = arguments.iter().enumerate().map(|(index, argument)| {
            let count = used(index, Usage::Count).then(|| checked_count(argument));
            self.place(count.as_ref().unwrap_or(argument), tree::Usage::Borrow)
        });
        let (values, probes): (Vec<_>, Vec<_>) = lowered.unzip();
        let values = values
            .into_iter()
            .enumerate()
            .map(|(index, value)| (*value, !used(index, Usage::Shown)))
            .collect();
        let probes = probes.iter().map(|probe| quote!(&(#probe);));

        let mentions = mentions
            .iter()
            .enumerate()
            .map(|(number, &(index, usage))| {
                let name = quote::format_ident!("_{number}_");
                if usage == Usage::Count {
                    quote!(#name = __values[#index].count())
                } else {
                    quote!(#name = __values[#index])
                }
            });
        let (fact, format) = self.slots.through(
            "formats",
            quote!(|__values| __w::format!(#template, #(#mentions),*)),
        );
        (
            Message::Format(fact, values),
            quote!({ #(#probes)* #format; }),
        )
    }
}
