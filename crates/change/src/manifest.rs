//! Finds the dependencies and build settings in manifests and lock files.
//!
//! They are read line by line, because a change is a set of lines and a patch shows only some.
//! Whatever is neither a dependency nor a setting describes the package, and counts as a comment.

use crate::DefinitionKind::{self, Dependency, Setting};
use crate::{Definition, Line};

/// The kind and the name of the dependency or setting that a line belongs to, if any.
type Entry = Option<(DefinitionKind, String)>;

/// Returns the entries of a manifest as definitions, or `None` if `path` is no manifest. It clears
/// the code of every line that belongs to no entry, so that editing such a line is inert.
pub(crate) fn outline(path: &str, lines: &mut [Line]) -> Option<Vec<Definition>> {
    let code: Vec<&str> = lines.iter().map(|line| line.code.trim()).collect();
    let entries = match path.rsplit('/').next().unwrap_or(path) {
        "Cargo.toml" | "pyproject.toml" => toml_manifest(&code),
        "Cargo.lock" | "poetry.lock" | "uv.lock" => {
            blocks(&code, "[[package]]", |line| line.strip_prefix("name = "))
        }
        "pom.xml" => maven(&code),
        "package.json" | "package-lock.json" => npm(&code),
        "go.mod" | "go.sum" => code.iter().map(|line| go(line)).collect(),
        name if name.starts_with("requirements") && name.ends_with(".txt") => {
            code.iter().map(|line| requirement(line)).collect()
        }
        _ => return None,
    };

    let mut definitions: Vec<Definition> = Vec::new();
    for (line, entry) in lines.iter_mut().zip(entries) {
        match (entry, definitions.last_mut()) {
            (None, _) => line.code.clear(),
            (Some((kind, name)), Some(last))
                if (last.kind, &last.name) == (kind, &name)
                    && *last.lines.end() + 1 == line.number =>
            {
                last.lines = *last.lines.start()..=line.number;
            }
            (Some((kind, name)), _) => {
                definitions.push(Definition::plain(&name, kind, line.number..=line.number))
            }
        }
    }
    Some(definitions)
}

/// Makes the entry of a dependency from its name, which may be quoted. An empty name has none.
fn dependency(name: &str) -> Entry {
    Some((Dependency, name.trim_matches(['"', '\'', ' ']).to_owned()))
        .filter(|(_, name)| !name.is_empty())
}

/// Returns the entry of each line of a `Cargo.toml` or a `pyproject.toml`.
fn toml_manifest(lines: &[&str]) -> Vec<Entry> {
    // A patch may start below the heading, and dependencies are what changes most.
    let mut table = "dependencies";
    let mut key = "";

    let mut entries = Vec::new();
    for line in lines {
        if line.is_empty() || line.starts_with('#') {
            entries.push(None);
            continue;
        }

        if line.starts_with('[') {
            table = line.trim_matches(['[', ']']);
            key = "";
        } else if let Some((name, _)) = line.split_once('=')
            && !line.starts_with(['"', '\''])
        {
            key = name.trim();
        }
        entries.push(toml_entry(table, key, line));
    }
    entries
}

/// Returns the entry of one line of TOML, given the table and the key that it stands under.
/// Dependencies of tests and build scripts are not part of the program, and have none.
fn toml_entry(table: &str, key: &str, line: &str) -> Entry {
    match table.split_once("dependencies") {
        Some((before, _)) if before.ends_with("dev-") || before.ends_with("build-") => None,
        Some((_, "")) => dependency(key.split('.').next()?),
        Some((_, name)) => dependency(name.trim_start_matches('.')),
        None if table == "project" && key == "dependencies" => {
            requirement(line.strip_prefix(['"', '\''])?)
        }
        None if table.starts_with("patch") => dependency(key),
        None if (table.starts_with("profile") || table == "features") && !key.is_empty() => {
            Some((Setting, format!("{table}.{key}")))
        }
        None => None,
    }
}

/// Returns the entry of each line in a file of blocks that each start with the line `opening`. A
/// whole block belongs to the first dependency that `name` finds on one of its lines.
fn blocks<'a>(
    lines: &[&'a str],
    opening: &str,
    name: impl Fn(&'a str) -> Option<&'a str>,
) -> Vec<Entry> {
    let blocks = lines.chunk_by(|_, next| *next != opening);
    blocks
        .flat_map(|block| vec![block.iter().find_map(|line| dependency(name(line)?)); block.len()])
        .collect()
}

/// Returns the entry of each line of a `pom.xml`.
fn maven(lines: &[&str]) -> Vec<Entry> {
    let artifacts = blocks(lines, "<dependency>", |line| {
        line.strip_prefix("<artifactId>")?
            .strip_suffix("</artifactId>")
    });

    let mut entries = Vec::new();
    let mut is_in_dependency = false;
    for (&line, artifact) in lines.iter().zip(artifacts) {
        is_in_dependency |= line == "<dependency>";
        entries.push(if is_in_dependency {
            artifact
        } else {
            maven_property(line)
        });
        is_in_dependency &= line != "</dependency>";
    }
    entries
}

/// Returns the entry of a line of a `pom.xml` that is outside any `<dependency>`. That is a
/// dependency's version such as `<jackson.version>`, or an option of the compiler or the JVM.
fn maven_property(line: &str) -> Entry {
    const SETTING_TAGS: [&str; 4] = ["<arg>", "<argLine>", "<release>", "<target>"];

    if let Some((name, _)) = line.strip_prefix('<')?.split_once(".version>") {
        return dependency(name);
    }
    let is_setting = SETTING_TAGS.iter().any(|tag| line.starts_with(tag));
    is_setting.then(|| (Setting, "build".to_owned()))
}

/// Returns the entry of each line of a `package.json` or its lock file, by keeping track of the
/// objects around the line. It relies on npm's layout of one key a line.
fn npm(lines: &[&str]) -> Vec<Entry> {
    let mut objects: Vec<&str> = Vec::new();
    let mut entries = Vec::new();
    for line in lines {
        let key = line.split('"').nth(1).unwrap_or("");
        if line.ends_with('{') {
            objects.push(key);
        }

        let installed = objects
            .iter()
            .rev()
            .find_map(|object| object.rsplit_once("node_modules/"));
        entries.push(match (installed, objects.last()) {
            (Some((_, name)), _) => dependency(name),
            (None, Some(&("dependencies" | "optionalDependencies"))) if !line.ends_with('{') => {
                dependency(key)
            }
            _ => None,
        });

        if line.starts_with('}') {
            objects.pop();
        }
    }
    entries
}

/// Returns the entry of a line of a `go.mod` or a `go.sum`. A module's path has a dot in it.
fn go(line: &str) -> Entry {
    let mut words = line
        .split_whitespace()
        .skip_while(|word| matches!(*word, "require" | "replace"));
    match words.next()? {
        tool @ ("go" | "toolchain") => Some((Setting, tool.to_owned())),
        module => dependency(module).filter(|_| module.contains('.')),
    }
}

/// Returns the entry of a Python requirement such as `numpy>=2`.
fn requirement(line: &str) -> Entry {
    let name = line
        .split(|letter: char| !(letter.is_alphanumeric() || "-_.".contains(letter)))
        .next()?;
    let is_option = name.starts_with('-');
    if is_option { None } else { dependency(name) }
}

#[cfg(test)]
mod tests {
    use crate::Source;

    #[track_caller]
    fn check(path: &str, text: &str, expected: &str) {
        let source = Source::parse(path, text);
        let found = source.definitions.iter().map(|entry| {
            format!(
                "{} {}-{}",
                entry.name,
                entry.lines.start(),
                entry.lines.end()
            )
        });
        assert_eq!(found.collect::<Vec<_>>().join(", "), expected);
    }

    #[test]
    fn entries_are_named() {
        let cargo = "[package]\nversion = \"1\"\n[dependencies]\na = \"1\"\n\
                     [dependencies.b]\nversion = \"2\"\n[dev-dependencies]\nc = \"1\"\n\
                     [profile.release]\nlto = true\n";
        check(
            "x/Cargo.toml",
            cargo,
            "a 4-4, b 5-6, profile.release.lto 10-10",
        );
        check(
            "Cargo.lock",
            "version = 4\n[[package]]\nname = \"a\"\nversion = \"1\"\n\
             [[package]]\nname = \"b\"\n",
            "a 2-4, b 5-6",
        );
        check(
            "pyproject.toml",
            "[project]\nname = \"x\"\ndependencies = [\n  \"a>=1\",\n]\n",
            "a 4-4",
        );
        check(
            "package.json",
            "{\n\"version\": \"1\",\n\"dependencies\": {\n\"a\": \"1\"\n}\n}\n",
            "a 4-4",
        );
        check(
            "package-lock.json",
            "{\n\"node_modules/a\": {\n\"version\": \"1\"\n}\n}\n",
            "a 2-4",
        );
        check(
            "go.mod",
            "module x.y/z\ngo 1.22\nrequire (\n\ta.b/c v1.0.0\n)\n",
            "go 2-2, a.b/c 4-4",
        );
        check("requirements.txt", "-r base.txt\na_b==1.0\n", "a_b 2-2");
        check(
            "pom.xml",
            "<name>x</name>\n<dependency>\n<artifactId>a</artifactId>\n</dependency>\n<url/>\n",
            "a 2-4",
        );
    }
}
