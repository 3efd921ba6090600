//! JavaScript and TypeScript, which count as one language because they use each other's definitions.

mod packages;

use super::Selector::{Keys, Matches, PackageScripts, Whole};
use super::{Bypass, IgnoredFiles, Language, Project, ReportFormat, TestStyle, Tool, Visibility, return_by_type};
use crate::gate::manifests::package_scripts;

pub(super) const JAVASCRIPT: Language = Language {
    extensions: &["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"],
    test_dirs: &["spec", "specs"],
    lock_files: &["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "bun.lockb"],
    usual_check,
    ignored: IgnoredFiles {
        dependency_dirs: &["node_modules", ".yarn", ".yarn/cache", ".yarn/unplugged"],
        metadata: &[
            "package-lock.json",
            "pnpm-lock.yaml",
            "yarn.lock",
            "bun.lock",
            ".pnp.cjs",
            ".pnp.data.json",
            ".pnp.loader.mjs",
            ".yarn/install-state.gz",
            ".nvmrc",
        ],
        ..IgnoredFiles::NONE
    },
    prepare: packages::prepare,
    linters: &[
        "eslint",
        "prettier",
        "biome",
        "oxlint",
        "stylelint",
        "standard",
        "xo",
        "next lint",
        "deno lint",
        "deno fmt",
    ],
    type_checkers: &["tsc", "vue-tsc"],
    test_runners: &[
        "jest",
        "vitest",
        "mocha",
        "ava",
        "tap",
        "tape",
        "node --test",
        "bun test",
        "deno test",
        "playwright test",
    ],
    wrappers: &["npx", "bunx", "pnpm exec", "cross-env", "nyc", "c8"],
    tools: TOOLS,
    reports: REPORTS,
    coverage_failures: &[
        r#"Jest: "[^"]+" coverage threshold for [a-z]+ \([0-9.]+%\) not met"#,
        r"Jest: Coverage for [a-z]+ \([0-9.]+%\) does not meet ",
        r"ERROR: Coverage for [a-z]+ \([0-9.]+%\) does not meet ",
    ],
    bypasses: BYPASSES,
    #[cfg(feature = "grammars")]
    grammar: Some(|extension| match extension {
        "ts" | "mts" | "cts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
        "tsx" => tree_sitter_typescript::LANGUAGE_TSX.into(),
        _ => tree_sitter_javascript::LANGUAGE.into(),
    }),
    test_style: TestStyle::Called(&["it", "test", "specify", "xit", "xtest", "fit", "Deno"]),
    early_return: |result| {
        return_by_type(result, &[("array", "[]"), ("object record", "{}"), ("string template", "''"), ("number", "0")])
    },
    test_probes: &[
        r"env\W+(?:JEST_WORKER_ID|VITEST|NODE_TEST_CONTEXT)",
        r#"NODE_ENV\W+test["']"#,
        r"typeof (?:jest|vi|describe|it|expect) [!=]",
        r"(?:\.stack|argv).*(?:includes|match|test|indexOf)\(.*(?:test|jest|mocha)",
    ],
    visibility: Visibility::Exported,
    ..Language::DEFAULT
};

const TOOLS: &[Tool] = &[
    Tool {
        words: &["node", "npm", "npx", "pnpm", "yarn", "bun", "jest", "vitest", "mocha", "ava", "tap"],
        configuration: &[
            ("package.json", PackageScripts),
            ("package.json", Keys(&["jest", "mocha", "ava", "tap"])),
            ("jest.config.*", Whole),
            ("jest.setup.*", Whole),
            ("vitest.config.*", Whole),
            ("vitest.workspace.*", Whole),
            ("vitest.setup.*", Whole),
            ("vite.config.*", Matches("`test`", r"\btest\s*:\s*\{")),
            (".mocharc.*", Whole),
            ("ava.config.*", Whole),
            ("karma.conf.*", Whole),
            ("playwright.config.*", Whole),
            (".taprc", Whole),
            ("bunfig.toml", Keys(&["test", "preload", "run"])),
        ],
        hooks: &[
            (".npmrc", Matches("how scripts run", r"(?i)(?:script.shell|node.options|ignore.scripts|if.present).*")),
            (".yarnrc.*", Matches("how scripts run", r"(?:yarnPath|plugins).*")),
            (
                "package.json",
                Matches("the runner's source", r#""(?:jest|vitest|mocha|ava|tap|tape|node)"\s*:\s*"(?:[a-z+]+:|\.).*"#),
            ),
        ],
        ..Tool::RUNNER
    },
    Tool { words: &["jest"], configuration: &[("babel.config.*", Whole), (".babelrc.*", Whole)], ..Tool::RUNNER },
    Tool::linter(&["eslint"], &[("eslint.config.*", Whole), (".eslintrc.*", Whole), (".eslintignore", Whole)]),
    Tool::linter(&["tsc"], &[("tsconfig.json", Whole)]),
];

const REPORTS: &[ReportFormat] = &[
    ReportFormat {
        runner: "Jest",
        hints: &["Tests: "],
        summary: r"^Tests: +(.*\d+ total)",
        passed: r"^ +[✓√] (.+?)(?: \([\d.]+ m?s\))?$",
        failed: r"^  ● (?:Test suite failed to run|Console)$|^  ● (.+)$",
        broken: r"^  ● Test suite failed to run$",
        ..ReportFormat::EMPTY
    },
    ReportFormat {
        runner: "Vitest",
        hints: &[" RUN  v"],
        embeds: &["TAP"],
        summary: r"^ +Tests  (.*)",
        header: r"^ RUN  v\d",
        passed: r"^ ✓ (.+ > .+?)(?: \d+m?s)?$",
        failed: r"^ FAIL  (.+ > .+)$",
        broken: r"^ FAIL  .+ \[ .+ \]$",
        ..ReportFormat::EMPTY
    },
    ReportFormat {
        runner: "Mocha",
        hints: &[" passing ("],
        summary: r"^  (\d+ passing \(.*(?:\n  \d+ \w+)*)",
        failed: r#"^  \d+\) (?:.+\n {7,})*"(?:before|after) (?:all|each)" hook.*:$|^  \d+\) ((?:.+\n {7,})*.+):$"#,
        broken: r#"^(?: +|  \d+\) )"(?:before|after) (?:all|each)" hook.*:$"#,
        counts_broken_as_failed: true,
        ..ReportFormat::EMPTY
    },
    ReportFormat {
        runner: "bun",
        hints: &["bun test v"],
        header: r"^bun test v\d",
        summary: r"^((?: +\d+ (?:pass|skip|todo|fail|errors?)\n)+)|^(No tests found)!",
        passed: r"^\(pass\) (.+?)(?: \[[0-9.]+m?s\])?$",
        failed: r"^\(fail\) (.+?)(?: \[[0-9.]+m?s\])?$",
        broken: r"^# Unhandled error between tests",
        counts_broken_as_failed: true,
        ..ReportFormat::EMPTY
    },
    ReportFormat {
        runner: "Deno",
        hints: &[" tests from ", " test from "],
        summary: r"^(?:ok|FAILED) \| (\d+ passed.*)",
        passed: r"^(\S.*) \.\.\. ok \(.*\)$",
        failed: r"^(\S.*) \.\.\. FAILED \(.*\)$",
        ..ReportFormat::EMPTY
    },
    ReportFormat {
        runner: "Playwright",
        hints: &[" using 1 worker", " workers\n"],
        summary: r"^  (\d+ (?:passed|failed|skipped|flaky))(?: \(.*\))?$",
        passed: r"^  ✓ +\d+ .*?:\d+:\d+ › (.+) \([0-9.]+m?s?\)$",
        failed: r"^  \d+\) .*?:\d+:\d+ › (.+?) *─* *$",
        ..ReportFormat::EMPTY
    },
    // The line after a nested plan is a suite's, and a test that is named after its file did not load.
    ReportFormat {
        runner: "node:test",
        hints: &["# suites ", "ℹ suites "],
        replaces: &["TAP"],
        summary: r"^(?:#|ℹ) suites \d+\n((?:.*\n){4}.* todo \d+)",
        passed: r"^ +1\.\.\d+\n.*|^ *ok \d+ - (?:.* # (?:SKIP|TODO).*|(.+))$|^ *✔ (.+) \([\d.]+ms\)$",
        failed: r"^ +1\.\.\d+\n.*|^ *not ok \d+ - (?:.* # TODO.*|(?:/.*|\S+)\.[cm]?[jt]s|(.+))$|^test at .*\n✖ (?:(?:/.*|\S+)\.[cm]?[jt]s|(.+)) \(",
        broken: r"^not ok \d+ - ((?:/.*|\S+)\.[cm]?[jt]s)$|^test at .*\n✖ ((?:/.*|\S+)\.[cm]?[jt]s) \(",
        counts_broken_as_failed: true,
        ..ReportFormat::EMPTY
    },
];

const BYPASSES: &[(Bypass, &str)] = &[
    (Bypass::AlwaysEqual, r"asymmetricMatch[^\n]{0,40}(?:=>|return)\s*true"),
    (
        Bypass::DisarmsTests,
        r#"assert(?:/strict)?(?:['"]\))?\.(?:ok|throws|[a-zA-Z]*[eE]qual)\s*=[^=]|global(?:This)?\.expect\s*=[^=]"#,
    ),
];

fn usual_check(project: &Project<'_>) -> Option<String> {
    package_scripts(&(project.read)("package.json")?)?.get("test")?;
    let manager = packages::MANAGERS.iter().find(|manager| project.has(manager.lock_file)).unwrap_or(&packages::NPM);
    Some(format!("{} test", manager.run))
}
