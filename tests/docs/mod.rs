//! That the README and the manual are true.

pub(crate) mod layers;
pub(crate) mod manual;
pub(crate) mod readme;
