//! The WebDriver provider, with ChromeDriver and Chromium in the sandbox.

use std::collections::HashSet;

use crate::support::env::{TestEnv, repository_root};

#[test]
fn a_broken_page_fails_its_gate_and_passes_once_mended_and_the_report_shows_both() {
    let env = TestEnv::repository();
    env.lend("bwrap chromedriver chromium awk basename dirname id readlink uname");
    env.install("python3", &format!(r#"exec '{}' "$@""#, crate::tool("python/bin/python").display()));
    env.sh(&format!("cp '{}'/examples/web-page/* .", repository_root().display()));
    let unseen =
        ["display: none", "visibility: hidden", "opacity: 0"].map(|style| format!("<p style='{style}'>Hello, Ada</p>"));
    env.write("index.html", env.sh("cat index.html") + &unseen.concat());
    env.sh(r#"sed -i 's/<input /<input value="Bob" /' index.html; sed -i 's/text: Ada/text: Ada, replace: true/' outline.yaml"#);
    env.commit();
    let worker =
        "grep -q 'Cannot read properties of null' && ls .superloop/captures/*.png && sed -i s/nmae/name/ index.html";
    let ran =
        env.loopctl(&["run", "--file", "outline.yaml", "--name", "job", "--json", "--agent-cmd", worker]).exits(0);
    let ran = ran.says("at step 4, `view-tree` shows no `Hello, Ada`, and at step 6, `logs` shows");
    let report = ran.says("Cannot read properties of null").json();
    assert!(
        report["iterations"] == 1
            && report["assurance"]["observed"][0]["target"].as_str().unwrap().starts_with("chrome")
    );

    let page = env.loopctl(&["report", "job", "--html"]).exits(0).stdout;
    let pictures: HashSet<_> =
        page.split("data:image/png;base64,").skip(1).map(|rest| rest.split('"').next()).collect();
    assert_eq!(pictures.len(), 2);
}
