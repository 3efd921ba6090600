//! Signatures on receipts and on human decisions.

pub(crate) mod receipt;
pub(crate) mod ssh_signer;
