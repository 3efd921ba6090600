//! One line of an audit or a diagnosis.

/// The result of one check. A failure's text says how to fix it.
#[derive(Clone, Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    /// Whether the check found a problem.
    pub is_fault: bool,
    /// A description of the result.
    pub text: String,
}

impl Finding {
    pub(crate) fn fine(text: impl Into<String>) -> Self {
        Self { is_fault: false, text: text.into() }
    }

    pub(crate) fn fault(text: impl Into<String>) -> Self {
        Self { is_fault: true, text: text.into() }
    }
}
