//! The `{}` syntax that `format!` and `ptx!` share.

use syn::LitStr;

pub enum Part {
    Text(String),
    Hole { argument: Argument, spec: String },
}

pub enum Argument {
    Next,
    Position(usize),
    Name(String),
}

impl Argument {
    pub fn parse(text: &str) -> Self {
        match text.trim() {
            "" => Self::Next,
            text => text
                .parse()
                .map_or_else(|_| Self::Name(text.to_owned()), Self::Position),
        }
    }
}

pub fn parse(literal: &LitStr) -> syn::Result<Vec<Part>> {
    let source = literal.value();
    let unmatched = |brace| {
        syn::Error::new(
            literal.span(),
            format!("unmatched `{brace}`; write `{brace}{brace}` for the brace itself"),
        )
    };
    let mut parts = Vec::new();
    let mut text = String::new();
    let mut rest = source.as_str();
    while let Some(at) = rest.find(['{', '}']) {
        text.push_str(&rest[..at]);
        let (brace, after) = rest[at..].split_at(1);
        if let Some(after) = after.strip_prefix(brace) {
            text.push_str(brace);
            rest = after;
            continue;
        }
        // A `}` between the colon and an alignment is the fill.
        let is_fill =
            |at: usize| after[..at].ends_with(':') && after[at + 1..].starts_with(['<', '^', '>']);
        let end = after
            .match_indices('}')
            .map(|(at, _)| at)
            .find(|at| !is_fill(*at));
        let end = end
            .filter(|_| brace == "{")
            .ok_or_else(|| unmatched(brace))?;
        let inside = &after[..end];
        let after = &after[end + 1..];
        let (argument, spec) = inside.split_once(':').unwrap_or((inside, ""));
        parts.push(Part::Text(std::mem::take(&mut text)));
        parts.push(Part::Hole {
            argument: Argument::parse(argument),
            spec: spec.to_owned(),
        });
        rest = after;
    }
    parts.push(Part::Text(text + rest));
    Ok(parts)
}
