//! `loopctl serve`.

pub(crate) mod rest;
