# loopd runs in `superloop`, and its agents and checks in `superloop-jobs`, where it has no more rights than it needs.
apiVersion: v1
kind: Namespace
metadata:
  name: superloop
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: Namespace
metadata:
  name: superloop-jobs
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: loopd, namespace: superloop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: loopd, namespace: superloop-jobs}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, list, delete]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: loopd, namespace: superloop-jobs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: loopd}
subjects:
  - {kind: ServiceAccount, name: loopd, namespace: superloop}
