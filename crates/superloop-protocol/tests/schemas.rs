//! `protocol/*.schema.json` must be what the types generate. `UPDATE=1` rewrites them.

use std::{env, fs};

#[test]
fn the_schemas_match_the_types() {
    for (name, generated) in superloop_protocol::generate_schemas() {
        let path = format!("{}/schemas/{name}.schema.json", env!("CARGO_MANIFEST_DIR"));
        if env::var_os("UPDATE").is_some() {
            fs::write(&path, &generated).unwrap();
        }
        let stored = fs::read_to_string(&path).unwrap();
        assert!(stored == generated, "{path} is stale; run this test with UPDATE=1");
    }
}
