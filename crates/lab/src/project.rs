//! Looks at the user's project for what a command needs beyond a fresh checkout: a build, and files
//! that git does not track.
//!
//! A build's products must never be brought from the user's work tree. Both sides would then run
//! the same code, and any slowdown would pass.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use hotdiff_change::Source;
use hotdiff_git::Repository;
use hotdiff_schema::Recipe;

/// Makes a build's line of shell from the words of the workload's command.
type Build = fn(&[String]) -> String;

/// Each entry has a file that marks a kind of project, and its build. The first that is found
/// counts, since a makefile often only wraps another tool. Each tool is told not to use the
/// network.
const BUILDS: [(&str, Build); 8] = [
    ("CMakeLists.txt", cmake),
    ("Cargo.toml", cargo),
    ("go.mod", go),
    ("pom.xml", |_| {
        "mvn --offline --quiet -DskipTests package".to_owned()
    }),
    ("Makefile", |_| MAKE.to_owned()),
    ("GNUmakefile", |_| MAKE.to_owned()),
    ("makefile", |_| MAKE.to_owned()),
    ("package.json", |_| {
        "npm run build --offline --if-present".to_owned()
    }),
];
const MAKE: &str = "make";
/// A makefile is a build only beside sources with these endings. In other projects it is a list of
/// chores, whose first may install or publish something.
const MADE_SOURCES: [&str; 7] = [".c", ".cc", ".cpp", ".cxx", ".go", ".java", ".rs"];

/// npm installs a project's packages in this folder, and these files say which.
pub(crate) const PACKAGES: &str = "node_modules";
pub(crate) const LOCKFILES: [&str; 4] = [
    "package-lock.json",
    "npm-shrinkwrap.json",
    "yarn.lock",
    "pnpm-lock.yaml",
];

/// What lies in a folder of one of these names was built.
const OUTPUT_FOLDERS: [&str; 5] = ["bin", "build", "dist", "out", "target"];
/// Compiled code begins with one of these: a program for Linux or macOS, a Java class, a jar file
/// or WebAssembly.
const COMPILED: [&[u8; 4]; 5] = [
    b"\x7fELF",
    b"\xcf\xfa\xed\xfe",
    b"\xca\xfe\xba\xbe",
    b"PK\x03\x04",
    b"\0asm",
];

/// The folder of the user's work tree in which the commands were given.
pub(crate) struct Project<'a> {
    repository: Repository,
    /// The folder's path from the top of the repository.
    folder: &'a Path,
}

impl<'a> Project<'a> {
    pub fn at(repo: &Path, folder: &'a Path) -> Self {
        Self {
            repository: Repository::isolated(repo),
            folder,
        }
    }

    /// Returns the build that the project's tracked files suggest for a command, if they do.
    pub fn evident_build(&self, command: &[String]) -> Option<String> {
        let paths = self.repository.paths(None).ok()?;
        let has_sources = paths
            .iter()
            .any(|path| MADE_SOURCES.iter().any(|ending| path.ends_with(ending)));

        let marked = BUILDS
            .iter()
            .filter(|(mark, _)| self.tracks(&self.folder.join(mark)));
        marked
            .map(|(_, build)| build(command))
            .find(|line| line != MAKE || has_sources)
    }

    /// Returns the absolute path of a program, if it is in a virtual environment of Python's. Such
    /// an environment cannot be moved, so both sides use it where it is.
    pub fn in_virtual_environment(&self, program: &str) -> Option<String> {
        let path = self.in_work_tree(&self.path_named_by(program)?);
        let is_in_one = path.parent()?.with_file_name("pyvenv.cfg").is_file();
        is_in_one.then(|| path.to_str().map(str::to_owned))?
    }

    /// Lists what must be copied into each checkout, from the top of the repository. That is each
    /// untracked file that the command names and no build made, and npm's installed packages.
    pub fn untracked_needs(&self, recipe: &Recipe) -> Vec<PathBuf> {
        // A line of shell inside the command is not searched. It may only test for a new file,
        // which is then the very change that is to be measured.
        let lines = [&recipe.load, &recipe.ready].into_iter().flatten();
        let words = lines
            .flat_map(|line| line.split_whitespace())
            .chain(recipe.command.iter().map(String::as_str));
        // A word can be an option with its value, as in `--input=FILE`.
        let values = words.flat_map(|word| word.rsplit('=').take(1).chain([word]));

        let mut needs: Vec<_> = values
            .filter_map(|value| self.path_named_by(value))
            .collect();
        needs.retain(|path| self.is_untracked_file(path) && !self.is_built(path));

        // A build of the user's own is trusted to install them.
        let packages = self.folder.join(PACKAGES);
        if recipe.build.is_none()
            && self.in_work_tree(&packages).is_dir()
            && !self.tracks(&packages)
        {
            needs.retain(|path| !path.starts_with(&packages));
            needs.push(packages);
        }
        needs.sort();
        needs.dedup();
        needs
    }

    /// Tells whether a path is that of a file which neither the repository nor a submodule can
    /// have.
    fn is_untracked_file(&self, path: &Path) -> bool {
        let mut folders = path
            .ancestors()
            .filter(|folder| folder.file_name().is_some());
        self.in_work_tree(path).is_file()
            && !self.tracks(path)
            && !folders.any(|folder| self.in_work_tree(folder).join(".git").exists())
    }

    /// Tells whether an untracked file may be the product of a build: it is compiled, it lies where
    /// builds write, or it is a script or source code that git is told to ignore.
    fn is_built(&self, path: &Path) -> bool {
        let mut start = [0; 4];
        _ = File::open(self.in_work_tree(path)).and_then(|mut file| file.read_exact(&mut start));
        let text = path.to_string_lossy();
        let is_code =
            start.starts_with(b"#!") || text.ends_with(".pyc") || Source::has_grammar(&text);

        COMPILED.contains(&&start)
            || path
                .iter()
                .any(|name| OUTPUT_FOLDERS.iter().any(|folder| name == *folder))
            || (is_code && self.repository.ignores(&text))
    }

    /// Takes a word as a path below the folder, and returns that from the top of the repository.
    fn path_named_by(&self, word: &str) -> Option<PathBuf> {
        let mut path = self.folder.to_owned();
        for component in Path::new(word).components() {
            match component {
                Component::Normal(name) => path.push(name),
                Component::CurDir => {}
                Component::ParentDir if path.pop() => {}
                _ => return None,
            }
        }
        Some(path)
    }

    fn in_work_tree(&self, path: &Path) -> PathBuf {
        self.repository.root().join(path)
    }

    fn tracks(&self, path: &Path) -> bool {
        self.repository.tracks(&path.to_string_lossy())
    }
}

/// Builds with optimization and with lines. The folder is the one that the program's path begins
/// with, if that looks like a build's, and the top for a program such as `./app`.
fn cmake(command: &[String]) -> String {
    let folder = match plain_program(command).map(|program| (program.split_once('/'), program)) {
        Some((Some((folder, _)), _)) if folder.contains("build") || folder == "out" => folder,
        Some((None, program)) if !program.contains('.') => ".",
        _ => "build",
    };
    let settings = "-DCMAKE_BUILD_TYPE=RelWithDebInfo -DFETCHCONTENT_FULLY_DISCONNECTED=ON";
    format!("cmake -B {folder} {settings} && cmake --build {folder}")
}

/// Builds with the profile that the command's paths name, which is `release` if they name none.
fn cargo(command: &[String]) -> String {
    let names = |folder| command.iter().any(|word| word.contains(folder));
    let profile = if names("target/debug/") {
        ""
    } else {
        " --release"
    };
    let examples = if names("/examples/") {
        " --examples"
    } else {
        ""
    };
    format!("RUSTUP_AUTO_INSTALL=0 cargo build --offline{profile}{examples}")
}

/// Builds the module's own package as the command's program, or else all its programs beside that.
fn go(command: &[String]) -> String {
    let offline = "export GOPROXY=off GONOPROXY=none";
    let Some(program) = plain_program(command) else {
        return format!("{offline}; go build -o ./ ./...");
    };
    let folder = program.rsplit_once('/').map_or(".", |(folder, _)| folder);
    format!(
        "{offline}; go build -o {folder}/ ./... && (test -e {program} || go build -o {program})"
    )
}

/// Returns the command's program without a leading `./`, if it is a path inside the checkout that
/// needs no quoting.
fn plain_program(command: &[String]) -> Option<&str> {
    let program = command.first().filter(|program| program.contains('/'))?;
    let program = program.trim_start_matches("./");
    let is_plain = program.starts_with(char::is_alphanumeric)
        && program
            .chars()
            .all(|letter| letter.is_alphanumeric() || "_-./".contains(letter));
    is_plain.then_some(program)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_follows_the_path_of_the_program() {
        let command = |program: &str| [program.to_owned()];

        assert!(cargo(&command("target/debug/examples/a")).ends_with("--offline --examples"));
        assert!(cmake(&command("./scripts/bench.sh")).ends_with("--build build"));
        assert!(cmake(&command("./out/app")).ends_with("--build out"));
        assert!(cmake(&command("./$(x)/app")).ends_with("--build build"));
    }
}
