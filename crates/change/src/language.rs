//! Lists the languages whose definitions are known. To add one, add a row and its grammar.

use crate::DefinitionKind::{self, Container, Function, Type, Value};

/// What it takes to find the definitions and imports in one language's syntax trees.
pub(crate) struct Language {
    /// The extensions of the language's files, in lower case.
    pub extensions: &'static [&'static str],
    /// Loads the language's tree-sitter grammar.
    pub grammar: fn() -> tree_sitter::Language,
    /// What joins the parts of a qualified name.
    pub separator: &'static str,
    /// What starts a comment that runs to the end of its line.
    pub line_comment: &'static str,
    /// Whether indentation is part of the syntax, as it is in Python.
    pub indentation_matters: bool,
    /// The kinds of syntax node that define something. There are several lists, so that related
    /// languages can share one.
    pub definitions: &'static [&'static [(&'static str, DefinitionKind)]],
    /// The kinds of syntax node that import something.
    pub imports: &'static [&'static str],
    /// Nodes that hold a definition together with its decorators or template parameters.
    pub wrappers: &'static [&'static str],
    /// Expressions that make a function of the name that they are bound to.
    pub function_values: &'static [&'static str],
}

/// A row takes from here the values that it does not state.
const BASE: Language = Language {
    extensions: &[],
    grammar: || tree_sitter_c::LANGUAGE.into(),
    separator: ".",
    line_comment: "//",
    indentation_matters: false,
    definitions: &[],
    imports: &[],
    wrappers: &[],
    function_values: &[],
};

const C_DEFINITIONS: &[(&str, DefinitionKind)] = &[
    ("function_definition", Function),
    ("preproc_def", Value),
    ("preproc_function_def", Value),
    ("declaration", Value),
    ("type_definition", Type),
    ("struct_specifier", Type),
    ("enum_specifier", Type),
];

const JAVASCRIPT: Language = Language {
    extensions: &["js", "mjs", "cjs", "jsx"],
    grammar: || tree_sitter_javascript::LANGUAGE.into(),
    definitions: &[JAVASCRIPT_DEFINITIONS],
    imports: &["import_statement"],
    wrappers: &["export_statement"],
    function_values: &[
        "arrow_function",
        "function_expression",
        "generator_function",
    ],
    ..BASE
};

const JAVASCRIPT_DEFINITIONS: &[(&str, DefinitionKind)] = &[
    ("function_declaration", Function),
    ("generator_function_declaration", Function),
    ("function_expression", Function),
    ("method_definition", Function),
    ("class_declaration", Type),
    ("variable_declarator", Value),
    ("assignment_expression", Value),
    ("field_definition", Value),
    ("pair", Value),
];

const TYPESCRIPT: Language = Language {
    extensions: &["ts", "mts", "cts"],
    grammar: || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
    definitions: &[
        JAVASCRIPT_DEFINITIONS,
        &[
            ("abstract_class_declaration", Type),
            ("interface_declaration", Type),
            ("type_alias_declaration", Type),
            ("enum_declaration", Type),
            ("public_field_definition", Value),
            ("internal_module", Container),
        ],
    ],
    ..JAVASCRIPT
};

static LANGUAGES: [Language; 9] = [
    Language {
        extensions: &["rs"],
        grammar: || tree_sitter_rust::LANGUAGE.into(),
        separator: "::",
        definitions: &[&[
            ("function_item", Function),
            ("impl_item", Container),
            ("trait_item", Container),
            ("mod_item", Container),
            ("struct_item", Type),
            ("enum_item", Type),
            ("union_item", Type),
            ("type_item", Type),
            ("const_item", Value),
            ("static_item", Value),
            ("macro_definition", Value),
        ]],
        imports: &["use_declaration", "extern_crate_declaration"],
        ..BASE
    },
    Language {
        extensions: &["c"],
        definitions: &[C_DEFINITIONS],
        imports: &["preproc_include"],
        ..BASE
    },
    // A `.h` file can be either, and this grammar reads nearly all C.
    Language {
        extensions: &[
            "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "inl", "ipp", "cu",
        ],
        grammar: || tree_sitter_cpp::LANGUAGE.into(),
        separator: "::",
        definitions: &[
            C_DEFINITIONS,
            &[
                ("namespace_definition", Container),
                ("class_specifier", Type),
                ("alias_declaration", Type),
                ("field_declaration", Value),
            ],
        ],
        imports: &["preproc_include", "using_declaration"],
        wrappers: &["template_declaration"],
        ..BASE
    },
    Language {
        extensions: &["go"],
        grammar: || tree_sitter_go::LANGUAGE.into(),
        definitions: &[&[
            ("function_declaration", Function),
            ("method_declaration", Function),
            ("type_spec", Type),
            ("type_alias", Type),
            ("const_spec", Value),
            ("var_spec", Value),
        ]],
        imports: &["import_declaration"],
        ..BASE
    },
    Language {
        extensions: &["java"],
        grammar: || tree_sitter_java::LANGUAGE.into(),
        definitions: &[&[
            ("method_declaration", Function),
            ("constructor_declaration", Function),
            ("class_declaration", Type),
            ("interface_declaration", Type),
            ("enum_declaration", Type),
            ("record_declaration", Type),
            ("field_declaration", Value),
        ]],
        imports: &["import_declaration"],
        ..BASE
    },
    Language {
        extensions: &["py", "pyw"],
        grammar: || tree_sitter_python::LANGUAGE.into(),
        line_comment: "#",
        indentation_matters: true,
        definitions: &[&[
            ("function_definition", Function),
            ("class_definition", Type),
            ("assignment", Value),
        ]],
        imports: &[
            "import_statement",
            "import_from_statement",
            "future_import_statement",
        ],
        wrappers: &["decorated_definition"],
        function_values: &["lambda"],
        ..BASE
    },
    JAVASCRIPT,
    TYPESCRIPT,
    Language {
        extensions: &["tsx"],
        grammar: || tree_sitter_typescript::LANGUAGE_TSX.into(),
        ..TYPESCRIPT
    },
];

impl Language {
    /// Finds a file's language by its extension.
    pub fn of(path: &str) -> Option<&'static Language> {
        let extension = path.rsplit_once('.')?.1.to_lowercase();
        LANGUAGES
            .iter()
            .find(|language| language.extensions.contains(&extension.as_str()))
    }

    /// Returns what a syntax node of this kind defines, if anything.
    pub fn defines(&self, node: &str) -> Option<DefinitionKind> {
        self.definitions
            .iter()
            .copied()
            .flatten()
            .find(|(kind, _)| *kind == node)
            .map(|(_, kind)| *kind)
    }
}
