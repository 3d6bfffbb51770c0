//! Tells the language's own library from the program, by names alone and without a repository.

use hotdiff_profile::{CallTree, Frame, FrameId};

use crate::Delta;

/// The path of a toolchain's source file contains one of these.
const PATH_PARTS: [&str; 8] = [
    "/rustc/",
    "/rust/deps/",
    "/lib/rustlib/",
    "/usr/include/",
    "/usr/lib/gcc/",
    "/include/c++/",
    "/lib/clang/",
    "node:",
];
/// The relative paths of Rust's standard library start with this.
const RUST_LIBRARY_PREFIX: &str = "library/";
/// The name of a toolchain's function starts with one of these.
const FUNCTION_PREFIXES: [&str; 5] = ["core::", "alloc::", "std::", "__gnu_cxx::", "__rust"];
/// The name of a toolchain's binary starts with one of these.
const MODULE_PREFIXES: [&str; 8] = [
    "libc.",
    "libc-",
    "libm.",
    "libstdc++",
    "libgcc",
    "ld-",
    "[kernel",
    "[vdso",
];

/// Returns whether a frame runs the standard library, the C library or the kernel.
///
/// A binary of the toolchain settles it, but any other binary may have library code compiled in, so
/// the source file decides next. The function's name decides only if the source file is unknown,
/// because a program can define functions in the library's namespaces.
pub fn is_toolchain(tree: &CallTree, frame: &Frame) -> bool {
    if let Some(module) = frame.module
        && starts_with_any(tree.module(module).name(), &MODULE_PREFIXES)
    {
        return true;
    }

    if let Some(file) = frame.file {
        let path = tree.text(file);
        return path.starts_with(RUST_LIBRARY_PREFIX)
            || PATH_PARTS.iter().any(|part| path.contains(part));
    }

    frame.function.is_some_and(|function| {
        // Rust writes the method of a trait as `<Type as Trait>::method`.
        let name = tree.text(function).trim_start_matches('<');
        starts_with_any(name, &FUNCTION_PREFIXES)
    })
}

/// Returns whether a report shows this frame as a function of its own. Library code that was
/// inlined is shown as part of the function that it was inlined into.
pub fn is_shown(delta: &Delta, frame: FrameId) -> bool {
    let frame = delta.tree.frame(frame);
    !(frame.inlined && is_toolchain(&delta.tree, frame))
}

fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}
