//! Compares the paths that a profiler recorded with those of the repository, as text.

/// What is left of a recorded path and a repository's path once their common ending is cut off.
///
/// `/build/x/src/a.c` and `src/a.c` leave `/build/x/` and nothing. All files of one build leave
/// the same, so this stands for the guess that the repository was built in `/build/x`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Root {
    pub recorded: String,
    pub in_repository: String,
}

impl Root {
    /// Cuts the components that both paths end with off each of them.
    pub fn between(recorded: &str, in_repository: &str) -> Self {
        let shared = shared_ending(recorded, in_repository);
        Self {
            recorded: recorded[..recorded.len() - shared].to_owned(),
            in_repository: in_repository[..in_repository.len() - shared].to_owned(),
        }
    }

    /// Tells whether one path ended with the whole of the other.
    pub fn is_full_match(&self) -> bool {
        self.recorded.is_empty() || self.in_repository.is_empty()
    }
}

/// Rewrites a recorded path with forward slashes, no `.` or `..`, and no URL around it.
pub(super) fn normalize(recorded: &str) -> String {
    // A URL, as JavaScript profilers record, loses its scheme, query and fragment.
    let path = match recorded.split_once("://") {
        Some((_, url)) => url
            .split(['?', '#'])
            .next()
            .unwrap_or(url)
            .replace("%20", " "),
        None => recorded.replace('\\', "/"),
    };

    let mut components = Vec::new();
    for component in path.split('/') {
        match component {
            ".." => _ = components.pop(),
            "." => {}
            // Only a leading slash means something.
            "" if !components.is_empty() => {}
            _ => components.push(component),
        }
    }
    components.join("/")
}

/// Returns the length in bytes of the whole components that both paths end with, slashes between
/// them included.
pub(super) fn shared_ending(one: &str, other: &str) -> usize {
    let pairs = one.rsplit('/').zip(other.rsplit('/'));
    let shared = pairs.take_while(|(one, other)| one == other);
    let with_slashes: usize = shared.map(|(component, _)| component.len() + 1).sum();
    with_slashes.saturating_sub(1)
}

/// Returns a path without its file's name, which is empty at the repository's root.
pub(super) fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recorded_paths_become_plain() {
        assert_eq!(normalize(r"C:\work\.\lib\..\a.c"), "C:/work/a.c");
        assert_eq!(normalize("file:///my%20app//a.js?v=2"), "/my app/a.js");
    }

    #[test]
    fn paths_share_only_whole_components() {
        let root = Root::between("/build/mysrc/a.c", "src/a.c");
        assert_eq!(
            [root.recorded, root.in_repository],
            ["/build/mysrc/", "src/"]
        );
    }
}
