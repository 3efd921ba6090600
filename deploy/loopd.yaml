# One coordinator. Its volume holds the project in /data/project, with its loops, and the receipt key.
apiVersion: v1
kind: ConfigMap
metadata: {name: loopd, namespace: superloop}
data:
  settings.yaml: |
    agent: claude
    backend: kubernetes:registry.example/agents:1   # an image with your agent and your toolchain
    jobs: 10
    remote:
      kubernetes: {namespace: superloop-jobs, secret: agent-keys}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: loopd, namespace: superloop}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: loopd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: loopd}
    spec:
      serviceAccountName: loopd
      # On SIGTERM it brings the workers' files home.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: loopd
          image: registry.example/loopd:0.2.0   # built from deploy/Dockerfile
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: settings, mountPath: /etc/superloop}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: settings, configMap: {name: loopd}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
