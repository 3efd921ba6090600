//! The tests in a source file, and the examples in its documentation.

use std::collections::HashSet;
use std::ops::Range;

use superloop_protocol::TestItem;
use tree_sitter::Node;

use super::statements::Statement;
use super::{Syntax, children, field, is_function, nodes_in, words};
use crate::gate::languages::TestStyle;

/// A test, or anything else in a test file that can be compared with another version of itself.
pub(crate) struct TestCase {
    pub(crate) item: TestItem,
    pub(crate) name: String,
    pub(crate) line: usize,
    /// Its bytes in the file.
    pub(crate) span: Range<usize>,
    pub(crate) statements: Vec<Statement>,
}

/// A test's nodes, with the attributes before it.
struct Declaration<'t> {
    nodes: Vec<Node<'t>>,
    name: Node<'t>,
}

impl Syntax<'_> {
    /// Each test, and last whatever else the file has.
    pub(crate) fn test_cases(&self) -> Vec<TestCase> {
        let declarations = self.declarations();
        let mut cases = Vec::new();
        // In Python, a later function takes the place of an earlier one with its name.
        let mut later = HashSet::new();
        let is_live = |Declaration { nodes, name }: &&Declaration<'_>| {
            let is_function = matches!(self.language.test_style, TestStyle::Prefixed(_));
            !is_function || later.insert((nodes[0].parent().map(|scope| scope.id()), self.text_of(*name)))
        };
        let live: Vec<_> = declarations.iter().rev().filter(is_live).collect();
        for Declaration { nodes, name } in live.into_iter().rev() {
            let title = self.text_of(*name).trim_matches(['"', '\'', '`']);
            // The comments of Go's examples say what they must print.
            let has_comments = title.starts_with("Example");
            cases.push(TestCase {
                item: TestItem::Test,
                name: title.to_owned(),
                line: name.start_position().row + 1,
                span: nodes[0].start_byte()..nodes[nodes.len() - 1].end_byte(),
                statements: self.statements(nodes, &HashSet::from([name.id()]), has_comments),
            });
        }
        let tests = declarations.iter().flat_map(|declaration| &declaration.nodes).map(Node::id).collect();
        let statements = self.statements(&[self.tree.root_node()], &tests, false);
        cases.push(TestCase { item: TestItem::Support, name: String::new(), line: 1, span: 0..0, statements });
        cases
    }

    /// The documentation that has examples which a runner can try.
    pub(crate) fn doctests(&self) -> Vec<TestCase> {
        let mut cases = Vec::new();
        for (span, owner) in nodes_in(self.tree.root_node()).filter_map(|node| self.documentation(node)) {
            let line = self.text[..span.start].matches('\n').count() + 1;
            let statements = examples(&self.text[span.clone()], line);
            if !statements.is_empty() {
                let name = owner.and_then(|owner| self.name_of(owner)).unwrap_or_default().to_owned();
                cases.push(TestCase { item: TestItem::Doctest, name, line, span, statements });
            }
        }
        cases
    }

    fn declarations(&self) -> Vec<Declaration<'_>> {
        let mut found = Vec::new();
        let mut pending = vec![self.tree.root_node()];
        while let Some(node) = pending.pop() {
            match self.declaration(node) {
                Some(declaration) => found.push(declaration),
                None => pending.extend(children(node).into_iter().rev()),
            }
        }
        found
    }

    fn declaration<'t>(&self, node: Node<'t>) -> Option<Declaration<'t>> {
        match self.language.test_style {
            TestStyle::Prefixed(prefixes) => {
                let function = field(node, &["definition"]).unwrap_or(node);
                let name = field(function, &["name"]).filter(|_| is_function(function))?;
                let is_test = prefixes.iter().any(|prefix| self.text_of(name).starts_with(prefix));
                is_test.then(|| Declaration { nodes: vec![node], name })
            }
            TestStyle::Annotated => {
                let name = field(node, &["name"]).filter(|_| is_function(node))?;
                let is_attribute = |it: &Node<'_>| it.kind() == "attribute_item" || it.kind().contains("comment");
                let earlier = std::iter::successors(node.prev_sibling(), Node::prev_sibling).take_while(is_attribute);
                let mut nodes: Vec<_> = earlier.filter(|it| it.kind() == "attribute_item").collect();
                let modifiers = children(node).into_iter().filter(|it| it.kind() == "modifiers").flat_map(children);
                let names_test = |mark: Node<'_>| {
                    self.text_of(mark).split('(').next().is_some_and(|name| name.to_lowercase().contains("test"))
                };
                let is_test = nodes.iter().copied().chain(modifiers).any(names_test);
                nodes.reverse();
                nodes.push(node);
                is_test.then_some(Declaration { nodes, name })
            }
            TestStyle::Called(functions) => {
                let callee = self.text_of(field(node, &["function"])?);
                let name = field(node, &["arguments"])?.named_child(0).filter(|it| it.kind().contains("string"))?;
                let is_test = functions.contains(&words(callee).next()?) && !callee.contains(".describe");
                is_test.then(|| Declaration { nodes: vec![node], name })
            }
        }
    }

    /// The docstring or the run of doc comments that starts with this node, and what it documents.
    fn documentation<'t>(&self, node: Node<'t>) -> Option<(Range<usize>, Option<Node<'t>>)> {
        let text = self.text_of(node);
        if node.kind() == "string" && text.contains(">>> ") {
            let statement = node.parent().filter(|parent| parent.kind() == "expression_statement").unwrap_or(node);
            return Some((node.byte_range(), statement.parent()?.parent()));
        }
        let mark = ["///", "//!"].into_iter().find(|mark| node.kind() == "line_comment" && text.starts_with(mark))?;
        let is_alike = |other: &Node<'_>| self.text_of(*other).starts_with(mark);
        if node.prev_sibling().as_ref().is_some_and(is_alike) {
            return None;
        }
        let last = std::iter::successors(Some(node), Node::next_sibling).take_while(is_alike).last()?;
        let mut later = std::iter::successors(last.next_sibling(), Node::next_sibling);
        let owner = if mark == "///" { later.find(|next| next.kind() != "attribute_item") } else { None };
        Some((node.start_byte()..last.end_byte(), owner))
    }
}

/// The lines between fences, or from a prompt up to a blank line. The prose around them decides nothing.
fn examples(documentation: &str, first_line: usize) -> Vec<Statement> {
    let mut statements = Vec::new();
    let mut is_fenced = false;
    let mut is_prompted = false;
    for (line, number) in documentation.lines().zip(first_line..) {
        let line = line.trim().trim_start_matches(['/', '!']).trim_end_matches("\"\"\"").trim();
        is_fenced ^= line.starts_with("```");
        is_prompted = line.starts_with(">>>") || (is_prompted && !line.is_empty());
        if is_fenced || is_prompted {
            statements.extend(Statement::of_lines(line, number));
        }
    }
    statements
}
