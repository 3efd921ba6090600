//! What a source file defines for others, and where it mentions a name, as tree-sitter parses it.

use std::ops::Range;

use tree_sitter::{Node, Parser, Tree};

use super::paths::stem_of;

const LARGEST: usize = 1024 * 1024;
/// Parameters that a caller may leave out, and what only separates them.
const OPTIONAL: [&str; 9] = [
    "assignment_pattern",
    "default_parameter",
    "dictionary_splat_pattern",
    "keyword_separator",
    "list_splat_pattern",
    "optional_parameter",
    "rest_pattern",
    "typed_default_parameter",
    "variadic_parameter_declaration",
];
/// Tokens that formatters and styles differ in.
const NOISE: [&str; 9] = [",", ";", ":", "'", "\"", "(", ")", "=>", "function"];
/// The endings of the kinds of node that only wrap definitions.
const WRAPPERS: [&str; 7] =
    ["_declaration", "_declarations", "_definition", "_list", "_type", "export_statement", "expression_statement"];
/// And of those that give a name its meaning.
const BINDERS: [&str; 10] = [
    "_declaration",
    "_declarator",
    "_definition",
    "_item",
    "_spec",
    "assignment",
    "for_in_clause",
    "for_in_statement",
    "for_statement",
    "parameter",
];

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

    fn grammar(self, path: &str) -> tree_sitter::Language {
        match (self, stem_of(path).1) {
            (Self::Go, _) => tree_sitter_go::LANGUAGE,
            (Self::Java, _) => tree_sitter_java::LANGUAGE,
            (Self::JavaScript, "ts" | "mts" | "cts") => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            (Self::JavaScript, "tsx") => tree_sitter_typescript::LANGUAGE_TSX,
            (Self::JavaScript, _) => tree_sitter_javascript::LANGUAGE,
            (Self::Python, _) => tree_sitter_python::LANGUAGE,
            (Self::Rust, _) => tree_sitter_rust::LANGUAGE,
        }
        .into()
    }
}

pub(super) struct Definition {
    /// The type that it is a member of.
    pub(super) owner: Option<String>,
    pub(super) name: String,
    /// The tokens that a caller depends on.
    head: Vec<String>,
    optional: Vec<String>,
}

impl Definition {
    pub(super) fn is_named_as(&self, other: &Self) -> bool {
        (&self.owner, &self.name) == (&other.owner, &other.name)
    }

    /// Whether every use of `earlier` is a use of this.
    pub(super) fn stands_in_for(&self, earlier: &Self) -> bool {
        self.is_named_as(earlier) && self.head == earlier.head && self.optional.starts_with(&earlier.optional)
    }
}

pub(super) struct Mention<'a> {
    pub(super) form: Form<'a>,
    pub(super) bytes: Range<usize>,
    pub(super) line: usize,
    /// The nearest function that has a name.
    pub(super) within: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form<'a> {
    /// With the name that it then goes by.
    Import(&'a str),
    /// A definition, parameter or variable of this name.
    Binding,
    /// After a dot, with the word before that.
    Member(&'a str),
    /// The same after `::`.
    Path(&'a str),
    Bare,
}

pub(super) struct Syntax<'a> {
    pub(super) language: Language,
    text: &'a str,
    tree: Tree,
}

impl<'a> Syntax<'a> {
    pub(super) fn of(path: &str, text: &'a str) -> Option<Self> {
        let (language, mut parser) = (Language::of(path).filter(|_| text.len() <= LARGEST)?, Parser::new());
        parser.set_language(&language.grammar(path)).ok()?;
        Some(Self { language, text, tree: parser.parse(text, None)? })
    }

    pub(super) fn has_errors(&self) -> bool {
        self.tree.root_node().has_error()
    }

    /// Those that are public, at the top of the file or as members.
    pub(super) fn definitions(&self) -> Vec<Definition> {
        let (mut found, mut scopes) = (Vec::new(), vec![(self.tree.root_node(), None::<&str>)]);
        while let Some((scope, owner)) = scopes.pop() {
            for node in scope.named_children(&mut scope.walk()).filter(|node| !self.is_import(*node)) {
                let value = field(node, &["value", "right"]);
                let function = [Some(node), value].into_iter().flatten().find(|node| is_function(*node));
                let members = field(node, &["body", "type"]).filter(|_| function.is_none());
                match self.name_of(node) {
                    _ if self.is_private(node) => {}
                    None if node.kind() == "impl_item" => {
                        scopes
                            .extend(members.map(|body| (body, field(node, &["type"]).and_then(|of| self.type_in(of)))));
                    }
                    None => {
                        scopes.extend(WRAPPERS.iter().any(|end| node.kind().ends_with(end)).then_some((node, owner)))
                    }
                    Some("exports") => scopes.extend(value.map(|object| (object, None))),
                    Some(name) => {
                        scopes.extend(members.map(|body| (body, (node.kind() != "mod_item").then_some(name))));
                        let owner = field(node, &["receiver"]).and_then(|of| self.type_in(of)).or(owner);
                        found.push(self.definition(owner, name, function.unwrap_or(node)));
                    }
                }
            }
        }
        found
    }

    fn definition(&self, owner: Option<&str>, name: &str, node: Node<'_>) -> Definition {
        let (mut head, mut optional) = (Vec::new(), Vec::new());
        let mut pending = vec![(node, false)];
        while let Some((next, is_optional)) = pending.pop() {
            let (kind, token) = (next.kind(), self.text_of(next));
            let is_optional = is_optional
                || OPTIONAL.contains(&kind)
                || (kind == "required_parameter" && field(next, &["value"]).is_some());
            if next.child_count() == 0 && token != name && !NOISE.contains(&token) {
                if is_optional { &mut optional } else { &mut head }.push(token.to_owned());
            }
            let matters = |(child, role): &(Node<'_>, Option<&str>)| match (*role, child.kind()) {
                _ if child.is_extra() => false,
                (_, "ordered_field_declaration_list") => true,
                (Some("body" | "value" | "right"), _) if next == node => false,
                (_, "struct_type" | "interface_type" | "decorator" | "annotation" | "marker_annotation") => false,
                // Python does not hold a caller to its annotations.
                (_, "type" | "->") => self.language != Language::Python,
                (_, kind) => kind != "mutable_specifier" || next.kind() != "parameter",
            };
            let children = next.children(&mut next.walk()).zip(0..).collect::<Vec<_>>().into_iter().rev();
            let children = children.map(|(child, index)| (child, next.field_name_for_child(index)));
            pending.extend(children.filter(matters).map(|(child, _)| (child, is_optional)));
        }
        // A constructor is called by the name of its class.
        let class = owner.filter(|owner| ["__init__", "constructor", owner].contains(&name));
        let owner = owner.filter(|_| class.is_none()).map(str::to_owned);
        Definition { owner, name: class.unwrap_or(name).to_owned(), head, optional }
    }

    fn name_of(&self, node: Node<'_>) -> Option<&'a str> {
        let name = field(node, &["name", "left", "key"])?;
        let name = field(name, &["property"]).unwrap_or(name);
        is_identifier(name).then(|| self.text_of(name))
    }

    fn is_private(&self, node: Node<'_>) -> bool {
        let modifiers: Vec<_> = node.children(&mut node.walk()).filter(|it| it.kind().contains("modifier")).collect();
        let says = |word| modifiers.iter().any(|it| self.text_of(*it).split([' ', '\n', '(']).any(|it| it == word));
        let is_in_trait = || node.parent().and_then(|list| list.parent()).is_some_and(|it| it.kind() == "trait_item");
        match (self.language, self.name_of(node)) {
            (Language::Go, Some(name)) => !name.starts_with(char::is_uppercase),
            (Language::Rust, Some(_)) => !says("pub") && node.kind() != "enum_variant" && !is_in_trait(),
            (_, Some(name)) if name.starts_with(['_', '#']) => name != "__init__",
            _ => says("private"),
        }
    }

    fn type_in(&self, node: Node<'_>) -> Option<&'a str> {
        leaves(node).find(|leaf| leaf.kind() == "type_identifier").map(|leaf| self.text_of(leaf))
    }

    /// In the code, and not in comments or strings.
    pub(super) fn mentions(&self, name: &str) -> Vec<Mention<'a>> {
        let node_at = |(start, _)| self.tree.root_node().descendant_for_byte_range(start, start + name.len());
        let nodes = self.text.match_indices(name).filter_map(node_at);
        nodes
            .filter(|node| is_identifier(*node) && self.text_of(*node) == name)
            .filter_map(|it| self.mention(it))
            .collect()
    }

    fn mention(&self, node: Node<'_>) -> Option<Mention<'a>> {
        let mut above: Vec<_> =
            std::iter::successors(Some(self.tree.root_node()), |at| at.child_with_descendant(node)).collect();
        above.pop();
        let (parent, before) = (*above.last()?, self.text.get(..node.start_byte())?.trim_end());
        let is_subject = field(parent, &["name", "left", "pattern", "key"]) == Some(node);
        let alias = node.next_sibling().or(parent.next_sibling()).filter(|next| next.kind() == "as");
        let form = match before.strip_suffix('.').filter(|rest| !rest.ends_with('.')) {
            _ if above.iter().any(|at| self.is_import(*at)) => {
                Form::Import(self.text_of(alias.and_then(|word| word.next_sibling()).unwrap_or(node)))
            }
            Some(rest) if node.prev_sibling().is_some_and(|dot| !dot.is_extra()) => {
                Form::Member(words(rest).next_back()?)
            }
            _ if before.ends_with("::") => Form::Path(words(before.trim_end_matches(':')).next_back()?),
            _ if is_subject && ["keyword_argument", "pair", "jsx_closing_element"].contains(&parent.kind()) => {
                return None;
            }
            _ if is_subject && BINDERS.iter().any(|end| parent.kind().ends_with(end)) => Form::Binding,
            _ if parent.kind().ends_with("parameters") || parent.kind().ends_with("pattern_list") => Form::Binding,
            _ => Form::Bare,
        };
        let named = |pair: &[Node<'_>]| self.name_of(pair[1]).or(self.name_of(pair[0]));
        let functions = above.windows(2).rev().filter(|pair| is_function(pair[1]));
        let within = functions.filter(|pair| !is_subject || pair[1] != parent).find_map(named);
        Some(Mention { form, bytes: node.byte_range(), line: node.start_position().row + 1, within })
    }

    fn is_import(&self, node: Node<'_>) -> bool {
        let source = field(node, &["value", "source"]).map(|source| self.text_of(source));
        node.kind().starts_with("import_")
            || ["use_declaration", "package_declaration", "future_import_statement"].contains(&node.kind())
            || source.is_some_and(|source| {
                source.starts_with("require(") || (node.kind() == "export_statement" && source.starts_with(['"', '\'']))
            })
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

fn is_function(node: Node<'_>) -> bool {
    field(node, &["parameters", "parameter"]).is_some()
}

fn is_identifier(node: Node<'_>) -> bool {
    node.kind().contains("identifier") && node.child_count() == 0
}

fn leaves(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut pending = vec![node];
    let nodes = std::iter::from_fn(move || {
        let next = pending.pop()?;
        pending.extend(next.children(&mut next.walk()).collect::<Vec<_>>().into_iter().rev());
        Some(next)
    });
    nodes.filter(|node| node.child_count() == 0)
}
