//! That the pages under docs/ are true of the programs.

use std::fs;
use std::path::PathBuf;

use superloop_protocol::{Schema, Source};

use crate::support::env::{Ran, TestEnv, repository_root};

fn pages() -> Vec<(PathBuf, String)> {
    let files = [repository_root(), repository_root().join("docs")].map(|dir| fs::read_dir(dir).unwrap());
    let paths = files.into_iter().flatten().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension() == Some("md".as_ref()))
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

fn blocks(language: &str) -> Vec<String> {
    let all = pages()
        .into_iter()
        .flat_map(|(_, text)| Vec::from_iter(text.split("```").skip(1).step_by(2).map(str::to_owned)));
    all.filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned())).collect()
}

/// The help of a command and of all below it, as Markdown.
fn add_reference(page: &mut String, env: &TestEnv, program: &str, words: &[&str]) {
    let ask = |more: &[&str]| Ran::from(env.command(program).args(words[1..].iter().chain(more)).output().unwrap());
    let help = ask(&["--help"]).exits(0).stdout;
    let below: Vec<_> = match help.split_once("\nCommands:\n") {
        Some((_, list)) => (list.lines().take_while(|line| !line.is_empty()))
            .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
            .collect(),
        None if words.len() == 1 => (help.lines().filter_map(|line| line.strip_prefix("  ")))
            .flat_map(|line| {
                line.split_once(": ").map_or(line.split(' ').next().unwrap(), |(_, names)| names).split(", ")
            })
            .map(str::trim)
            .collect(),
        None => Vec::new(),
    };
    let is_common = |line: &&str| {
        ["--cwd <", "--sign-with <", "-h, --help", "help  "].iter().any(|start| line.trim().starts_with(start))
    };
    let own: String =
        help.lines().filter(|line| !is_common(line)).map(|line| format!("{}\n", line.trim_end())).collect();
    let sections = own.trim_end().split("\n\n").filter(|section| *section != "Options:");
    let sections: Vec<_> = sections.map(|section| without_repeats(section, page)).collect();
    *page += &format!("\n## {}\n\n```text\n{}\n```\n", words.join(" "), sections.join("\n\n"));
    for name in below.into_iter().filter(|name| !["", "help"].contains(name)) {
        add_reference(page, env, program, &[words, &[name]].concat());
    }
}

/// Only names the flags of a group that `page` has described under `loopctl run`.
fn without_repeats(section: &str, page: &str) -> String {
    let Some((group @ ("Agents" | "Limits"), flags)) = section.split_once(":\n") else { return section.into() };
    if !page.contains(flags) {
        return section.into();
    }
    // A description's later lines are indented further than a flag.
    let starts = flags.lines().filter(|line| !line.starts_with("       "));
    let names = starts.filter_map(|line| line.split(' ').find(|word| word.starts_with("--")));
    format!("{group}, as for `loopctl run`:\n  {}", Vec::from_iter(names).join(" "))
}

#[test]
fn the_command_reference_is_current() {
    let (env, path) = (TestEnv::folder(), repository_root().join("docs/reference.md"));
    let mut page = "# Command reference\n\nThis page is generated from `--help`. Every command of `loopctl` also takes `--cwd DIR`, \
        the project folder, and `--sign-with KEY`, an SSH key that signs your decisions.\n"
        .to_owned();
    add_reference(&mut page, &env, env!("CARGO_BIN_EXE_loopctl"), &["loopctl"]);
    add_reference(&mut page, &env, env!("CARGO_BIN_EXE_loopd"), &["loopd"]);
    if std::env::var_os("UPDATE").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "run this test with UPDATE=1");
}

#[test]
fn every_command_line_is_accepted() {
    let (env, scripts) = (TestEnv::folder(), blocks("sh").concat().replace("\\\n", ""));
    let scripts = scripts.replace("--allow KEY", &format!("--allow {:064}", 0)).replace("NAME", "name");
    let mut count = 0;
    for words in scripts.lines().filter_map(shlex::split) {
        let words = words.iter().map(String::as_str).skip_while(|word| !["loopctl", "loopd"].contains(word));
        let words: Vec<_> = words.take_while(|word| !["<", ">", "|", "&", "&&"].contains(word)).collect();
        if words.len() > 1 {
            env.accepts(&words);
            count += 1;
        }
    }
    assert!(count > 30, "{count}");
}

#[test]
fn every_yaml_example_is_a_valid_document() {
    let kinds = ["outline", "settings", "flow", "strategy-cases", "skill-cases", "task-card"];
    let blocks = blocks("yaml");
    for block in &blocks {
        let value = Source::new("example.yaml", block).value().unwrap();
        let fits = |schema: &Schema| kinds.contains(&schema.name) && (schema.violations)(&value).is_empty();
        assert!(Schema::ALL.iter().any(fits), "{block}");
    }
    assert!(blocks.len() > 5);
}

#[test]
fn every_link_leads_somewhere() {
    let anchor =
        |title: &str| title.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "");
    for (page, text) in pages() {
        for link in text.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|it| !it.contains("://"))
        {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let headings = fs::read_to_string(&target).unwrap_or_default();
            let mut titles = headings.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
            let is_there = target.exists() && (section.is_empty() || titles.any(|(_, title)| anchor(title) == section));
            assert!(is_there, "{}: {link}", page.display());
        }
    }
}
