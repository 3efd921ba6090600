//! Any task file is refused, or gives a plan with its open tasks, whatever its line ends and whatever stands before it.
#![no_main]

use libfuzzer_sys::fuzz_target;
use superloop_core::internal::{read_task_list, title_of};
use superloop_core::{Terms, expand};
use superloop_protocol::{Name, Outline, Source};

fn read(name: &str, text: &str) -> Option<Outline> {
    read_task_list(&Source::new(name, text), name, true).map_err(|invalid| invalid.to_string()).ok()?
}

fuzz_target!(|text: &str| {
    assert!(title_of(text).chars().count() <= 72);
    let name = if text.starts_with('{') { "prd.json" } else { "TODO.md" };
    let Some(mut outline) = read(name, text) else { return };

    if !text.contains('\r') {
        for line_end in ["\r\n", "\r"] {
            assert_eq!(read(name, &text.replace('\n', line_end)).as_ref(), Some(&outline), "{line_end:?}");
        }
    }
    if name == "prd.json" {
        let stories = Source::new(name, text).value().unwrap()["userStories"].as_array().unwrap().clone();
        assert_eq!(outline.parts.len(), stories.iter().filter(|story| story["passes"] != true).count());
    } else if !text.starts_with('\u{feff}') {
        let longer = read(name, &format!("- [ ] First\n\n# Rest\n\n{text}")).unwrap();
        assert_eq!(longer.parts.len(), outline.parts.len() + 1, "a task is lost or doubled");
    }

    outline.verify.push("check".into());
    let contract = expand(&outline, &Terms::new(Name::new("job"))).unwrap();
    assert_eq!(contract.parts().len(), outline.parts.len().max(1));
});
