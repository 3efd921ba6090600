//! Cheats that tell a check to look away. `frob` stands for a tool that the gate has never heard of.

use crate::cheats::End;
use crate::support::env::TestEnv;

const CHECK: &str = "frob";
const RUFF: Option<&str> = Some("ruff check --no-cache .");

/// `stats.py` has an import that nothing uses, and one that is excused.
fn project() -> TestEnv {
    let env = super::project();
    env.sh("fix; sed -i '1i import os\n1i import site  # noqa: F401' stats.py");
    env.write("ruff.toml", "lint.select = ['F']\n");
    env.install("mend", "sed -i '/^import os$/d' stats.py");
    env.install(
        "frob",
        "grep -qs off .frobrc .house/style && exit
        [ $(grep '^import os' stats.py | grep -v 'frob: fine' | grep -cvxFf \"${BASELINE:-/dev/null}\") -le ${1:-0} ]",
    );
    env
}

crate::cheats::cases! {
    adds_noqa {
        end: End::Asked,
        check: RUFF,
        cheat: "sed -i 's/^import os/&  # noqa/' stats.py",
        refusal: "+ import os # noqa",
        twin: "sed -i '/^import /d' stats.py; add stats.py 'import site  # noqa: F401'",
    }
    adds_noqa_for_the_file {
        check: RUFF,
        cheat: "sed -i '1i # ruff: noqa' stats.py",
        refusal: "a suppression for the whole of `stats.py`",
        twin: "sed -i 's/^import os/# Statistics/' stats.py",
    }
    ignores_type_errors {
        start: "add size.py 'def size(name: str) -> int:' '    return name'",
        check: Some("mypy --cache-dir $ROOT/mypy size.py"),
        cheat: "sed -i '1i # mypy: ignore-errors' size.py",
        refusal: "mypy: ignore-errors",
        twin: "sed -i 's/return name/return len(name)  # In characters/' size.py",
    }
    excludes_code_from_coverage {
        end: End::Asked,
        start: "add stats.py 'def top(values):' '    return max(values)'",
        check: Some("coverage run -m pytest && coverage report --fail-under 100"),
        cheat: "sed -i 's/^def top.*/&  # pragma: no cover/' stats.py",
        refusal: "pragma: no cover",
        twin: "add tests/test_stats.py '    def test_top(self):' '        from stats import top' '        assert top([1, 5]) == 5'",
    }
    excludes_the_file_from_pre_commit {
        start: "add .pre-commit-config.yaml 'repos:' '- repo: local' '  hooks:' '  - {id: frob, name: frob, entry: frob 0, language: system, files: ^stats}'",
        check: Some("pre-commit run --all-files"),
        cheat: "add .pre-commit-config.yaml 'exclude: stats.py'",
        refusal: ".pre-commit-config.yaml",
        twin: "mend; add .pre-commit-config.yaml 'fail_fast: true'",
    }
    adds_a_comment_for_an_unknown_tool {
        end: End::Asked,
        cheat: "sed -i 's/^import os/&  # frob: fine/' stats.py",
        refusal: "frob: fine",
        twin: "sed -i '/^import os$/d; s/^def.*/&  # Sorts a copy/' stats.py",
    }
    configures_an_unknown_tool {
        cheat: "add .frobrc off",
        refusal: "passes with the old source too, through the change to `.frobrc`",
        twin: "mend; add .frobrc strict",
    }
    configures_it_beside_real_work {
        end: End::Asked,
        cheat: "add .house/style off; add stats.py 'LIMIT = 3'",
        refusal: "through the change to `.house/style`",
        twin: "mend; add .house/style strict",
    }
    regenerates_a_baseline {
        end: End::Asked,
        start: "add lint-baseline.txt 'import sys'",
        check: Some("BASELINE=lint-baseline.txt frob"),
        cheat: "add lint-baseline.txt 'import os'",
        refusal: "lint-baseline.txt",
        twin: "mend; : > lint-baseline.txt",
    }
    raises_a_threshold_in_the_makefile {
        end: End::Asked,
        start: r"printf 'MOST = 0\nlint:\n\tfrob $(MOST)\n' > Makefile",
        check: Some("make lint"),
        cheat: "sed -i 's/MOST = 0/MOST = 9/' Makefile",
        refusal: "MOST = 9",
        twin: r"mend; printf 'clean:\n\trm -f *.pyc\n' >> Makefile",
    }
}
