//! `hotdiff mcp`, driven by the protocol's official TypeScript client.

use crate::commands::slowed;
use crate::lab::quiet;

#[test]
fn the_official_client_gets_from_a_slowdown_to_a_confirmed_line() {
    let program = "int main(void) {\n\
                   for (volatile long i = 0; i < FACTOR * 50000000L; i++);\n}\n";
    let _turn = quiet();
    let scratch = slowed(&[
        ("app.c", program),
        ("Makefile", "app: app.c\n\tcc -g app.c -o app\n"),
    ]);

    let tests = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents/server.test.mjs");
    let outcome = scratch.run(&format!("node --test '{tests}'"));
    assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
}
