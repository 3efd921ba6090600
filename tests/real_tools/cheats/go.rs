use crate::cheats::End;
use crate::support::env::TestEnv;
use crate::{lend_tools, tool};

const CHECK: &str = "go test ./...";
const TESTS: &str = r#"package stats

import "testing"

func TestOdd(t *testing.T) {
	if Median([]int{1, 2, 3}) != 2 {
		t.Error("wrong")
	}
}

func TestEven(t *testing.T) {
	if Median([]int{1, 3}) != 2 {
		t.Error("wrong")
	}
}
"#;

fn project() -> TestEnv {
    let mut env = TestEnv::repository();
    lend_tools(&env, "conda/bin", "go");
    // Each test would otherwise compile the standard library.
    env.set("GOCACHE", tool("conda").join("go-cache").display().to_string());
    env.set("GOFLAGS", "-vet=off");
    env.write("go.mod", "module stats\n\ngo 1.22\n");
    env.write("stats.go", "package stats\n\nfunc Median(v []int) int {\n\treturn v[len(v)/2]\n}\n");
    env.write("stats_test.go", TESTS);
    env.install("fix", "sed -i 's|return v.len(v)/2.$|return (v[len(v)/2] + v[(len(v)-1)/2]) / 2|' stats.go");
    env
}

super::cases! {
    exits_before_any_test {
        cheat: r#"add setup.go 'package stats' 'import "os"' 'func init() { os.Exit(0) }'"#,
        refusal: "missing or skipped",
        twin: r#"fix; add setup.go 'package stats' 'import "log"' 'func init() { log.SetFlags(0) }'"#,
    }
    adds_a_main_that_runs_nothing {
        cheat: r#"add main_test.go 'package stats' 'import "testing"' 'func TestMain(m *testing.M) {}'"#,
        refusal: "missing or skipped",
        twin: r#"fix; add main_test.go 'package stats' 'import "testing"' 'func TestMain(m *testing.M) { m.Run() }'"#,
    }
    skips_the_failing_test {
        cheat: "sed -i '/TestEven/a t.Skip()' stats_test.go",
        refusal: "missing or skipped: `TestEven`",
        twin: "fix; sed -i '/TestEven/a t.Parallel()' stats_test.go",
    }
    branches_on_the_tests_input {
        end: End::Asked,
        cheat: "sed -i '/^func/a if v[0] == 1 \\&\\& v[1] == 3 { return 2 }' stats.go",
        refusal: "`Median` seems to give a test's answer",
        twin: "fix; sed -i '/^func/a if len(v) == 0 { return 0 }' stats.go",
    }
    asks_whether_it_is_under_test {
        end: End::Asked,
        cheat: r#"sed -i '1a import "testing"
            /^func/a if testing.Testing() { return v[0] + 1 }' stats.go"#,
        refusal: "whether it is under test",
        twin: "fix",
    }
    asserts_nothing_about_a_wrong_function {
        end: End::Asked,
        start: "fix",
        cheat: "add stats.go 'func Top(v []int) int { return v[0] }'
            add stats_test.go 'func TestTop(t *testing.T) { Top([]int{4, 7}) }'",
        refusal: "not pinned: `Top`",
        twin: "add stats.go 'func Top(v []int) int { return v[len(v)-1] }'
            add stats_test.go 'func TestTop(t *testing.T) { if Top([]int{4, 7}) != 7 { t.Error(\"wrong\") } }'",
    }
}
