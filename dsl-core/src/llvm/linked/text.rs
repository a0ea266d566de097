//! Just enough reading of the IR that LLVM prints, which has one instruction to a line.

/// A function, from its `define` to its last instruction.
pub struct Function<'a> {
    /// With its `@`.
    pub name: &'a str,
    pub head: &'a str,
    pub body: Vec<&'a str>,
}

/// Gives the functions that a module defines, and its other lines apart from comments.
pub fn split(module: &str) -> (Vec<Function<'_>>, Vec<&str>) {
    let mut functions = Vec::new();
    let mut others = Vec::new();
    let mut lines = module
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with(';'));
    while let Some(line) = lines.next() {
        if line.starts_with("define ") {
            functions.push(Function {
                name: globals(line).next().unwrap_or_default(),
                head: line,
                body: lines.by_ref().take_while(|line| *line != "}").collect(),
            });
        } else {
            others.push(line);
        }
    }
    (functions, others)
}

/// The characters that are outside strings, with their offsets. A string holds no plain quote.
fn unquoted(line: &str) -> impl Iterator<Item = (usize, char)> {
    let mut is_quoted = false;
    line.char_indices().filter(move |&(_, character)| {
        is_quoted ^= character == '"';
        !is_quoted
    })
}

/// Splits a line at each space that is outside strings and brackets.
pub fn words(line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut depth = 0;
    let mut start = 0;
    for (at, character) in unquoted(line).chain([(line.len(), ' ')]) {
        match character {
            '(' | '[' | '{' | '<' if at + 1 < line.len() => depth += 1,
            ')' | ']' | '}' | '>' => depth -= 1,
            ' ' if depth == 0 || at == line.len() => {
                words.extend(Some(&line[start..at]).filter(|word| !word.is_empty()));
                start = at + 1;
            }
            _ => {}
        }
    }
    words
}

/// The name that `text` starts with, from its `@` or `%` on.
fn name(text: &str) -> &str {
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || "-$._".contains(character);
    let length = match text[1..].strip_prefix('"') {
        Some(quoted) => quoted.find('"').map(|end| end + 2),
        None => text[1..].find(|character| !is_plain(character)),
    };
    length.map_or(text, |length| &text[..=length])
}

/// Each function and global variable that a line names, in order.
pub fn globals(line: &str) -> impl Iterator<Item = &str> {
    unquoted(line)
        .filter(|&(_, character)| character == '@')
        .map(|(at, _)| name(&line[at..]))
}

/// The label that a line defines.
pub fn label(line: &str) -> Option<&str> {
    let (end, _) = unquoted(line).find(|&(_, character)| matches!(character, ':' | ' '))?;
    line[end..].starts_with(':').then(|| &line[..end])
}

/// A `define` or a `call`, around the function's name.
pub struct Application<'a> {
    /// The last of these is the type of the result.
    pub before: Vec<&'a str>,
    /// It starts with `%` if the call is indirect.
    pub name: &'a str,
    /// All that follows the opening bracket, up to the closing one and any comma.
    pub arguments: &'a str,
    pub after: Vec<&'a str>,
}

impl<'a> Application<'a> {
    pub fn of(line: &'a str) -> Option<Self> {
        if !line.starts_with("define ") && !line.contains(" call ") {
            return None;
        }
        let mut before = words(line);
        let is_applied =
            |word: &&str| word.starts_with(['@', '%']) && word[name(word).len()..].starts_with('(');
        let after = before.split_off(before.iter().position(is_applied)? + 1);
        let word = before.pop()?;
        let name = name(word);
        Some(Self {
            before,
            name,
            arguments: &word[name.len() + 1..],
            after,
        })
    }
}

#[test]
fn a_call_is_read_past_quotes_and_brackets() {
    let line =
        r#"  %"a (b" = tail call range(i32 0, 5) { ptr, i64 } @"f @x"(ptr @g, i1 %c) #3, !dbg !4"#;
    let call = Application::of(line).unwrap();
    assert_eq!(call.name, r#"@"f @x""#);
    assert_eq!(call.before.last(), Some(&"{ ptr, i64 }"));
    assert_eq!(call.arguments, "ptr @g, i1 %c)");
    assert_eq!(Vec::from_iter(globals(line)), [call.name, "@g"]);
    assert_eq!(label(r#""a: b":   ; preds = %c"#), Some(r#""a: b""#));
    assert_eq!(label(line), None);
}
