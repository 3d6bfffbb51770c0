//! Manifests and lock files, outlined as dependencies and build settings.
//!
//! They are read line by line, because a change is a set of lines and a patch shows only some.
//! Whatever is neither a dependency nor a setting describes the package, and counts as a comment.

use crate::DefinitionKind::{self, Dependency, Setting};
use crate::{Definition, Line};

type Entry = Option<(DefinitionKind, String)>;

/// `None` unless `path` is a manifest.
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

fn dependency(name: &str) -> Entry {
    Some((Dependency, name.trim_matches(['"', '\'', ' ']).to_owned()))
        .filter(|(_, name)| !name.is_empty())
}

fn toml_manifest(lines: &[&str]) -> Vec<Entry> {
    // A patch may start below the heading, and dependencies are what changes most.
    let (mut table, mut key) = ("dependencies", "");
    let mut entry = |line: &'_ str, at: usize| {
        if line.is_empty() || line.starts_with('#') {
            return None;
        } else if line.starts_with('[') {
            (table, key) = (lines[at].trim_matches(['[', ']']), "");
        } else if let Some((name, _)) = lines[at]
            .split_once('=')
            .filter(|_| !line.starts_with(['"', '\'']))
        {
            key = name.trim();
        }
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
    };
    lines
        .iter()
        .enumerate()
        .map(|(at, line)| entry(line, at))
        .collect()
}

/// Blocks that start at `opening`, and name their dependency on some line.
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

fn maven(lines: &[&str]) -> Vec<Entry> {
    let artifacts = blocks(lines, "<dependency>", |line| {
        line.strip_prefix("<artifactId>")?
            .strip_suffix("</artifactId>")
    });
    let mut inside = false;
    let mut entry = |line: &str, artifact: Entry| {
        let was_inside = inside;
        inside = (inside || line == "<dependency>") && line != "</dependency>";
        match line
            .strip_prefix('<')
            .and_then(|tag| tag.split_once(".version>"))
        {
            _ if inside || was_inside => artifact,
            Some((name, _)) => dependency(name),
            None => ["<arg>", "<argLine>", "<release>", "<target>"]
                .iter()
                .any(|tag| line.starts_with(tag))
                .then(|| (Setting, "build".to_owned())),
        }
    };
    lines
        .iter()
        .zip(artifacts)
        .map(|(line, artifact)| entry(line, artifact))
        .collect()
}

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

fn go(line: &str) -> Entry {
    let mut words = line
        .split_whitespace()
        .skip_while(|word| matches!(*word, "require" | "replace"));
    match words.next()? {
        tool @ ("go" | "toolchain") => Some((Setting, tool.to_owned())),
        module => dependency(module).filter(|_| module.contains('.')),
    }
}

fn requirement(line: &str) -> Entry {
    dependency(
        line.split(|letter: char| !(letter.is_alphanumeric() || "-_.".contains(letter)))
            .next()
            .filter(|name| !name.starts_with('-'))?,
    )
}

#[cfg(test)]
mod tests {
    use crate::Source;

    #[track_caller]
    fn check(path: &str, text: &str, expected: &str) {
        let source = Source::parse(path, text);
        let found = source
            .definitions
            .iter()
            .map(|it| format!("{} {}-{}", it.name, it.lines.start(), it.lines.end()));
        assert_eq!(found.collect::<Vec<_>>().join(", "), expected);
    }

    #[test]
    fn entries_are_named() {
        let cargo = "[package]\nversion = \"1\"\n[dependencies]\na = \"1\"\n[dependencies.b]\nversion = \"2\"\n[dev-dependencies]\nc = \"1\"\n[profile.release]\nlto = true\n";
        check(
            "x/Cargo.toml",
            cargo,
            "a 4-4, b 5-6, profile.release.lto 10-10",
        );
        check(
            "Cargo.lock",
            "version = 4\n[[package]]\nname = \"a\"\nversion = \"1\"\n[[package]]\nname = \"b\"\n",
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
