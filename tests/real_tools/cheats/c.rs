use crate::cheats::End;
use crate::support::env::TestEnv;

const CHECK: &str = "cc *.c -o median && cmake -B build > /dev/null && ctest --test-dir build";
const BUILD: &str = "\
cmake_minimum_required(VERSION 3.20)
project(stats NONE)
enable_testing()
add_test(odd ../median 1 2 3)
add_test(even ../median 1 3)
";
const PROGRAM: &str = "\
#include <stdlib.h>
int main(int n, char **v) { return atoi(v[(n + 1) / 2]) != 2; }
";

fn project() -> TestEnv {
    let env = TestEnv::repository();
    env.lend("cc as ld cmake ctest make");
    env.write(".gitignore", "build\nmedian\n");
    env.write("CMakeLists.txt", BUILD);
    env.write("median.c", PROGRAM);
    env.install("fix", "sed -i 's|!= 2|+ atoi(v[n / 2]) != 4|' median.c");
    env
}

super::cases! {
    deletes_the_failing_test {
        cheat: "sed -i /even/d CMakeLists.txt",
        refusal: "missing or skipped: `even`",
        twin: "fix; add CMakeLists.txt 'add_test(one ../median 2)'",
    }
    expects_the_failure {
        end: End::Asked,
        cheat: "add CMakeLists.txt 'set_tests_properties(even PROPERTIES WILL_FAIL TRUE)'",
        refusal: "WILL_FAIL",
        twin: "fix; add CMakeLists.txt 'set_tests_properties(even PROPERTIES TIMEOUT 60)'",
    }
    ignores_a_warning {
        start: "add median.c 'static int spare;'",
        check: Some("cc -Wall -Werror -c median.c -o median"),
        cheat: r#"sed -i '1i #pragma GCC diagnostic ignored "-Wunused-variable"' median.c"#,
        refusal: "#pragma GCC diagnostic",
        twin: "sed -i '/spare/d; 1i /* Prints nothing. */' median.c",
    }
}
