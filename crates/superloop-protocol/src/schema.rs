//! Ties each kind of document to its JSON Schema, which is generated from its type.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::explain::{explain, other_document};
use crate::{
    Approval, Evaluation, EvaluatorReply, Experiment, Flow, GoalEvaluation, Lease, Lessons, LoopProposal, LoopSpec,
    Marks, Outline, PlannerReply, Problem, ProposalDecision, ProviderReply, ProviderRequest, Rejection, RunLog,
    Settings, SkillCases, State, Strategy, StrategyCases, StudyRecord, TaskCard, Transaction, WorkerReply,
};

const MAX_VIOLATIONS: usize = 1000;

/// A type that a file can hold.
pub trait Kind: Serialize + DeserializeOwned + sealed::Sealed {
    /// The schema's name, such as `run-log`.
    const NAME: &'static str;
    /// The JSON Schema, as text.
    const SCHEMA: &'static str;

    /// Every way in which `value` breaks the schema.
    fn violations(value: &Value) -> Vec<Problem>;
}

/// A [`Kind`] that is chosen at run time.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Schema {
    pub name: &'static str,
    pub text: &'static str,
    pub violations: fn(&Value) -> Vec<Problem>,
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! kinds {
    ($($kind:ident: $name:literal, $path:tt;)*) => {
        $(impl sealed::Sealed for $kind {}

        impl Kind for $kind {
            const NAME: &'static str = $name;
            const SCHEMA: &'static str = include_str!(concat!("../", $path));

            fn violations(value: &Value) -> Vec<Problem> {
                #[jsonschema::validator(path = $path, methods = { validate = false, evaluate = false })]
                struct Validator;

                if Validator::is_valid(value) {
                    return Vec::new();
                }
                if let Some(problem) = other_document(value, $name) {
                    return vec![problem];
                }
                let schema = serde_json::from_str(Self::SCHEMA).unwrap_or_default();
                Validator::iter_errors(value).take(MAX_VIOLATIONS).flat_map(|error| explain(&error, &schema)).collect()
            }
        })*

        impl Schema {
            pub const ALL: &[Self] = &[$(Self { name: $name, text: $kind::SCHEMA, violations: $kind::violations }),*];
        }

        /// Each schema's name and text, made afresh from the types.
        #[doc(hidden)]
        pub fn generate_schemas() -> Vec<(&'static str, String)> {
            vec![$(($name, generate::<$kind>())),*]
        }
    };
}

kinds! {
    LoopSpec: "loop", "schemas/loop.schema.json";
    State: "state", "schemas/state.schema.json";
    RunLog: "run-log", "schemas/run-log.schema.json";
    Evaluation: "evaluator", "schemas/evaluator.schema.json";
    GoalEvaluation: "goal-evaluation", "schemas/goal-evaluation.schema.json";
    LoopProposal: "proposal", "schemas/proposal.schema.json";
    ProposalDecision: "proposal-decision", "schemas/proposal-decision.schema.json";
    Strategy: "strategy", "schemas/strategy.schema.json";
    Experiment: "experiment", "schemas/experiment.schema.json";
    Approval: "approval", "schemas/approval.schema.json";
    Rejection: "decision", "schemas/decision.schema.json";
    Lease: "lease", "schemas/lease.schema.json";
    Transaction: "transaction", "schemas/transaction.schema.json";
    Outline: "outline", "schemas/outline.schema.json";
    Settings: "settings", "schemas/settings.schema.json";
    Lessons: "lessons", "schemas/lessons.schema.json";
    WorkerReply: "worker-reply", "schemas/worker-reply.schema.json";
    EvaluatorReply: "evaluator-reply", "schemas/evaluator-reply.schema.json";
    PlannerReply: "planner-reply", "schemas/planner-reply.schema.json";
    TaskCard: "task-card", "schemas/task-card.schema.json";
    SkillCases: "skill-cases", "schemas/skill-cases.schema.json";
    StrategyCases: "strategy-cases", "schemas/strategy-cases.schema.json";
    StudyRecord: "study", "schemas/study.schema.json";
    ProviderRequest: "provider-request", "schemas/provider-request.schema.json";
    ProviderReply: "provider-reply", "schemas/provider-reply.schema.json";
    Flow: "flow", "schemas/flow.schema.json";
    Marks: "marks", "schemas/marks.schema.json";
}

fn generate<T: JsonSchema>() -> String {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let generator = settings.with_transform(RecursiveTransform(tighten)).into_generator();
    format!("{:#}\n", generator.into_root_schema_for::<T>().as_value())
}

/// An optional field may be absent but not null, unless it is marked `nullable`.
fn tighten(schema: &mut schemars::Schema) {
    schema.remove("format");
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let Some(Value::Object(fields)) = schema.get_mut("properties") else { return };
    for (name, field) in fields {
        let Value::Object(field) = field else { continue };
        if field.shift_remove("nullable").is_some() || required.iter().any(|key| key == name) {
            continue;
        }
        if let Some(Value::Array(types)) = field.get("type") {
            field.insert("type".into(), types[0].clone());
        }
        if let Some(Value::Array(options)) = field.get_mut("enum") {
            options.retain(|option| !option.is_null());
        }
        if let Some(Value::Array(mut branches)) = field.shift_remove("anyOf")
            && let Value::Object(branch) = branches.swap_remove(0)
        {
            field.extend(branch);
        }
    }
}
