//! The impact review where only a test that runs a line covers it.

use crate::support::env::TestEnv;

#[test]
fn each_call_needs_a_test_that_runs_it() {
    let env = TestEnv::repository();
    env.lend("node");
    env.write("price.mjs", "export function total(net) { return net }\n");
    let report = |tax| {
        format!("import {{ total }} from './price.mjs'\nexport const line = x => x ? total(1{tax}) : total(2, 0)\n")
    };
    env.write("report.mjs", report(""));
    env.write("../report.mjs", report(", 0"));
    let test = |x, sum| {
        format!("import assert from 'assert'\nimport {{ line }} from './report.mjs'\nassert.equal(line({x}), {sum})\n")
    };
    env.write("a.test.mjs", test(false, 2) + "import { total } from './price.mjs'\nassert.equal(total(1, 2), 3)");
    env.write("../b.test.mjs", test(true, 1));
    env.commit();
    let worker = "echo 'export function total(net, tax) { return net + tax }' > price.mjs
        if grep -q 'no check reaches `line` at `report.mjs:2`'; then cp $ROOT/*.mjs .; fi";
    let report = env.run("node --test", worker, &[]).exits(0).says("Goal Gate").json();
    assert_eq!(report["iterations"], 2);
    assert_eq!(report["impact"]["findings"].to_string().matches("Covered: `line`").count(), 2);
}
