//! Tells the language's own library from the program, without a repository.

use hotdiff_profile::{CallTree, Frame};

const PATHS: [&str; 8] = [
    "/rustc/",
    "/rust/deps/",
    "/lib/rustlib/",
    "/usr/include/",
    "/usr/lib/gcc/",
    "/include/c++/",
    "/lib/clang/",
    "node:",
];
const NAMESPACES: [&str; 5] = ["core::", "alloc::", "std::", "__gnu_cxx::", "__rust"];
const MODULES: [&str; 8] = [
    "libc.",
    "libc-",
    "libm.",
    "libstdc++",
    "libgcc",
    "ld-",
    "[kernel",
    "[vdso",
];

/// Whether a frame runs the standard library, the C library or the kernel.
pub fn is_toolchain(tree: &CallTree, frame: &Frame) -> bool {
    let starts_with_any =
        |text: &str, starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
    let in_module = frame
        .module
        .is_some_and(|module| starts_with_any(tree.module(module).name(), &MODULES));
    in_module
        || match frame.file.map(|file| tree.text(file)) {
            Some(file) => {
                file.starts_with("library/") || PATHS.iter().any(|part| file.contains(part))
            }
            None => frame.function.is_some_and(|name| {
                starts_with_any(tree.text(name).trim_start_matches('<'), &NAMESPACES)
            }),
        }
}
