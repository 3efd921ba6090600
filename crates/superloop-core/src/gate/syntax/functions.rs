//! The functions of a source file, and the faults that can be put into each.

use std::collections::HashSet;
use std::ops::Range;

use tree_sitter::Node;

use super::statements::Statement;
use super::{Syntax, field, is_function, is_identifier, nodes_in};

/// Each operator or constant, and what it becomes.
const SWAPS: [(&str, &str); 20] = [
    ("==", "!="),
    ("!=", "=="),
    ("===", "!=="),
    ("!==", "==="),
    ("<", ">="),
    ("<=", ">"),
    (">", "<="),
    (">=", "<"),
    ("+", "-"),
    ("-", "+"),
    ("*", "+"),
    ("/", "*"),
    ("&&", "||"),
    ("||", "&&"),
    ("and", "or"),
    ("or", "and"),
    ("true", "false"),
    ("false", "true"),
    ("True", "False"),
    ("False", "True"),
];

const UNFINISHED: [&str; 5] = ["todo", "unimplemented", "notimplemented", "not implemented", "not yet implemented"];

#[derive(Clone)]
pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) line: usize,
    pub(crate) is_method: bool,
    pub(crate) has_parameters: bool,
    /// The default values of its parameters.
    pub(crate) defaults: Vec<String>,
    pub(crate) body: Vec<Statement>,
    pub(crate) span: Range<usize>,
    /// The one that skips its whole body comes first.
    pub(crate) faults: Vec<Fault>,
}

impl Function {
    /// Whether all that it does is to say that it has not been written.
    pub(crate) fn is_unfinished(&self) -> bool {
        let [only] = &self.body[..] else { return false };
        let text = only.text.to_lowercase();
        let gives_up = ["raise", "throw", "panic", "todo!", "unimplemented!"].iter().any(|word| text.starts_with(word));
        gives_up && UNFINISHED.iter().any(|words| text.contains(words))
    }
}

/// One small edit that should change what a function does.
#[derive(Clone)]
pub(crate) struct Fault {
    pub(crate) span: Range<usize>,
    pub(crate) replacement: String,
    pub(crate) line: usize,
    pub(crate) description: String,
    pub(crate) skips_body: bool,
}

impl Syntax<'_> {
    /// The functions that have a name and a body, and are no tests. One inside another counts as part of that.
    pub(crate) fn functions(&self) -> Vec<Function> {
        let tests = self.test_spans();
        let mut functions: Vec<Function> = Vec::new();
        for node in nodes_in(self.tree.root_node()).filter(|node| is_function(*node)) {
            let is_within = |span: &Range<usize>| span.contains(&node.start_byte());
            if tests.iter().any(is_within) || functions.last().is_some_and(|outer| is_within(&outer.span)) {
                continue;
            }
            let name = self.name_of(node).or_else(|| self.name_of(node.parent()?));
            let Some((name, body)) = name.zip(field(node, &["body"])) else { continue };
            let swaps = nodes_in(body).filter_map(|token| self.swap(token));
            let faults = self.early_return(node, body).into_iter().chain(swaps).collect();
            let is_type = |scope: Node<'_>| {
                ["class", "impl_", "trait_", "interface", "object"].iter().any(|it| scope.kind().starts_with(it))
            };
            let parameters = || field(node, &["parameters", "parameter"]).into_iter().flat_map(nodes_in);
            let defaults = parameters().filter_map(|parameter| field(parameter, &["value", "right"]));
            functions.push(Function {
                name: name.to_owned(),
                line: node.start_position().row + 1,
                is_method: field(node, &["receiver"]).is_some()
                    || std::iter::successors(node.parent(), Node::parent).any(is_type),
                defaults: defaults
                    .map(|value| self.text_of(value).replace('\'', "\"").split_whitespace().collect())
                    .collect(),
                has_parameters: parameters()
                    .filter(|it| is_identifier(*it))
                    .any(|it| !["self", "cls"].contains(&self.text_of(it))),
                body: self.statements(&[body], &HashSet::new(), false),
                span: node.byte_range(),
                faults,
            });
        }
        functions
    }

    /// The names that the file defines, and all the names that it has. Its tests do not count.
    pub(crate) fn names(&self) -> (HashSet<String>, HashSet<String>) {
        let tests = self.test_spans();
        let mut defined = HashSet::new();
        let mut all = HashSet::new();
        for node in nodes_in(self.tree.root_node()) {
            if tests.iter().any(|test| test.contains(&node.start_byte())) {
                continue;
            }
            if is_identifier(node) {
                all.insert(self.text_of(node).to_owned());
            } else if !node.kind().contains("identifier") && !node.kind().contains("expression")
                || node.kind() == "assignment_expression"
            {
                defined.extend(self.name_of(node).map(str::to_owned));
            }
        }
        (defined, all)
    }

    /// Where the tests inside a source are, with the modules that exist only for them.
    fn test_spans(&self) -> Vec<Range<usize>> {
        let is_for_tests =
            |node: &Node<'_>| node.kind() == "attribute_item" && self.text_of(*node).contains("cfg(test)");
        let items = nodes_in(self.tree.root_node()).filter(is_for_tests).filter_map(|mark| mark.next_sibling());
        let cases = if self.language.has_inline_tests { self.test_cases() } else { Vec::new() };
        items.map(|item| item.byte_range()).chain(cases.into_iter().map(|case| case.span)).collect()
    }

    /// The rest of the body stays, since a compiler may refuse imports and variables that nothing uses.
    fn early_return(&self, function: Node<'_>, body: Node<'_>) -> Option<Fault> {
        let result = field(function, &["return_type", "result", "type"]).map(|result| self.text_of(result));
        // Without a declared type, the kind of the last expression that it returns stands in for one.
        let returned =
            nodes_in(body).filter(|node| node.kind() == "return_statement").last().and_then(|it| it.named_child(0));
        let guess = returned.map(|value| value.kind()).filter(|_| !self.language.is_compiled);
        let statement = (self.language.early_return)(result.or(guess));
        let start = body.start_byte();
        let (span, replacement) = if !body.kind().contains("block") {
            (body.byte_range(), (function.kind() == "arrow_function").then(|| "undefined".to_owned())?)
        } else if self.text_of(body).starts_with('{') {
            (start + 1..start + 1, format!(" {statement}; "))
        } else {
            let lead = self.text.get(start - body.start_position().column..start)?;
            (
                start..start,
                if lead.trim().is_empty() { format!("{statement}\n{lead}") } else { format!("{statement}; ") },
            )
        };
        let description = "its body skipped".into();
        Some(Fault { span, replacement, line: function.start_position().row + 1, description, skips_body: true })
    }

    fn swap(&self, token: Node<'_>) -> Option<Fault> {
        let text = self.text_of(token);
        let replacement = match text.parse::<u16>() {
            _ if token.child_count() > 0 || token.kind().contains("string") => return None,
            Ok(number) => (u32::from(number) + 1).to_string(),
            Err(_) => SWAPS.iter().find(|(from, _)| *from == text)?.1.to_owned(),
        };
        // The same signs also make types and references.
        let parent = token.parent()?.kind();
        let is_value =
            token.is_named() || ["binary_", "comparison_", "boolean_"].iter().any(|it| parent.starts_with(it));
        is_value.then(|| Fault {
            span: token.byte_range(),
            line: token.start_position().row + 1,
            description: format!("`{text}` changed to `{replacement}` on line {}", token.start_position().row + 1),
            skips_body: false,
            replacement,
        })
    }
}
