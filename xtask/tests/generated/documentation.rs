//! papi.h documents the parameters and return values of every function, in Doxygen's form.

use xtask::headers::iter_constant_names;

use crate::include::read_header;

/// A function declaration, and the comment before it.
struct Prototype<'a> {
    name: &'a str,
    has_return_value: bool,
    parameters: Vec<&'a str>,
    comment: &'a str,
}

impl<'a> Prototype<'a> {
    /// Parses a block of text between blank lines. Returns `None` unless it declares a function.
    fn parse_block(block: &'a str) -> Option<Prototype<'a>> {
        let (comment, declaration) = block.rsplit_once("*/").unwrap_or(("", block));
        let (prefix, parameter_list) = declaration.trim().strip_suffix(");")?.split_once('(')?;
        // The name is last, but for `type (*name)(void)`.
        let parse_name = |declarator: &'a str| declarator.split(')').next()?.rsplit([' ', '*']).next();
        let parameters = parameter_list.split(',').filter(|&text| text != "void").filter_map(parse_name);
        let name = parse_name(prefix).filter(|_| !prefix.starts_with("typedef"))?;
        let has_return_value = prefix != format!("void {name}");
        Some(Prototype { name, has_return_value, parameters: parameters.collect(), comment })
    }

    /// The first word after each `@tag` that has at least one more.
    fn list_tag_arguments(&self, tag: &str) -> Vec<&'a str> {
        let prefix = format!(" * @{tag} ");
        self.comment.lines().filter_map(|line| Some(line.strip_prefix(&prefix)?.split_once(' ')?.0)).collect()
    }
}

fn parse_prototypes(header: &str) -> Vec<Prototype<'_>> {
    let prototypes: Vec<_> = header.split("\n\n").filter_map(Prototype::parse_block).collect();
    let is_declaration = |line: &&str| line.starts_with(char::is_alphabetic) && line.contains('(');
    let declarations = header.lines().filter(is_declaration).filter(|line| !line.starts_with("typedef"));
    assert_eq!(prototypes.len(), declarations.count());
    assert!(!prototypes.is_empty());
    prototypes
}

#[test]
fn every_function_documents_its_parameters_and_return_value() {
    for prototype in parse_prototypes(&read_header("papi.h")) {
        let name = prototype.name;
        let summary = prototype.comment.trim_start_matches(['/', '*', ' ', '\n']);
        assert!(!summary.is_empty() && !summary.starts_with('@'), "{name} has no summary");
        assert_eq!(prototype.list_tag_arguments("param"), prototype.parameters, "@param of {name}");
        let return_count = prototype.comment.matches("\n * @return ").count();
        assert_eq!(return_count, usize::from(prototype.has_return_value), "@return of {name}");
    }
}

#[test]
fn function_comments_name_only_declared_identifiers() {
    let headers = read_header("papi.h") + &read_header("papiStdEventDefs.h");
    let prototypes = parse_prototypes(&headers);
    let function_names = prototypes.iter().map(|prototype| prototype.name);
    let environment_variables = ["PAPI_ALLOW_STOLEN", "PAPI_EVENTS", "PAPI_VERBOSE"];
    let declared_names: Vec<_> =
        iter_constant_names(&headers).chain(function_names).chain(environment_variables).collect();
    for prototype in &prototypes {
        let words =
            prototype.comment.split(|character: char| !character.is_alphanumeric() && character != '_');
        for word in words.filter(|word| word.starts_with("PAPI_")) {
            // A trailing underscore marks a family of constants, such as `PAPI_DOM_*`.
            let is_match = |name: &&str| *name == word || word.ends_with('_') && name.starts_with(word);
            let is_type = headers.contains(&format!(" {word};"));
            assert!(is_type || declared_names.iter().any(is_match), "{word} in {}", prototype.name);
        }
    }
}
