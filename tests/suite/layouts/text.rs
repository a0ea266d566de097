//! Layouts as people write them.

use super::layout;
use crate::random::Rng;
use warpsmith::layout::{Swizzle, Swizzled};
use warpsmith::prelude::*;

const SPELLINGS: [&str; 8] = [
    "(4,(2,3)):(1,(4,8))",
    " ( 4 , (2, 3,), ) : (1, (4, 8)) ",
    "(_4,(_2,3)):(_1,(_4,8))",
    "(4,(2,3))",
    "Layout((4, (2, 3)),(1, (4, 8)))",
    "cute.make_layout((4, (2, 3)), stride=(1, (4, 8)))",
    "cute::Layout<Shape<_4, Shape<_2, Int<3>>>, Stride<_1, Stride<_4, _8>>>{}",
    "make_layout(make_shape(Int<4>{}, make_shape(2, _3{})))",
];

#[test]
fn what_cpp_and_python_print_or_take_is_read() {
    SPELLINGS
        .iter()
        .for_each(|text| assert_eq!(layout(text), Layout::column_major((4, (2, 3))), "{text}"));
    assert_eq!(
        [layout("8:1"), layout("(8,):(1,)")].map(|one| one.to_string()),
        ["8:1", "(8):(1)"]
    );
    let swizzled = Layout::row_major((8, 64)).swizzled(Swizzle::new(3, 3, 3));
    for text in [
        &swizzled.to_string(),
        "Sw<3,3,3> o _0 o (_8,_64):(_64,_1)",
        "S<3, 3, 3> o (8,64):(64,1)",
    ] {
        assert_eq!(text.parse(), Ok(swizzled));
    }
}

#[test]
fn a_mistake_has_its_column() {
    let mistakes = [
        ("(4,8:(1,4)", 5, "expected `,` or `)`, found `:`"),
        ("(4,8):(1,4)4", 12, "expected the end"),
        ("(4,8):(1,2,3)", 7, "nested alike"),
        ("(4,8):(1,-4)", 10, "negative"),
        ("(4,?):(1,4)", 4, "found `?`"),
        ("():()", 2, "expected a number"),
        ("4:", 3, "the text ends"),
        ("99999999999999999999:1", 1, "at most"),
        ("Sw<3,3,2> o 8:1", 1, "overlap"),
        (&"(".repeat(100_000), 33, "32 deep"),
        (&format!("({})", ["1"; 17].join(",")), 34, "at most 16"),
    ];
    for (text, column, part) in mistakes {
        let error = text.parse::<Swizzled>().unwrap_err();
        assert!(
            error.column == column && error.message.contains(part),
            "{text}: {error}"
        );
    }
}

#[test]
fn damaged_text_is_an_error_or_a_layout_that_prints_and_parses() {
    let mut rng = Rng(2);
    for _ in 0..20_000 {
        let mut text: Vec<char> = rng.pick(&SPELLINGS).chars().collect();
        for _ in 0..=rng.below(3) {
            let at = rng.below(text.len());
            let new = rng.pick(&['(', ')', ',', ':', '<', '>', '0', '9', 'é', '_']);
            text.splice(at..at + rng.below(2), vec![new; rng.pick(&[0, 1, 1, 18])]);
        }
        match String::from_iter(&text).parse::<Layout>() {
            Ok(parsed) => assert_eq!(layout(&parsed.to_string()), parsed),
            Err(error) => assert!(error.column <= text.len() + 1),
        }
    }
}
