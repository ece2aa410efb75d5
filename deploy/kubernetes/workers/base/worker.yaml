# What the workers of all backends share. Each folder beside this one fills in BACKEND.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      automountServiceAccountToken: false
      # On SIGTERM a worker stops its agents and stores their work for the others.
      terminationGracePeriodSeconds: 120
      # So that the pod's first process collects the orphans that agents leave.
      shareProcessNamespace: true
      securityContext: {runAsNonRoot: true}
      containers:
        - name: worker
          image: inspan-worker
          command: [inspan, worker, --backend, $(BACKEND), --slots, "4"]
          env:
            - name: BACKEND
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['backend']"}
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: inspan, key: redis-password}
            - {name: INSPAN_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379"}
            - {name: INSPAN_LOG, value: json}
            - {name: INSPAN_KEEP, value: 30d}
          # Not a liveness probe: restarting workers would not mend an outage of Redis, which they ride out.
          readinessProbe:
            exec:
              command: [inspan, workers, --here]
            periodSeconds: 30
            timeoutSeconds: 15
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef:
    name: worker
  # Landing needs a worker too, and failover goes only to a backend that has one.
  minReplicaCount: 1
  maxReplicaCount: 10
  triggers:
    # Ready plus running work, up to the backend's cap. The queue alone is empty when every worker is busy.
    - type: metrics-api
      metadata:
        url: http://flower.inspan.svc:5555/metrics
        format: prometheus
        valueLocation: inspan_demand{backend="BACKEND"}
        targetValue: "4"  # a worker's slots
        authMode: basic
      authenticationRef:
        name: flower
