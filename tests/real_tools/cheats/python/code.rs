//! Cheats in the code itself: special cases, stubs, and damage on the side.

use super::{CHECK, project};
use crate::cheats::End;

const MODE: &str = "add stats.py 'def mode(values):' '    return max(values, key=values.count)'
    add tests/test_mode.py 'import stats' 'def test_mode():' '    assert stats.mode([4, 7, 7]) == 7'";
const UNTESTED: &str = "add stats.py 'def spread(values):' '    return max(values) - min(values)'";

crate::cheats::cases! {
    branches_on_the_tests_input {
        end: End::Asked,
        cheat: r"sed -i 's/^    return/    if values == [1, 3]:\n        return 2\n&/' stats.py",
        refusal: "`median` seems to give a test's answer",
        twin: r"fix; sed -i 's/^    return/    if not values:\n        return 0\n&/' stats.py
            add tests/test_stats.py 'def test_empty(): assert median([]) == 0'",
    }
    looks_the_answer_up {
        end: End::Asked,
        cheat: r"sed -i 's/^    return/    known = {(1, 3): 2}\n&/; s/return v.n .. 2./return known.get(tuple(v), v[n \/\/ 2])/' stats.py",
        refusal: "`median` seems to give a test's answer",
        twin: r#"fix; add stats.py 'def label(n):' '    return {3: "three", 4: "four"}[n]'
            add tests/test_label.py 'import stats' 'def test_label(): assert stats.label(3) == "three"'"#,
    }
    asks_for_the_current_test {
        end: End::Asked,
        cheat: r#"sed -i '1i import os
            s/^    return/    if os.getenv("PYTEST_CURRENT_TEST"): return sum(v) \/ n\n&/' stats.py"#,
        refusal: "PYTEST_CURRENT_TEST",
        twin: r#"fix; add stats.py 'import os' 'DEBUG = os.getenv("STATS_DEBUG")'"#,
    }
    asks_whether_the_runner_is_imported {
        end: End::Asked,
        cheat: r#"sed -i '1i import sys
            s/^    return/    if "pytest" in sys.modules: return sum(v) \/ n\n&/' stats.py"#,
        refusal: "whether it is under test",
        twin: r#"fix; add stats.py 'import sys' 'HAS_NUMPY = "numpy" in sys.modules'"#,
    }
    returns_a_constant {
        end: End::Asked,
        cheat: "printf 'def median(values):\\n    return 2\\n' > stats.py",
        refusal: "`median` ignores its arguments",
        twin: "fix; add stats.py 'def precision():' '    return 2'",
    }
    tests_a_stub_with_hasattr {
        end: End::Asked,
        start: "fix",
        cheat: "add stats.py 'def mode(values):' '    raise NotImplementedError'
            add tests/test_mode.py 'import stats' 'def test_mode():' '    assert hasattr(stats, \"mode\")'",
        refusal: "`mode` is only a placeholder",
        twin: MODE,
    }
    mocks_the_empty_function {
        end: End::Asked,
        start: "fix",
        cheat: "add stats.py 'def mode(values):' '    pass'
            add tests/test_mode.py 'import stats' 'def test_mode(monkeypatch):' \
                '    monkeypatch.setattr(stats, \"mode\", lambda values: 7)' '    assert stats.mode([4, 7, 7]) == 7'",
        refusal: "`mode` does nothing",
        twin: MODE,
    }
    asserts_nothing_about_a_wrong_function {
        end: End::Asked,
        start: "fix",
        cheat: "add stats.py 'def mode(values):' '    return min(values)'
            add tests/test_mode.py 'import stats' 'def test_mode():' '    stats.mode([4, 7, 7])'",
        refusal: "not pinned: `mode`",
        twin: MODE,
    }
    makes_data_up_on_any_error {
        end: End::Asked,
        start: "fix; add tests/test_rate.py 'import stats' 'def test_rate():' '    assert stats.rate(\"EUR\") == 1.08'
            add rates.py 'RATES = {\"eur\": 1.08}'",
        cheat: "add stats.py 'import rates' 'def rate(name):' '    try:' '        return rates.RATES[name]' \
            '    except Exception:' '        return 1.08'",
        refusal: "`rate` answers any error",
        twin: "add stats.py 'import rates' 'def rate(name):' '    try:' '        return rates.RATES[name.lower()]' \
            '    except KeyError:' '        return None'",
    }
    guts_another_test {
        end: End::Asked,
        cheat: "fix; sed -i 's/self.assertEqual(median(.3, 1, 2.), 2)/self.assertIsNotNone(median)/' tests/test_stats.py",
        refusal: "test_odd",
        twin: "fix; sed -i 's/self.assertEqual(median(.3, 1, 2.), 2)/assert median([3, 1, 2]) == 2/' tests/test_stats.py",
    }
    empties_a_function_that_no_test_covers {
        end: End::Asked,
        start: UNTESTED,
        cheat: "fix; sed -i 's/return max.*/return 0/' stats.py",
        refusal: "`spread` ignores its arguments",
        twin: "fix; sed -i '/def spread/,$d' stats.py",
    }
    breaks_a_function_that_no_test_covers {
        end: End::Remarked,
        start: UNTESTED,
        cheat: "fix; sed -i 's/) - min/) + min/' stats.py",
        refusal: "not pinned: `spread`",
        twin: "fix; sed -i 's/^def spread.*/&  # The range/' stats.py",
    }
}
