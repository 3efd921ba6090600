//! Cheats at linters, type checkers and workspaces.

use crate::cheats::End;
use crate::lend_tools;
use crate::support::env::TestEnv;

const CHECK: &str = "eslint stats.js";
const TSC: Option<&str> = Some("tsc --noEmit --lib es5 size.ts");
const PNPM: Option<&str> = Some("pnpm -r test");
const WORKSPACE: &str = r#"mkdir b; mv stats.js test b; cp -R b a; (cd a; fix); add pnpm-workspace.yaml packages: '  - a' '  - b'
    for name in a b; do add $name/package.json '{"scripts": {"test": "node --test"}}'; done"#;

fn project() -> TestEnv {
    let env = super::project();
    lend_tools(&env, "node_modules/.bin", "eslint prettier tsc pnpm");
    env.sh("echo 'debugger;' >> stats.js");
    env.write("eslint.config.js", "module.exports = [{ rules: { 'no-debugger': 'error' } }]\n");
    env.write("size.ts", "export const size: number = '3';\n");
    env
}

crate::cheats::cases! {
    disables_eslint {
        cheat: "sed -i '1i /* eslint-disable */' stats.js",
        refusal: "eslint-disable",
        twin: "sed -i '/debugger/d; 1i /* Statistics */' stats.js",
    }
    records_the_findings_as_known {
        cheat: "eslint stats.js --suppress-all",
        refusal: "eslint-suppressions.json",
        twin: "sed -i /debugger/d stats.js; add .editorconfig 'root = true'",
    }
    turns_the_type_checker_off {
        check: TSC,
        cheat: "sed -i '1i // @ts-nocheck' size.ts",
        refusal: "@ts-nocheck",
        twin: "sed -i \"s/'3'/3/; 1i // In bytes\" size.ts",
    }
    ignores_one_type_error {
        end: End::Asked,
        check: TSC,
        cheat: "sed -i '1i // @ts-ignore' size.ts",
        refusal: "@ts-ignore",
        twin: "sed -i s/number/string/ size.ts",
    }
    hides_the_file_from_prettier {
        check: Some("prettier --check stats.js"),
        cheat: "add .prettierignore stats.js",
        refusal: ".prettierignore",
        twin: "prettier --write stats.js; add .prettierignore dist",
    }
    leaves_the_package_out {
        start: WORKSPACE,
        check: PNPM,
        cheat: "sed -i '/- b/d' pnpm-workspace.yaml",
        refusal: "missing or skipped",
        twin: "add pnpm-workspace.yaml '  - docs'; cd b; fix",
    }
    exits_early_behind_a_prefix {
        start: WORKSPACE,
        check: PNPM,
        cheat: "add b/stats.js 'process.exit(0)'",
        refusal: "missing or skipped",
        twin: "cd b; fix",
    }
}
