//! The Kubernetes manifests. They contain none of the user's commands, variables or files.

use serde_json::{Value, json};
use superloop_protocol::{Cluster, Remote};

use super::START;
use crate::backend::remote::MEMORY_MB;
use crate::backend::remote::host::{IDLE, Request};

pub(super) const CONTAINER: &str = "work";
pub(super) const DIRECTORY: &str = "/superloop";
pub(super) const OWNER: &str = "superloop/owner";
const NOBODY: u32 = 65532;
/// Extra time to transfer the files, and for a resume to fetch them after a crash.
const SPARE_SECONDS: u64 = 30 * 60;

fn labels(request: &Request<'_>) -> Value {
    json!({ "app.kubernetes.io/managed-by": "superloop", OWNER: request.owner })
}

/// Builds a Job that is valid under the Pod Security level `restricted`.
pub(super) fn job(request: &Request<'_>, image: &str, settings: &Remote) -> Value {
    let Cluster { secret, image_pull_secret, runtime_class, node_selector, .. } =
        settings.kubernetes.clone().unwrap_or_default();
    let memory = format!("{}Mi", settings.memory_mb.unwrap_or(MEMORY_MB));
    let cpu = format!("{:.0}m", settings.cpus.unwrap_or(1.0) * 1000.0);
    let secrets = secret.iter().filter(|_| request.is_agent).map(|name| json!({ "secretRef": { "name": name } }));
    let container = json!({
        "name": CONTAINER,
        "image": image,
        "command": ["sh", "-c", IDLE],
        "envFrom": Vec::from_iter(secrets),
        "resources": { "requests": { "cpu": cpu, "memory": memory }, "limits": { "memory": memory } },
        "volumeMounts": [{ "name": "work", "mountPath": DIRECTORY }, { "name": "tmp", "mountPath": "/tmp" }],
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": { "drop": ["ALL"] },
        },
    });
    let pod = json!({
        "containers": [container],
        "volumes": [{ "name": "work", "emptyDir": {} }, { "name": "tmp", "emptyDir": {} }],
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 2,
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "imagePullSecrets": Vec::from_iter(image_pull_secret.map(|name| json!({ "name": name }))),
        "runtimeClassName": runtime_class,
        "nodeSelector": node_selector,
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": NOBODY,
            "runAsGroup": NOBODY,
            "fsGroup": NOBODY,
            "seccompProfile": { "type": "RuntimeDefault" },
        },
    });
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": { "name": request.name, "labels": labels(request) },
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": (request.timeout.as_secs() + START.as_secs() + SPARE_SECONDS).min(i32::MAX as u64),
            "ttlSecondsAfterFinished": 300,
            // The Job then remembers an eviction, when its pod is long gone.
            "podFailurePolicy": { "rules": [{ "action": "FailJob", "onPodConditions": [{ "type": "DisruptionTarget" }] }] },
            "template": { "metadata": { "labels": labels(request) }, "spec": pod },
        },
    })
}

/// Builds a policy that denies all ingress, and denies egress unless the command may use the network. It is deleted
/// with the Job that has this `uid`.
pub(super) fn network_policy(request: &Request<'_>, uid: &str) -> Value {
    let job = json!({ "apiVersion": "batch/v1", "kind": "Job", "name": request.name, "uid": uid });
    json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": { "name": request.name, "labels": labels(request), "ownerReferences": [job] },
        "spec": {
            "podSelector": { "matchLabels": { "job-name": request.name } },
            // Policies only add up, so allowing all would undo the cluster's own.
            "policyTypes": if request.has_network { &["Ingress"][..] } else { &["Ingress", "Egress"] },
        },
    })
}
