//! Source files as tree-sitter parses them.

mod definitions;
mod functions;
mod mentions;
mod statements;
mod test_cases;

use std::ops::Range;

use tree_sitter::{Node, Parser, Tree};

pub(crate) use self::definitions::Definition;
pub(crate) use self::functions::{Fault, Function};
pub(crate) use self::mentions::{Form, Mention};
pub(crate) use self::statements::{Statement, Token, TokenKind};
pub(crate) use self::test_cases::TestCase;
use crate::gate::languages::Language;
use crate::gate::paths::stem_of;

const LARGEST: usize = 1024 * 1024;

pub(crate) struct Syntax<'a> {
    pub(crate) language: &'static Language,
    pub(crate) path: &'a str,
    text: &'a str,
    tree: Tree,
}

impl<'a> Syntax<'a> {
    pub(crate) fn of(path: &'a str, text: &'a str) -> Option<Self> {
        if text.len() > LARGEST {
            return None;
        }
        let language = Language::of(path)?;
        let mut parser = Parser::new();
        parser.set_language(&language.grammar?(stem_of(path).1)).ok()?;
        Some(Self { language, path, text, tree: parser.parse(text, None)? })
    }

    pub(crate) fn has_errors(&self) -> bool {
        self.tree.root_node().has_error()
    }

    /// The text of each statement that imports something.
    pub(crate) fn imports(&self) -> Vec<&'a str> {
        nodes_in(self.tree.root_node()).filter(|node| self.is_import(*node)).map(|node| self.text_of(node)).collect()
    }

    /// Where the code has this name, outside its comments and strings.
    pub(crate) fn identifiers(&self, name: &str) -> Vec<Range<usize>> {
        let named = nodes_in(self.tree.root_node()).filter(|node| is_identifier(*node) && self.text_of(*node) == name);
        named.map(|node| node.byte_range()).collect()
    }

    /// Where the comments, attributes and annotations are.
    pub(crate) fn remarks(&self) -> Vec<Range<usize>> {
        let kinds =
            ["comment", "line_comment", "block_comment", "attribute_item", "inner_attribute_item", "annotation"];
        let mut spans: Vec<Range<usize>> = Vec::new();
        for node in nodes_in(self.tree.root_node()).filter(|node| kinds.contains(&node.kind())) {
            if spans.last().is_none_or(|outer| outer.end <= node.start_byte()) {
                spans.push(node.byte_range());
            }
        }
        spans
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

pub(crate) fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// The first of these fields that the node has.
fn field<'t>(node: Node<'t>, names: &[&str]) -> Option<Node<'t>> {
    names.iter().find_map(|name| node.child_by_field_name(name))
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

/// A node and its descendants, in source order. This does not recurse, so any depth is safe.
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
