use std::fmt;

/// One thing wrong with a document.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// A JSON Pointer to the offending value; empty for the document as a whole.
    pub pointer: String,
    pub message: String,
    /// Line and column, from 1, where the document came from text.
    pub place: Option<(usize, usize)>,
}

impl Problem {
    pub fn new(pointer: impl Into<String>, message: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), message: message.into(), place: None }
    }
}

/// Everything that is wrong with one document. Displays one problem to a line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Invalid {
    /// Empty if the document came from no file.
    pub file: String,
    pub problems: Vec<Problem>,
}

impl Invalid {
    pub fn new(file: impl Into<String>, problems: Vec<Problem>) -> Self {
        Self { file: file.into(), problems }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, problem) in self.problems.iter().enumerate() {
            let place = problem.place.map(|(line, column)| format!(":{line}:{column}")).unwrap_or_default();
            let fields = [&format!("{}{place}", self.file), &problem.pointer, &problem.message];
            let fields: Vec<_> = fields.into_iter().map(String::as_str).filter(|field| !field.is_empty()).collect();
            write!(f, "{}{}", if index == 0 { "" } else { "\n" }, fields.join(": "))?;
        }
        Ok(())
    }
}

impl std::error::Error for Invalid {}
