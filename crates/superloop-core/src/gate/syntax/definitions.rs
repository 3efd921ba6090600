//! What a source file defines for others.

use tree_sitter::Node;

use super::{Syntax, children, field, is_function, is_identifier, nodes_in, words};
use crate::gate::languages::Visibility;
use crate::gate::paths::stem_of;

/// The endings of the kinds of node that only wrap definitions.
const WRAPPERS: [&str; 7] =
    ["_declaration", "_declarations", "_definition", "_list", "_type", "export_statement", "expression_statement"];
/// Parameters that a caller may leave out, and what only separates them.
const OPTIONAL: [&str; 9] = [
    "assignment_pattern",
    "default_parameter",
    "keyword_separator",
    "list_splat_pattern",
    "object_assignment_pattern",
    "optional_parameter",
    "rest_pattern",
    "typed_default_parameter",
    "variadic_parameter_declaration",
];
/// Tokens that formatters and styles differ in.
const NOISE: [&str; 9] = [",", ";", ":", "'", "\"", "(", ")", "=>", "function"];
const CONSTRUCTORS: [&str; 2] = ["__init__", "constructor"];
/// Python's decorators that change how a method is used.
const BINDINGS: [&str; 4] = ["property", "cached_property", "staticmethod", "classmethod"];

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Definition {
    /// The type that it is a member of.
    pub(crate) owner: Option<String>,
    pub(crate) name: String,
    /// The tokens that every caller depends on.
    head: Vec<String>,
    optional: Vec<String>,
    takes_any_keyword: bool,
}

impl Definition {
    fn new(owner: Option<&str>, name: &str) -> Self {
        Self { owner: owner.map(str::to_owned), name: name.to_owned(), ..Self::default() }
    }

    pub(crate) fn is_named_as(&self, other: &Self) -> bool {
        (&self.owner, &self.name) == (&other.owner, &other.name)
    }

    /// Whether every valid use of `earlier` is also a valid use of this definition.
    pub(crate) fn stands_in_for(&self, earlier: &Self) -> bool {
        self.is_named_as(earlier)
            && self.head == earlier.head
            && self.optional.starts_with(&earlier.optional)
            && self.takes_any_keyword >= earlier.takes_any_keyword
    }
}

impl<'a> Syntax<'a> {
    /// The public definitions, both top-level items and members.
    pub(crate) fn definitions(&self) -> Vec<Definition> {
        let (mut found, mut scopes) = (Vec::new(), vec![(self.tree.root_node(), None::<&str>)]);
        while let Some((scope, owner)) = scopes.pop() {
            for node in scope.named_children(&mut scope.walk()) {
                let value = field(node, &["value", "right"]);
                let function = [Some(node), value].into_iter().flatten().find(|node| is_function(*node));
                let members = field(node, &["body", "type"]).filter(|_| function.is_none());
                match self.name_of(node) {
                    _ if self.is_import(node) => {
                        found.extend(self.passed_on(node).map(|name| Definition::new(None, name)))
                    }
                    _ if self.is_private(node) => {}
                    None if node.kind() == "impl_item" => {
                        scopes
                            .extend(members.map(|body| (body, field(node, &["type"]).and_then(|of| self.type_in(of)))));
                    }
                    None => {
                        scopes.extend(WRAPPERS.iter().any(|end| node.kind().ends_with(end)).then_some((node, owner)))
                    }
                    Some("exports") if function.is_none() => scopes.extend(value.map(|object| (object, None))),
                    Some(name) if owner.is_some() && CONSTRUCTORS.contains(&name) => {}
                    Some(name) => {
                        scopes.extend(members.map(|body| (body, (node.kind() != "mod_item").then_some(name))));
                        // A whole-module export is named after its file, and a Java constructor after its class.
                        let name = if name == "exports" { stem_of(self.path).0 } else { name };
                        let owner = field(node, &["receiver"]).and_then(|of| self.type_in(of)).or(owner);
                        let mut definition = Definition::new(owner.filter(|owner| *owner != name), name);
                        self.read_signature(function.unwrap_or(node), false, &mut definition);
                        members.into_iter().for_each(|body| self.read_constructor(body, &mut definition));
                        let decorators = children(scope).into_iter().filter(|it| it.kind() == "decorator");
                        let bindings =
                            decorators.flat_map(|it| words(self.text_of(it))).filter(|it| BINDINGS.contains(it));
                        definition.head.extend(bindings.map(str::to_owned));
                        found.push(definition);
                    }
                }
            }
        }
        found
    }

    fn read_signature(&self, node: Node<'_>, is_optional: bool, definition: &mut Definition) {
        let has_named_arguments = self.language.has_named_arguments;
        let name = self.name_of(node);
        let mut pending = vec![(node, is_optional, false)];
        while let Some((next, is_optional, is_parameter_name)) = pending.pop() {
            let (kind, token) = (next.kind(), self.text_of(next));
            let has_default = kind == "required_parameter" && field(next, &["value"]).is_some();
            let is_optional = is_optional || has_default || OPTIONAL.contains(&kind);
            definition.takes_any_keyword |= kind == "dictionary_splat_pattern";
            if next.child_count() == 0
                && Some(token) != name
                && !NOISE.contains(&token)
                && !(has_named_arguments && token == "self")
            {
                let tokens = if is_optional { &mut definition.optional } else { &mut definition.head };
                // Elsewhere, a parameter's name means nothing to callers.
                tokens.push(if is_parameter_name && !has_named_arguments { "_" } else { token }.to_owned());
            }
            for (index, child) in children(next).into_iter().enumerate().rev() {
                let role = u32::try_from(index).ok().and_then(|index| next.field_name_for_child(index));
                let matters = match (role, child.kind()) {
                    _ if child.is_extra() || kind == "dictionary_splat_pattern" => false,
                    (_, "ordered_field_declaration_list") => true,
                    (Some("body" | "value" | "right"), _) | (_, "=") if next == node => false,
                    (_, "struct_type" | "interface_type" | "decorator" | "annotation" | "marker_annotation") => false,
                    (_, "type" | "->") => !has_named_arguments,
                    (_, "mutable_specifier") => kind != "parameter",
                    _ => true,
                };
                let is_in_parameter = kind.contains("parameter") || role == Some("parameter");
                pending.extend(matters.then_some((
                    child,
                    is_optional,
                    is_in_parameter && child.kind() == "identifier",
                )));
            }
        }
    }

    /// A class is called with the parameters of its constructor or, in Python without one, with its annotated fields.
    fn read_constructor(&self, body: Node<'_>, class: &mut Definition) {
        let is_constructor = |node: &Node<'_>| self.name_of(*node).is_some_and(|name| CONSTRUCTORS.contains(&name));
        if let Some(parameters) =
            children(body).into_iter().find(is_constructor).and_then(|it| field(it, &["parameters"]))
        {
            return self.read_signature(parameters, false, class);
        }
        let fields = children(body).into_iter().flat_map(children).filter(|it| it.kind() == "assignment");
        for annotated in fields.filter(|it| field(*it, &["type"]).is_some()) {
            let tokens = if field(annotated, &["right"]).is_some() { &mut class.optional } else { &mut class.head };
            tokens.extend(self.name_of(annotated).map(str::to_owned));
        }
    }

    /// The names that an import re-exports.
    fn passed_on(&self, import: Node<'_>) -> impl Iterator<Item = &'a str> {
        let is_public = self.path.ends_with("__init__.py")
            || self.text_of(import).starts_with("pub")
            || import.kind() == "export_statement";
        let is_last = |node: &Node<'_>| {
            let rest = self.text.get(node.end_byte()..import.end_byte()).unwrap_or_default().trim_start();
            ![".", "::", "as ", "import"].iter().any(|next| rest.starts_with(next))
        };
        let names = nodes_in(import).filter(|node| is_public && is_identifier(*node)).filter(is_last);
        names.map(|node| self.text_of(node)).collect::<Vec<_>>().into_iter()
    }

    fn is_private(&self, node: Node<'_>) -> bool {
        let modifiers = children(node).into_iter().filter(|it| it.kind().contains("modifier"));
        let modifiers: Vec<_> = modifiers.flat_map(|it| words(self.text_of(it))).collect();
        let outer = || node.parent().and_then(|parent| parent.parent()).map(|it| it.kind());
        match (self.language.visibility, self.name_of(node)) {
            (Visibility::Capitalized, Some(name)) => !name.starts_with(char::is_uppercase),
            (Visibility::Keyword, Some(_)) => {
                !modifiers.contains(&"pub") && node.kind() != "enum_variant" && outer() != Some("trait_item")
            }
            (_, Some(name)) if name.starts_with(['_', '#']) => true,
            (Visibility::Exported, Some(name)) if self.is_unexported(node, name) => true,
            _ => modifiers.contains(&"private"),
        }
    }

    /// Whether a top-level definition is neither inside an export nor listed by one.
    fn is_unexported(&self, node: Node<'_>, name: &str) -> bool {
        let statements = children(self.tree.root_node());
        let is_export =
            |it: &Node<'_>| ["export", "module.exports"].iter().any(|word| self.text_of(*it).starts_with(word));
        let lists_it =
            |it: &Node<'_>| field(*it, &["declaration"]).is_none() && words(self.text_of(*it)).any(|word| word == name);
        let own = statements.iter().find(|it| **it == node || node.parent() == Some(**it));
        own.is_some_and(|own| !is_export(own)) && !statements.iter().any(|it| is_export(it) && lists_it(it))
    }

    fn type_in(&self, node: Node<'_>) -> Option<&'a str> {
        nodes_in(node).find(|it| it.kind() == "type_identifier").map(|it| self.text_of(it))
    }
}
