//! The REST API, its events and its guards.
