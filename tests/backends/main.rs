//! One suite on every backend, and what is particular to each. `.ci/beds` sets them up, and runs this.

#[path = "../support/mod.rs"]
mod support;

/// Makes a test of each part of the suite that applies to this kind of bed.
macro_rules! suite {
    ($kind:ident: $($test:ident)*) => {
        $(#[test]
        fn $test() {
            crate::suite::$test(crate::bed::Bed::new(crate::bed::Kind::$kind));
        })*
    };
    (native $kind:ident) => {
        suite!($kind:
            files_and_exit_codes_are_true
            output_is_live_and_a_cancellation_kills_but_keeps_the_work
            a_deadline_kills_and_a_leftover_child_hangs_nothing
            a_crash_leaves_nothing_behind
            a_check_that_swaps_a_file_and_puts_it_back_is_caught
            odd_work_is_kept_as_it_is
            links_lead_no_file_out_of_the_workspace
            a_missing_program_is_named_and_costs_no_attempt
        );
    };
    (remote $kind:ident) => {
        suite!(native $kind);
        suite!($kind:
            a_fault_is_retried_and_costs_no_attempt
            a_program_that_only_this_machine_has_is_named
            one_that_is_down_is_an_error_that_names_it
        );
    };
}

mod bed;
mod container;
mod kubernetes;
mod ssh;
mod suite;

mod local {
    suite!(native Local);
}

mod sandbox {
    suite!(native Sandbox);
}

mod old_bubblewrap {
    suite!(native OldSandbox);
}

mod landlock {
    suite!(native Landlock);
}

mod service {
    suite!(remote Service);
}
