//! Checks that a kernel is refused when it is specialised, with the right words and at the right
//! lines.

use warpsmith::{Compiled, Error, ErrorKind};

/// Makes a test of each kernel, which is given a buffer.
macro_rules! refused {
    ($(fn $name:ident($out:ident) $body:block => $words:literal at $markers:expr;)*) => {$(
        #[test]
        fn $name() {
            #[kernel]
            fn kernel($out: &mut [u32]) $body

            crate::refused::assert_refused(kernel::compile(Arch::SM_80), $words, &$markers);
        }
    )*};
}

/// The error must have `words`, and come from the caller's lines that end in
/// `// refused: <marker>`, innermost first. A line that cannot end in a comment is its own marker.
#[track_caller]
pub fn assert_refused(result: Result<Compiled, Error>, words: &str, markers: &[&str]) {
    let Err(error) = result else {
        panic!("it compiles")
    };
    assert_eq!(error.kind(), ErrorKind::Compile, "{error}");
    assert!(error.to_string().contains(words), "{error}");
    let file = std::panic::Location::caller().file();
    let source = std::fs::read_to_string(file).unwrap();
    let lines: Vec<_> = source.lines().collect();
    let frames = error.trace().iter().filter(|frame| frame.file == file);
    let found = frames.map(|frame| {
        lines[frame.line as usize - 1]
            .rsplit("// refused: ")
            .next()
            .unwrap()
            .trim()
    });
    assert_eq!(
        found.take(markers.len()).collect::<Vec<_>>(),
        markers,
        "{error}"
    );
}
