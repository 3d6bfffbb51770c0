//! Recorders that are given as a line of shell with fields, such as `{output}`.

use std::process::Command;

use super::{Request, Target};
use crate::process::shell;

/// Each field becomes a quoted parameter of the shell, and never the value itself. So a path or an
/// argument stays one word, whatever is in it.
const FIELDS: [(&str, &str); 4] = [
    ("{output}", r#""$HOTDIFF_OUTPUT""#),
    ("{command}", r#""$0" "$@""#),
    ("{arguments}", r#""$@""#),
    ("{pid}", r#""$HOTDIFF_PID""#),
];

/// Makes the shell command that runs a template for this request. The values reach the shell as
/// variables and arguments, so the target's program is `$0` and its arguments are `$@`.
pub(super) fn command(template: &str, request: &Request<'_>) -> Command {
    // The shell must outlive an interrupt, until the recorder has saved its profile.
    let mut line = format!("trap : INT; {template}");
    for (field, parameter) in FIELDS {
        line = line.replace(field, parameter);
    }

    let mut command = shell(&line);
    command
        .env("HOTDIFF_OUTPUT", request.output)
        .args(request.target.words());
    if let Target::Process { pid, .. } = request.target {
        command.env("HOTDIFF_PID", pid.to_string());
    }
    command
}

/// Tells whether a template starts the workload's own program, `"$0"`, and only adds flags to it.
pub(super) fn is_the_workload_itself(template: &str) -> bool {
    template.starts_with(r#""$0""#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shell_never_interprets_a_fields_value() {
        let target = Target::Command(vec!["a b".to_owned(), "$(echo c)".to_owned()]);
        let request = Request::new(&target, "d; e".as_ref(), hotdiff_schema::Resource::Cpu);
        let printed = command("printf '[%s]' {output} {command}", &request)
            .output()
            .unwrap();

        assert_eq!(printed.stdout, b"[d; e][a b][$(echo c)]");
    }
}
