//! Where a source file mentions a name, and how.

use tree_sitter::Node;

use super::{Syntax, field, is_function, is_identifier, words};

/// The endings of the kinds of node that give a name its meaning.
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

pub(crate) struct Mention<'a> {
    pub(crate) form: Form<'a>,
    /// The offset of the byte after the mention.
    pub(crate) end: usize,
    pub(crate) line: usize,
    /// The nearest function that has a name.
    pub(crate) within: Option<&'a str>,
    /// Whether only a compiler or a type checker reads it.
    pub(crate) is_in_type: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form<'a> {
    Import {
        statement: &'a str,
        alias: &'a str,
    },
    /// A definition, parameter or variable of this name.
    Binding,
    /// After a dot, with the word before that.
    Member(&'a str),
    /// The same after `::`.
    Path(&'a str),
    Bare,
}

impl<'a> Syntax<'a> {
    /// The mentions of `name` in code, ignoring comments and strings.
    pub(crate) fn mentions(&self, name: &str) -> Vec<Mention<'a>> {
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
        let follows = |mark| node.prev_sibling().is_some_and(|it| it.kind() == mark || it.kind() == "optional_chain");
        let qualifier = || words(before.trim_end_matches(['.', ':', '?'])).next_back();
        let form = match (above.iter().find(|at| self.is_import(**at)), parent.kind()) {
            (Some(import), _) => {
                let alias = node.next_sibling().or(parent.next_sibling()).filter(|next| next.kind() == "as");
                let alias = alias.and_then(|word| word.next_sibling()).unwrap_or(node);
                Form::Import { statement: self.text_of(*import), alias: self.text_of(alias) }
            }
            _ if follows(".") => Form::Member(qualifier()?),
            _ if before.ends_with("::") => Form::Path(qualifier()?),
            (_, "package_declaration" | "jsx_closing_element" | "export_specifier") => return None,
            (_, "keyword_argument" | "pair") if is_subject => return None,
            (_, kind) if is_subject && BINDERS.iter().any(|end| kind.ends_with(end)) => Form::Binding,
            (_, kind) if kind.ends_with("parameters") || kind == "pattern_list" => Form::Binding,
            _ => Form::Bare,
        };
        let named = |pair: &[Node<'_>]| self.name_of(pair[1]).or(self.name_of(pair[0]));
        let functions = above.windows(2).rev().filter(|pair| is_function(pair[1]));
        let within = functions.filter(|pair| !is_subject || pair[1] != parent).find_map(named);
        let is_in_type = node.kind() == "type_identifier" || above.iter().any(|at| is_only_about_types(*at));
        Some(Mention { form, end: node.end_byte(), line: node.start_position().row + 1, within, is_in_type })
    }
}

fn is_only_about_types(node: Node<'_>) -> bool {
    match node.kind() {
        "type" | "type_annotation" | "type_arguments" | "type_query" | "ambient_declaration" => true,
        "import_statement" | "export_statement" => node.child(1).is_some_and(|word| word.kind() == "type"),
        "import_specifier" | "export_specifier" => node.child(0).is_some_and(|word| word.kind() == "type"),
        _ => false,
    }
}
