//! The syntax of `ptx!`, and what it does on the host.

use crate::template::{self, Argument, Part};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Error, Expr, Ident, LitStr, Result, Token, parenthesized};
use warpsmith_tree::{Features, OperandClass, Piece, PtxOptions};

pub struct Invocation {
    pub template: Vec<Piece>,
    pub operands: Vec<(Role, Expr)>,
    pub options: PtxOptions,
}

#[derive(Clone, Copy)]
pub enum Role {
    In(OperandClass),
    Out,
    InOut,
    Const,
}

impl Invocation {
    /// Type-checks the operands, demands `unsafe`, and panics.
    pub fn on_host(&self) -> TokenStream {
        let private = quote!(::warpsmith::__private);
        let operands = self.operands.iter().map(|(role, expr)| match role {
            Role::In(_) | Role::Const => quote!(#private::operand(&(#expr));),
            Role::InOut => quote!(#private::operand(&mut (#expr));),
            Role::Out => {
                quote_spanned!(expr.span()=> #expr = ::warpsmith::__private::only_on_device();)
            }
        });
        quote!({ #private::inline_ptx(); #(#operands)* })
    }
}

impl Parse for Invocation {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut lines: Vec<LitStr> = vec![input.parse()?];
        let mut operands = Vec::new();
        let mut names = Vec::new();
        let mut options = PtxOptions::default();
        while !input.is_empty() {
            input.parse::<Token![,]>()?;
            if input.is_empty() {
                break;
            } else if input.peek(LitStr) && operands.is_empty() {
                lines.push(input.parse()?);
                continue;
            }
            let name = if input.peek2(Token![=]) {
                Some((input.parse::<Ident>()?, input.parse::<Token![=]>()?))
            } else {
                None
            };
            let word = Ident::parse_any(input)?;
            if word == "options" && name.is_none() {
                parse_options(input, &mut options)?;
            } else {
                operands.push((parse_role(&word, input)?, input.parse::<Expr>()?));
                names.push(name.map(|(name, _)| name.to_string()));
            }
        }

        let template = pieces(&lines, &names)?;
        for (index, (_, expr)) in operands.iter().enumerate() {
            if !template
                .iter()
                .any(|piece| matches!(piece, Piece::Operand(used) if *used == index))
            {
                return Err(Error::new_spanned(
                    expr,
                    "the template never uses this operand",
                ));
            }
        }
        Ok(Self {
            template,
            operands,
            options,
        })
    }
}

fn parse_role(word: &Ident, input: ParseStream) -> Result<Role> {
    let direction = word.to_string();
    match direction.as_str() {
        "const" => return Ok(Role::Const),
        "in" | "out" | "inout" => {}
        _ => {
            return Err(Error::new(
                word.span(),
                "expected `in`, `out`, `inout`, `const` or `options`",
            ));
        }
    }
    let inside;
    parenthesized!(inside in input);
    let class: Ident = inside.parse()?;
    Ok(match (direction.as_str(), class.to_string().as_str()) {
        ("in", "reg") => Role::In(OperandClass::Register),
        ("in", "global") => Role::In(OperandClass::Global),
        ("in", "shared") => Role::In(OperandClass::Shared),
        ("in", "address") => Role::In(OperandClass::Address),
        ("in", "guard") => Role::In(OperandClass::Guard),
        ("in", "optional") => Role::In(OperandClass::Optional),
        ("out", "reg") => Role::Out,
        ("inout", "reg") => Role::InOut,
        ("in", _) => {
            return Err(Error::new(
                class.span(),
                "expected `reg`, `global`, `shared`, `address`, `guard` or `optional`",
            ));
        }
        _ => return Err(Error::new(class.span(), "expected `reg`")),
    })
}

fn parse_options(input: ParseStream, options: &mut PtxOptions) -> Result<()> {
    let inside;
    let parentheses = parenthesized!(inside in input);
    while !inside.is_empty() {
        let option: Ident = inside.parse()?;
        let value = || {
            inside
                .parse::<Token![=]>()
                .and_then(|_| inside.parse::<LitStr>())
        };
        match option.to_string().as_str() {
            "pure" => options.pure = true,
            "nomem" => options.nomem = true,
            "readonly" => options.readonly = true,
            "divergent" => options.divergent = true,
            "counts_threads" => options.counts_threads = true,
            "counts_warps" => options.counts_warps = true,
            "arch" => {
                let literal = value()?;
                let targets = literal
                    .value()
                    .split(',')
                    .map(target)
                    .collect::<Option<_>>();
                options.targets = targets
                    .ok_or_else(|| Error::new(literal.span(), "expected a name like \"sm_90a\""))?;
            }
            "ptx" => {
                let literal = value()?;
                options.version = match literal.value().as_bytes() {
                    [major @ b'1'..=b'9', b'.', minor @ b'0'..=b'9'] => {
                        u32::from((major - b'0') * 10 + (minor - b'0'))
                    }
                    _ => {
                        return Err(Error::new(
                            literal.span(),
                            "expected a version like \"8.0\"",
                        ));
                    }
                };
            }
            _ => {
                let expected = "expected `pure`, `nomem`, `readonly`, `divergent`, `counts_threads`, `counts_warps`, `arch` or `ptx`";
                return Err(Error::new(option.span(), expected));
            }
        }
        if !inside.is_empty() {
            inside.parse::<Token![,]>()?;
        }
    }
    if options.pure && !options.nomem && !options.readonly {
        return Err(Error::new(
            parentheses.span.join(),
            "`pure` needs `nomem` or `readonly`",
        ));
    }
    Ok(())
}

fn pieces(lines: &[LitStr], names: &[Option<String>]) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    let mut next = 0..;
    for line in lines {
        if !pieces.is_empty() {
            pieces.push(Piece::Text("\n\t".into()));
        }
        if line.value().chars().any(|c| !c.is_ascii() || c == '\0') {
            return Err(Error::new(line.span(), "PTX is ASCII text"));
        }
        for part in template::parse(line)? {
            pieces.push(match part {
                Part::Text(text) => Piece::Text(text),
                Part::Hole { argument, spec } => {
                    let index = match argument {
                        Argument::Next => next.next(),
                        Argument::Position(index) => Some(index),
                        Argument::Name(name) => names.iter().position(|given| given.as_ref() == Some(&name)),
                    };
                    let missing = "a `{…}` in this template names no operand; write `{{` and `}}` for PTX's own braces";
                    let index = index.filter(|&index| index < names.len() && spec.is_empty());
                    Piece::Operand(index.ok_or_else(|| Error::new(line.span(), missing))?)
                }
            });
        }
    }
    Ok(pieces)
}

/// Reads a name such as `sm_100f`.
fn target(name: &str) -> Option<(u32, Features)> {
    let rest = name.trim().strip_prefix("sm_")?;
    [Features::Specific, Features::Family, Features::Portable]
        .into_iter()
        .find_map(|features| {
            Some((
                rest.strip_suffix(features.suffix())?.parse().ok()?,
                features,
            ))
        })
}
