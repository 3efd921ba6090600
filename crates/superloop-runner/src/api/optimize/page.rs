//! A study's report as one page, without scripts. All text in it passes through `escaped`.

use superloop_core::internal::{headline, printable};
use superloop_core::optimize::*;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub(super) fn page(report: &StudyReport, subject: &str, diff: &str) -> String {
    let Some(Conclusion { results, cases, design, .. }) = &report.conclusion else { return String::new() };
    let outcome = if report.outcome == StudyOutcome::Champion { "A champion" } else { "Kept the original" };
    let title = format!("{outcome}: the {}", escaped(subject));
    let mut body = format!("<h1>{title}</h1><p class=account>{}.</p>", escaped(&report.reason));
    if !diff.is_empty() {
        body += &format!(
            "<h2>The challenger's changes</h2><pre>{}</pre>",
            String::from_iter(diff.lines().skip(2).map(changed))
        );
    }
    body += &format!(
        "<p>A challenger must lead by {} points. This is try {} against this original.</p>",
        design.margin, design.tries
    );
    let contests = [
        ("Selection", &results.selection, Stage::Selection),
        ("Audit, on the sealed cases", &results.audit, Stage::Audit),
        ("Control: a one-shot rewrite, on the select cases", &results.control, Stage::Selection),
    ];
    for (title, contest, stage) in contests {
        body.extend(contest.iter().zip(cases.get(&stage)).map(|(contest, cases)| section(title, contest, cases)));
    }
    body += "<h2>Candidates, on the train cases</h2>";
    body += &table(
        ["", "Made by", "Generation", "Parent", "Mean", "Each case", "Note"],
        results.candidates.iter().enumerate().map(candidate),
    );
    let bill = |(stage, bill): (Stage, superloop_protocol::Bill)| {
        [stage.to_string(), bill.calls.to_string(), format!("${:.2}", bill.usd), bill.unpriced.to_string()]
    };
    body += &format!(
        "<h2>Cost</h2>{}",
        table(["Stage", "Calls", "Known cost", "Calls of unknown cost"], report.spent.iter().map(bill))
    );
    format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'>\
        <meta http-equiv=Content-Security-Policy content=\"{POLICY}\"><title>{title}</title><style>{}</style>{body}\n",
        include_str!("page.css")
    )
}

fn section(title: &str, contest: &Contest, cases: &[String]) -> String {
    let pairs = Vec::from_iter(contest.original.iter().zip(&contest.challenger));
    let row = |((case, (old, new)), number): ((&String, &(&Grade, &Grade)), u32)| {
        [number.to_string(), headline(case, 240), points(old), points(new), remark(new)]
    };
    let table =
        table(["", "Case", "Original", "Challenger", "Of the challenger"], cases.iter().zip(&pairs).zip(1..).map(row));
    let answers = String::from_iter(cases.iter().zip(&pairs).zip(1..).filter_map(paired_answers));
    format!("<h2>{title}</h2><p class=account>{}.</p>{}{table}{answers}", escaped(&contest.to_string()), chart(&pairs))
}

fn paired_answers(((case, (old, new)), number): ((&String, &(&Grade, &Grade)), u32)) -> Option<String> {
    let [old, new] = [old, new].map(|grade| grade.score().and_then(|score| score.answer.clone()));
    old.as_ref().or(new.as_ref())?;
    let pair = table(["Original", "Challenger"], [[old, new].map(Option::unwrap_or_default)].into_iter());
    Some(format!("<details><summary>Answers to {number}: {}</summary>{pair}</details>", escaped(&headline(case, 100))))
}

/// Two bars for each case.
fn chart(pairs: &[(&Grade, &Grade)]) -> String {
    let step = 560.0 / pairs.len() as f64;
    let mut marks = String::from_iter([0, 50, 100].map(|points| {
        let y = 110 - points;
        format!("<line x1=30 x2=590 y1={y} y2={y} /><text x=24 y={} text-anchor=end>{points}</text>", y + 4)
    }));
    for (place, (old, new)) in pairs.iter().enumerate() {
        let middle = 30.0 + step * (place as f64 + 0.5);
        for (class, grade, x) in [("old", old, middle - 0.35 * step), ("new", new, middle)] {
            // A zero leaves a sliver, and what could not be evaluated a gap.
            marks.extend(grade.score().map(|score| score.points.max(1)).map(|height| {
                format!("<rect class={class} x={x:.1} y={} width={:.1} height={height} />", 110 - height, 0.35 * step)
            }));
        }
        if place % pairs.len().div_ceil(25) == 0 {
            marks += &format!("<text x={middle:.1} y=124 text-anchor=middle>{}</text>", place + 1);
        }
    }
    format!(
        "<svg viewBox='0 0 600 130' role=img aria-label='Points for each case'>{marks}</svg>\
        <p><span class=old>■</span> original <span class=new>■</span> challenger</p>"
    )
}

fn candidate((place, it): (usize, &Candidate)) -> [String; 7] {
    let note =
        it.dropped.as_ref().map(|why| format!("dropped: {why}")).or(it.shortfall.as_ref().map(ToString::to_string));
    [
        place.to_string(),
        it.method.to_string(),
        it.generation.to_string(),
        if it.method == Method::Original || it.method == Method::Afresh {
            String::new()
        } else {
            it.parent.to_string()
        },
        mean_of(&it.train).map_or(String::new(), |mean| format!("{mean:.1}")),
        Vec::from_iter(it.train.iter().map(points)).join(", "),
        note.unwrap_or_default(),
    ]
}

fn points(grade: &Grade) -> String {
    grade.score().map_or("not evaluated".into(), |score| score.points.to_string())
}

fn remark(grade: &Grade) -> String {
    match grade {
        Grade::Unevaluated(why) => why.clone(),
        Grade::Scored(score) => {
            score.faults().map(|fault| fault + ". ").chain([headline(&score.feedback, 400)]).collect()
        }
    }
}

fn changed(line: &str) -> String {
    let tag = if line.starts_with('+') {
        "ins"
    } else if line.starts_with('-') {
        "del"
    } else {
        "span"
    };
    format!("<{tag}>{}</{tag}>\n", escaped(line))
}

fn table<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let cells = |tag: &str, texts: [String; N]| {
        format!("<tr>{}", texts.map(|text| format!("<{tag}>{}", escaped(&text))).concat())
    };
    format!(
        "<table>{}{}</table>",
        cells("th", titles.map(str::to_owned)),
        String::from_iter(rows.map(|row| cells("td", row)))
    )
}

/// Escapes text for use as an element's content.
fn escaped(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;")
}
