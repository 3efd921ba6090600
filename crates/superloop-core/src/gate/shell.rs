//! The shell parser. Everything that needs the structure of a command gets it from here.

use tree_sitter::{Node, Parser};

/// A larger script is not parsed.
const MAX_BYTES: usize = 256 * 1024;

/// A script's simple commands, in the order in which they are written.
#[derive(Default)]
pub(crate) struct Script {
    pub(crate) commands: Vec<Command>,
    /// Whether it has a condition, a loop or a function, so that a command may run any number of times.
    pub(crate) has_control_flow: bool,
}

#[derive(Default)]
pub(crate) struct Command {
    /// How it is joined to the command before it.
    pub(crate) operator: Operator,
    /// The variables that are set for it, each as `NAME=value`.
    pub(crate) assignments: Vec<String>,
    /// The program and its arguments, without quotes. Nothing in them is expanded.
    pub(crate) words: Vec<String>,
    /// Whether it follows a `!`.
    pub(crate) is_negated: bool,
    /// Whether its standard output goes to a file.
    pub(crate) is_redirected: bool,
    /// Whether it is inside a substitution such as `$(...)`, and so part of another command.
    pub(crate) is_substituted: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Operator {
    /// A new line, a `;` or a `&`, or the start of the script.
    #[default]
    Sequence,
    And,
    Or,
    Pipe,
}

impl Script {
    /// Parses a script. Returns `None` if it is invalid or too large.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        if text.len() > MAX_BYTES {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
        let tree = parser.parse(text, None)?;
        if tree.root_node().has_error() {
            return None;
        }

        let mut script = Self::default();
        let mut next = Command::default();
        // An explicit stack handles nesting of any depth.
        let mut pending = vec![(tree.root_node(), false)];
        while let Some((node, mut is_substituted)) = pending.pop() {
            match node.kind() {
                "&&" => next.operator = Operator::And,
                "||" => next.operator = Operator::Or,
                "|" | "|&" => next.operator = Operator::Pipe,
                "negated_command" => next.is_negated = true,
                "command_substitution" | "process_substitution" => is_substituted = true,
                "if_statement"
                | "case_statement"
                | "for_statement"
                | "c_style_for_statement"
                | "while_statement"
                | "function_definition" => script.has_control_flow = true,
                "command" | "declaration_command" | "unset_command" | "test_command" => {
                    script
                        .commands
                        .push(Command { is_substituted, ..std::mem::take(&mut next) }.with_words(node, text));
                }
                "variable_assignment" if node.parent().is_some_and(|parent| !parent.kind().ends_with("command")) => {
                    let assignments = vec![unquoted(node, text)];
                    script.commands.push(Command { is_substituted, assignments, ..std::mem::take(&mut next) });
                }
                "file_redirect" => {
                    if let Some(command) = script.commands.iter_mut().rfind(|it| it.is_substituted == is_substituted) {
                        command.redirect(node, text);
                    }
                }
                _ => {}
            }
            pending.extend(children(node).into_iter().rev().map(|child| (child, is_substituted)));
        }
        Some(script)
    }

    /// Its pipelines, each with any alternatives that `||` gives it. Changes of directory are left out.
    pub(crate) fn steps(&self) -> Vec<Vec<&Command>> {
        let commands: Vec<_> = self.commands.iter().filter(|command| !command.is_substituted).collect();
        let steps = commands.chunk_by(|_, next| matches!(next.operator, Operator::Or | Operator::Pipe));
        steps.filter(|step| step[0].program() != Some("cd")).map(<[_]>::to_vec).collect()
    }
}

impl Command {
    pub(crate) fn program(&self) -> Option<&str> {
        self.words.first().map(String::as_str)
    }

    fn with_words(mut self, node: Node<'_>, text: &str) -> Self {
        for child in children(node) {
            match child.kind() {
                "variable_assignment" => self.assignments.push(unquoted(child, text)),
                "file_redirect" | "herestring_redirect" | "comment" => {}
                _ => self.words.push(unquoted(child, text)),
            }
        }
        self
    }

    fn redirect(&mut self, node: Node<'_>, text: &str) {
        let written = text.get(node.byte_range()).unwrap_or_default();
        self.is_redirected |= [">", "1>", "&>"].iter().any(|operator| written.starts_with(operator));
        // The grammar parses the arguments after a redirection as further files.
        let mut cursor = node.walk();
        let arguments = node.children_by_field_name("destination", &mut cursor).skip(1);
        self.words.extend(arguments.map(|argument| unquoted(argument, text)));
    }
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

fn unquoted(node: Node<'_>, text: &str) -> String {
    let written = text.get(node.byte_range()).unwrap_or_default();
    shlex::split(written).map_or_else(|| written.to_owned(), |pieces| pieces.join(" "))
}

/// Every word that a text may use as a name or a path, even inside quotes. The text need not be valid shell.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || ";&|()<>'\"`=@".contains(c))
        .map(|word| word.split("::").next().unwrap_or(word))
        .filter(|word| !word.is_empty())
}

/// Quotes a word so that every login shell reads it the same way.
pub fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
