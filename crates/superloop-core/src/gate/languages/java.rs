//! Java, with Maven and Gradle. Their reports are JUnit XML, which is read for every language.

use super::Selector::{Matches, Whole};
use super::{Imports, Language, Project, Tool, is_test_class};

pub(super) const JAVA: Language = Language {
    extensions: &["java"],
    is_test_name: is_test_class,
    lock_files: &["gradle.lockfile"],
    dependency_lists: &["pom.xml", "build.gradle", "build.gradle.kts"],
    usual_check,
    test_runners: &["mvn", "mvnw", "gradle", "gradlew"],
    tools: TOOLS,
    #[cfg(feature = "grammars")]
    grammar: Some(|_| tree_sitter_java::LANGUAGE.into()),
    early_return,
    test_probes: &[r#""org\.(?:junit|testng)"#, r#""surefire\."#],
    imports: Imports::AcrossDirectories,
    is_compiled: true,
    ..Language::DEFAULT
};

const SUREFIRE: &str = r"(?s)<artifactId>maven-(?:surefire|failsafe)-plugin.*?</plugin>|<(?:skipTests|skipITs|test|maven\.test\.[\w.]+)>[^<]*";
const GRADLE_TEST: &str = r"(?m)(?:^\s*test|tasks\.test|tasks\.\w+.*\b[tT]est\b.*?)\s*\{|\btest\.\w+.*";

const TOOLS: &[Tool] = &[Tool {
    words: &["mvn", "mvnw", "gradle", "gradlew"],
    configuration: &[
        ("pom.xml", Matches("the test settings", SUREFIRE)),
        ("build.gradle", Matches("the test task", GRADLE_TEST)),
        ("build.gradle.kts", Matches("the test task", GRADLE_TEST)),
        ("junit-platform.properties", Whole),
        ("testng.xml", Whole),
        (".mvn/maven.config", Whole),
        (".mvn/extensions.xml", Whole),
        ("mvnw", Whole),
        ("gradlew", Whole),
    ],
    ..Tool::RUNNER
}];

fn usual_check(project: &Project<'_>) -> Option<String> {
    let programs = [
        ("mvnw", "./mvnw"),
        ("gradlew", "./gradlew"),
        ("pom.xml", "mvn"),
        ("build.gradle", "gradle"),
        ("build.gradle.kts", "gradle"),
    ];
    let (_, program) = programs.into_iter().find(|(file, _)| project.has(file))?;
    Some(format!("{program} test"))
}

/// The condition keeps the compiler from refusing the code that follows.
fn early_return(result: Option<&str>) -> String {
    let value = match result {
        None | Some("void") => "",
        Some("boolean") => "false",
        Some("byte" | "short" | "char" | "int" | "long" | "float" | "double") => "0",
        Some(_) => "null",
    };
    format!("if (true) return {value}")
}
