//! Code as a list of statements, which compare equal however they are formatted.

use std::collections::HashSet;
use std::ops::Range;

use tree_sitter::Node;

use super::{Syntax, children, is_identifier, words};

/// The kinds of node whose children are statements.
const BLOCKS: [&str; 9] = [
    "block",
    "class_body",
    "declaration_list",
    "decorated_definition",
    "module",
    "program",
    "source_file",
    "statement_block",
    "statement_list",
];
/// The kinds of node whose children may be the rows of a table of cases.
const TABLES: [&str; 4] = ["array", "array_expression", "list", "literal_value"];
/// Tokens that formatters and styles differ in.
const NOISE: [&str; 11] = [",", ";", "(", ")", "{", "}", "=>", "function", "const", "let", "var"];
/// How the names of assertions start, in lowercase.
const ASSERTIONS: [&str; 12] = [
    "assert", "expect", "should", "verify", "raises", "warns", "throws", "rejects", "fatal", "errorf", "fail", "panic",
];

/// A simple statement, the head of a compound one, or a row of a table.
#[derive(Clone, Default)]
pub(crate) struct Statement {
    /// As it is written, on one line.
    pub(crate) text: String,
    pub(crate) line: usize,
    /// How many blocks it is in. In Python, nothing else shows that it has moved under a condition.
    depth: usize,
    pub(crate) tokens: Vec<Token>,
    /// Whether it is a case of its own, which counts as an assertion.
    pub(crate) is_row: bool,
}

#[derive(Clone)]
pub(crate) struct Token {
    pub(crate) kind: TokenKind,
    pub(crate) text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TokenKind {
    Name,
    /// A name that is called.
    Call,
    Literal,
    /// An operator or a keyword.
    Other,
}

impl Statement {
    /// The lines of text that no grammar reads. Any of them may be an expectation.
    pub(crate) fn of_lines(text: &str, first_line: usize) -> Vec<Self> {
        let statement = |(line, number): (&str, usize)| Self {
            text: line.trim().to_owned(),
            line: number,
            depth: 0,
            tokens: line.split_whitespace().map(|word| Token { kind: TokenKind::Literal, text: word.into() }).collect(),
            is_row: true,
        };
        text.lines().zip(first_line..).map(statement).filter(|statement| !statement.tokens.is_empty()).collect()
    }

    /// Equal for statements that differ only in their formatting.
    pub(crate) fn key(&self) -> String {
        let tokens: Vec<_> = self.tokens.iter().map(|token| token.text.as_str()).collect();
        format!("{} {}", self.depth, tokens.join(" "))
    }

    pub(crate) fn is_assertion(&self) -> bool {
        let is_reported =
            |pair: &[Token]| pair[0].text == "t" && pair[2].kind == TokenKind::Call && pair[2].text != "Run";
        self.is_row || self.tokens.iter().any(Token::asserts) || self.tokens.windows(3).any(is_reported)
    }

    /// Whether it asserts one value, where others accept many.
    pub(crate) fn is_exact(&self) -> bool {
        let compares = |token: &Token| {
            let word = token.text.to_lowercase();
            let is_named =
                ["equal", "_eq", "snapshot"].iter().any(|part| word.contains(part)) && !word.contains("than");
            token.kind != TokenKind::Literal && (is_named || ["==", "===", "tobe"].contains(&word.as_str()))
        };
        self.is_row || (self.is_assertion() && self.tokens.iter().any(compares))
    }

    /// The values and the calls that it is about, whichever style of assertion it is written in.
    pub(crate) fn subjects(&self) -> impl Iterator<Item = &Token> {
        self.tokens.iter().filter(|token| match token.kind {
            TokenKind::Literal => true,
            TokenKind::Call => !token.asserts() && !token.is_matcher(),
            _ => false,
        })
    }
}

impl Token {
    fn asserts(&self) -> bool {
        let word = self.text.to_lowercase();
        // A variable may well be called `expected`.
        let is_verb = matches!(self.kind, TokenKind::Call | TokenKind::Other) || ["assert", "should"].contains(&&*word);
        is_verb && ASSERTIONS.iter().any(|start| word.starts_with(start))
    }

    /// Matches names such as `toEqual` and `strictEqual`.
    fn is_matcher(&self) -> bool {
        let is_jests =
            self.text.strip_prefix("to").is_some_and(|rest| rest.starts_with(['B', 'E', 'H', 'M', 'C', 'T']));
        is_jests || self.text.to_lowercase().contains("equal")
    }
}

enum Visit<'t> {
    /// With the number of blocks around it.
    Node(Node<'t>, usize),
    /// A statement ends here, and the next one may be a row.
    Boundary { is_row: bool },
}

impl Syntax<'_> {
    /// The statements in these nodes, without the `skipped` nodes. This does not recurse, so any depth is safe.
    pub(super) fn statements(
        &self,
        roots: &[Node<'_>],
        skipped: &HashSet<usize>,
        has_comments: bool,
    ) -> Vec<Statement> {
        let mut statements = Vec::new();
        let mut current = Statement::default();
        let mut span: Option<Range<usize>> = None;
        let mut pending: Vec<_> =
            roots.iter().rev().flat_map(|root| [Visit::Boundary { is_row: false }, Visit::Node(*root, 0)]).collect();
        while let Some(visit) = pending.pop() {
            let (node, depth) = match visit {
                Visit::Node(node, depth) => (node, depth),
                Visit::Boundary { is_row } => {
                    let mut statement = std::mem::replace(&mut current, Statement { is_row, ..Statement::default() });
                    let text = span.take().and_then(|span| self.text.get(span)).unwrap_or_default();
                    statement.text = text.split_whitespace().collect::<Vec<_>>().join(" ");
                    if text.contains(char::is_alphanumeric) && !is_docstring(&statement) {
                        statements.push(statement);
                    }
                    continue;
                }
            };
            let is_comment = node.kind().contains("comment");
            if skipped.contains(&node.id()) || (is_comment && !has_comments) {
                continue;
            }
            if node.child_count() == 0 || is_comment || node.kind().contains("string") {
                if span.is_none() {
                    current.line = node.start_position().row + 1;
                    current.depth = depth;
                }
                span = Some(span.map_or(node.start_byte(), |span| span.start)..node.end_byte());
                current.tokens.extend(self.token(node));
                continue;
            }
            let depth = depth + usize::from(node.kind() == "block");
            for child in children(node).into_iter().rev() {
                let is_row = TABLES.contains(&node.kind()) && self.is_row(child);
                if is_row || (BLOCKS.contains(&node.kind()) && child.is_named()) {
                    pending.extend([
                        Visit::Boundary { is_row: false },
                        Visit::Node(child, depth),
                        Visit::Boundary { is_row },
                    ]);
                } else {
                    pending.push(Visit::Node(child, depth));
                }
            }
        }
        statements
    }

    /// Whether an item of a list has several values, and starts a line.
    fn is_row(&self, node: Node<'_>) -> bool {
        let before = self.text.get(..node.start_byte()).unwrap_or_default();
        node.named_child_count() > 0
            && !node.kind().contains("string")
            && before.trim_end_matches([' ', '\t']).ends_with('\n')
    }

    fn token(&self, node: Node<'_>) -> Option<Token> {
        let text = self.text_of(node);
        let rest = self.text.get(node.end_byte()..).unwrap_or_default();
        let kind = if is_identifier(node) && (rest.starts_with('(') || rest.starts_with("!(")) {
            TokenKind::Call
        } else if is_identifier(node) {
            TokenKind::Name
        } else if node.is_named() && words(text).next_back() != Some("self") || ["true", "false"].contains(&text) {
            TokenKind::Literal
        } else {
            TokenKind::Other
        };
        let text =
            if kind == TokenKind::Literal { text.replace('\'', "\"").replace('\r', "") } else { text.to_owned() };
        (kind != TokenKind::Other || !NOISE.contains(&text.as_str())).then_some(Token { kind, text })
    }
}

fn is_docstring(statement: &Statement) -> bool {
    matches!(&statement.tokens[..], [only] if only.text.starts_with('"') && !statement.is_row)
}
