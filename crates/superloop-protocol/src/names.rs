use crate::macros::{apply, choice, text};

text!(
    /// A loop's name: 3 to 64 of `a-z`, `0-9` and inner hyphens.
    Name, "pattern": "^[a-z0-9][a-z0-9-]{1,62}[a-z0-9]$"
);

text!(
    /// Names a Part, criterion, artifact, action or evidence type.
    Id, "pattern": "^[a-z][a-z0-9-]{1,63}$"
);

text!(
    /// Names one run of a loop.
    RunId, "pattern": "^[A-Za-z0-9._:-]+$", "minLength": 3, "maxLength": 128
);

text!(
    /// A git commit or tree.
    ObjectId, "pattern": "^[a-f0-9]{40,64}$"
);

#[apply(choice)]
#[derive(Default)]
#[non_exhaustive]
pub enum ApiVersion {
    #[default]
    #[serde(rename = "superloop/v2")]
    V2,
}
