//! `warpsmith layout`.

use crate::{command, fails, succeeds};
use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::process::Command;

fn layout(expression: &str, options: &str) -> Command {
    let mut command = command(&format!("layout {options} --"));
    command.arg(expression);
    command
}

#[test]
fn each_function_gives_cutes_result() {
    let cases = [
        (
            "composition((6,2):(8,2), (4,3):(3,1))",
            "((2,2),3):((24,2),8)",
        ),
        (
            "composition((12,(4,8)):(59,(13,1)), [3:4, 8:2])",
            "(3,(2,4)):(236,(26,1))",
        ),
        (
            "composition((_12,(_4,_8),):(59,(13,1)), (3:4, 8:2,))",
            "(3,(2,4)):(236,(26,1))",
        ),
        (
            "composition((12,(4,8)):(59,(13,1)), (3,8))",
            "(3,(4,2)):(59,(13,1))",
        ),
        (
            "composition(Swizzle<2,0,2>, (4,4):(4,1))",
            "Sw<2,0,2> o 0 o (4,4):(4,1)",
        ),
        ("coalesce(flatten((2,(1,6)):(1,(6,2))))", "12:1"),
        ("complement('4:2', 24)", "(2,3):(1,8)"),
        ("right_inverse((4,3):(3,1))", "(3,4):(4,1)"),
        ("left_inverse((2,3):(1,4))", "(4,3):(1,2)"),
        (
            "logical_divide((4,2,3):(2,1,8), 4:2)",
            "((2,2),(2,3)):((4,1),(2,8))",
        ),
        (
            "zipped_divide((4,6):(6,1), [2:1, 3:1])",
            "((2,3),(2,2)):((6,1),(12,3))",
        ),
        (
            "tiled_divide((4,6):(6,1), <2:1, 3:1>)",
            "((2,3),2,2):((6,1),12,3)",
        ),
        ("flat_divide((4,6):(6,1), [2, 3])", "(2,3,2,2):(6,1,12,3)"),
        (
            "logical_product((2,2):(4,1), 6:1)",
            "((2,2),(2,3)):((4,1),(2,8))",
        ),
        (
            "blocked_product((2,5):(5,1), (3,4))",
            "((2,3),(5,4)):((5,10),(1,30))",
        ),
        (
            "raked_product((2,5):(5,1), (3,4))",
            "((3,2),(4,5)):((10,5),(30,1))",
        ),
        (
            "tile_to_shape(S<1,0,1> o 0 o (2,2):(2,1), (4,4))",
            "Sw<1,0,1> o 0 o ((2,2),(2,2)):((2,4),(1,8))",
        ),
        (
            "make_layout_tv((2,2):(2,1), (1,2))",
            "((2,2),2):((4,1),2) over (2,4)",
        ),
        (
            "[size((4,6):(8,1)), cosize((4,6):(8,1)), rank(8:1), depth(((2),3)), shape(4:2), stride((2,3))]",
            "[24, 30, 1, 2, 4, (1,2)]",
        ),
        (
            "composition(make_layout(shape=(4,8), LayoutRight{}), make_tile(_2, 4:2))",
            "(2,4):(8,2)",
        ),
        (
            "cute::Layout<cute::tuple<cute::C<4>, cute::_8>, cute::Stride<cute::Int<8ul>, cute::_1> >",
            "(4,8):(8,1)",
        ),
        (
            "cutlass.cute.zipped_divide(tiler=(2,3), target=(4,6):(6,1))  # by keyword",
            "((2,3),(2,2)):((6,1),(12,3))",
        ),
        ("size(/* rows */ (4, // columns\r\n 6));", "24"),
        (
            "constexpr auto tile = make_layout(make_shape(2*4, 1_024), GenRowMajor{});",
            "(8,1024):(1024,1)",
        ),
        ("idx2crd(19, ((2,2),(2,3)))", "((1,1),(0,2))"),
        ("eval((2,2):(3,9))", "[0, 3, 9, 12]"),
        ("eval((4,6):(6,1), (2,1))", "13"),
        ("swizzle(1, 0, -1, [0, 1, 2, 3])", "[0, 3, 2, 1]"),
    ];
    for (expression, result) in cases {
        assert_eq!(
            succeeds(&mut layout(expression, "")),
            format!("{result}\n"),
            "{expression}"
        );
    }
}

#[test]
fn a_mistake_is_pointed_at() {
    let mistake = |expression, part| fails(&mut layout(expression, ""), part);
    mistake(
        "size((4,8:(1,4))",
        "at column 10: expected `,` or `)`, found `:`\n  size((4,8:(1,4))\n           ^\n",
    );
    mistake("(4,8):(8,l)", "at column 10: expected a number");
    mistake(
        "(4,8):(1,4,2)",
        "at column 7: cannot compute make_layout((4,8), (1,4,2))",
    );
    mistake(
        "composition((4,8), (2:1, 4:x))",
        "at column 28: expected a number",
    );
    mistake(
        "zipped_divide((8,(4,4)), (2,(2,2)))",
        "lists cannot be nested",
    );
    mistake(
        "zipped_divide((8,(4,4)), [2,(2,2)])",
        "lists cannot be nested",
    );
    mistake(
        "make_layout_tv(4:2, 2:1)",
        "every number below its size once",
    );
    mistake(
        "Sw<3,4,3> o smem_ptr[16b](unset) o (_8,_64):(_64,_1)",
        "at column 13: this swizzle counts bytes",
    );
    fails(&mut layout("(4,4)", "--tile (4,4)"), "--grid");
    mistake(
        "compose(4:1, 2:1)",
        "at column 1: there is no function `compose`",
    );
    mistake("size(4:1, 2)", "expected size(layout), found 2 arguments");
    mistake("complement(4:1, [2])", "at column 17: expected a number");
    mistake(
        "size(composition((6,16,6,2):(1,72,6,36), 3:3))",
        "at column 6: cannot compute composition((6,16,6,2)",
    );
    mistake("eval(4:1, 4)", "4 is not a coordinate of the shape 4");
    mistake("eval((100000,100000))", "at most 1048576 offsets");
    mistake(&"[".repeat(100_000), "64 deep");
    fails(&mut layout("(1000,1000)", "--grid"), "1 to 65536 cells");
    fails(
        &mut layout("(4,4)", "--grid --tile (2,2)"),
        "stays inside its tile",
    );
    fails(
        &mut layout("(4,4)", "--svg /nowhere/x.svg"),
        "cannot write `/nowhere/x.svg`",
    );
}

#[test]
fn standard_input_gets_a_line_for_each_expression() {
    let mut input = tempfile::tempfile().unwrap();
    input
        .write_all(b"\xef\xbb\xbfsize(4:1)\r\n\r\n# a note\nsize(\xff)\n\teval(3:3) # and another")
        .unwrap();
    input.rewind().unwrap();
    let output = command("layout -").stdin(input).output().unwrap();
    assert_eq!(
        (output.status.code(), &output.stdout[..]),
        (Some(1), &b"4\nerror\n[0, 3, 6]\n"[..])
    );
    assert!(output.stderr.starts_with(b"error: in line 4: at column 6"));
}

#[test]
fn a_grid_shows_offsets_or_threads() {
    let offsets = [
        "(2,3):(8,2)",
        "     0  1  2",
        "  ┌─────────",
        "0 │  0  2  4",
        "1 │  8 10 12",
        "",
    ];
    assert_eq!(
        succeeds(&mut layout("(2,3):(8,2)", "--grid")),
        offsets.join("\n")
    );
    let threads = succeeds(&mut layout("((2,2),2):((4,1),2)", "--grid --tile (2,4)"));
    assert!(
        threads.ends_with("0 │ T0V0 T0V1 T1V0 T1V1\n1 │ T2V0 T2V1 T3V0 T3V1\n"),
        "{threads}"
    );
}

#[test]
fn a_picture_gives_each_thread_one_colour_and_keeps_its_title_as_text() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let draw = |expression| {
        succeeds(&mut layout(
            expression,
            &format!("--svg {}", file.path().display()),
        ));
        std::fs::read_to_string(&file).unwrap()
    };
    let svg = draw("make_layout_tv((2,2):(2,1), (1,2))");
    let cells = svg.lines().filter(|line| line.contains("stroke"));
    let colours: BTreeSet<_> = cells
        .map(|cell| [" fill=", ">T"].map(|mark| &cell.split(mark).nth(1).unwrap()[..8]))
        .collect();
    assert_eq!(
        colours
            .iter()
            .map(|[colour, _]| colour)
            .collect::<BTreeSet<_>>()
            .len(),
        4
    );
    assert_eq!((colours.len(), svg.matches("stroke").count()), (4, 8));
    assert!(draw("Sw<1,0,1> o 4:1").contains("<title>Sw&lt;1,0,1&gt; o 0 o 4:1</title>"));
}

#[test]
fn bank_conflicts_are_counted() {
    let banks = |expression, options| {
        let output = succeeds(&mut layout(expression, &format!("--banks {options}")));
        output
            .lines()
            .skip(1)
            .map(|line| line.split_once(": ").unwrap().1.to_owned())
            .collect::<Vec<_>>()
    };
    let none = "no conflicts";
    let wide = "--element-bytes 2 --access-bytes 16";
    assert_eq!(
        banks("(32,32):(32,1)", ""),
        ["32-way conflicts, 1024 passes in place of 32", none]
    );
    assert_eq!(banks("(32,32):(33,1)", ""), [none, none]);
    assert_eq!(banks("(32,2):(0,1)", ""), [none, none]);
    assert_eq!(
        banks("(32,64):(1,32)", "--element-bytes 1"),
        [none, "8-way conflicts, 512 passes in place of 64"]
    );
    assert_eq!(
        banks("(8,64):(64,1)", wide),
        ["8-way conflicts, 64 passes in place of 8", none]
    );
    assert_eq!(banks("Sw<3,3,3> o (8,64):(64,1)", wide), [none, none]);
    fails(
        &mut layout("(8,64):(65,1)", &format!("--banks {wide}")),
        "aligned runs of 16 bytes",
    );
}

fn piped(input: &str) -> Command {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes())
        .and_then(|()| file.rewind())
        .unwrap();
    let mut command = layout("-", "");
    command.stdin(file);
    command
}

#[test]
fn lines_can_end_in_any_way_and_have_either_languages_comments() {
    assert_eq!(
        succeeds(&mut piped(
            "# one\rsize(4:1)\r\n/* two\nlines */ size(8:1) // eight\rsize(2)"
        )),
        "4\n8\n2\n"
    );
    fails(&mut piped("/* open\nsize(4:1)\n"), "has no `*/`");
}

#[test]
fn huge_input_and_wrong_keywords_are_refused() {
    fails(
        &mut piped(&format!("[{}1]\n", "1,".repeat(1 << 20))),
        "a line can have 1048576 bytes",
    );
    fails(
        &mut piped(&format!("size([{}1])", "eval(1048576:1),".repeat(100))),
        "can hold 4194304 values",
    );
    fails(
        &mut layout("zipped_divide(8:1, tile=2)", ""),
        "has no parameter `tile`",
    );
    fails(
        &mut layout("zipped_divide(8:1, layout=2)", ""),
        "given twice",
    );
}
