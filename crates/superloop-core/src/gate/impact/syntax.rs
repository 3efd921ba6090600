//! Source files as tree-sitter parses them.

mod definitions;
mod mentions;

use tree_sitter::{Node, Parser, Tree};

pub(super) use self::definitions::Definition;
pub(super) use self::mentions::{Form, Mention};
use crate::gate::paths::stem_of;

const LARGEST: usize = 1024 * 1024;

/// JavaScript and TypeScript use each other's definitions, and count as one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    Go,
    Java,
    JavaScript,
    Python,
    Rust,
}

impl Language {
    pub(super) fn of(path: &str) -> Option<Self> {
        Some(match stem_of(path).1 {
            "go" => Self::Go,
            "java" => Self::Java,
            "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" => Self::JavaScript,
            "py" => Self::Python,
            "rs" => Self::Rust,
            _ => return None,
        })
    }

    pub(super) fn is_compiled(self) -> bool {
        matches!(self, Self::Go | Self::Java | Self::Rust)
    }

    #[cfg(feature = "grammars")]
    fn grammar(self, path: &str) -> Option<tree_sitter::Language> {
        let grammar = match (self, stem_of(path).1) {
            (Self::Go, _) => tree_sitter_go::LANGUAGE,
            (Self::Java, _) => tree_sitter_java::LANGUAGE,
            (Self::JavaScript, "ts" | "mts" | "cts") => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            (Self::JavaScript, "tsx") => tree_sitter_typescript::LANGUAGE_TSX,
            (Self::JavaScript, _) => tree_sitter_javascript::LANGUAGE,
            (Self::Python, _) => tree_sitter_python::LANGUAGE,
            (Self::Rust, _) => tree_sitter_rust::LANGUAGE,
        };
        Some(grammar.into())
    }

    #[cfg(not(feature = "grammars"))]
    fn grammar(self, _: &str) -> Option<tree_sitter::Language> {
        None
    }
}

pub(super) struct Syntax<'a> {
    pub(super) language: Language,
    pub(super) path: &'a str,
    text: &'a str,
    tree: Tree,
}

impl<'a> Syntax<'a> {
    pub(super) fn of(path: &'a str, text: &'a str) -> Option<Self> {
        let (language, mut parser) = (Language::of(path).filter(|_| text.len() <= LARGEST)?, Parser::new());
        parser.set_language(&language.grammar(path)?).ok()?;
        Some(Self { language, path, text, tree: parser.parse(text, None)? })
    }

    pub(super) fn has_errors(&self) -> bool {
        self.tree.root_node().has_error()
    }

    /// The text of each statement that imports something.
    pub(super) fn imports(&self) -> Vec<&'a str> {
        nodes_in(self.tree.root_node()).filter(|node| self.is_import(*node)).map(|node| self.text_of(node)).collect()
    }

    fn is_import(&self, node: Node<'_>) -> bool {
        let source = || field(node, &["value", "source"]).map_or("", |source| self.text_of(source));
        match node.kind() {
            "import_statement" | "import_from_statement" | "import_declaration" | "use_declaration" => true,
            "variable_declarator" => source().starts_with("require("),
            "export_statement" => source().starts_with(['"', '\'']),
            _ => false,
        }
    }

    /// The name that a node defines or assigns to.
    fn name_of(&self, node: Node<'_>) -> Option<&'a str> {
        let name = field(node, &["name", "left", "key"])?;
        let name = field(name, &["property"]).unwrap_or(name);
        is_identifier(name).then(|| self.text_of(name))
    }

    fn text_of(&self, node: Node<'_>) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }
}

pub(super) fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// The first of these fields that the node has.
fn field<'t>(node: Node<'t>, names: &[&str]) -> Option<Node<'t>> {
    names.iter().find_map(|name| node.child_by_field_name(name))
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

/// It and all below it, in the order of the text. Nesting of any depth takes no stack.
fn nodes_in(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut pending = vec![node];
    std::iter::from_fn(move || pending.pop().inspect(|next| pending.extend(children(*next).into_iter().rev())))
}

fn is_function(node: Node<'_>) -> bool {
    field(node, &["parameters", "parameter"]).is_some()
}

fn is_identifier(node: Node<'_>) -> bool {
    node.kind().contains("identifier") && node.child_count() == 0
}
