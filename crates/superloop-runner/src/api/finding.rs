//! One line of an audit or a diagnosis.

/// The result of one check. A fault's text says how to mend it.
#[derive(Clone, Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    pub is_fault: bool,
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
