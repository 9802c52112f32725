apiVersion: apps/v1
kind: Deployment
metadata:
  name: runstone-worker
spec:
  selector:
    matchLabels: {app: runstone-worker}
  template:
    metadata:
      labels: {app: runstone-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than [worker] drain_seconds.
      terminationGracePeriodSeconds: 40
      # Kubernetes unmasks /proc only in a user namespace.
      hostUsers: false
      containers:
        - name: worker
          image: runstone:0.2.0
          args: [worker, --metrics-host, 0.0.0.0, --metrics-port, "9420"]
          envFrom: [{secretRef: {name: runstone}}]
          ports: [{name: metrics, containerPort: 9420}]
          startupProbe:
            httpGet: {path: /metrics, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "2", memory: 2Gi}
            # Above slots x (memory_mb + 2 x disk_mb) and the worker's own: at this limit, cgroup v2 kills the worker too.
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            # bubblewrap must make namespaces and mount /proc. Programs get Runstone's own seccomp filter.
            procMount: Unmasked
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
          volumeMounts:
            - {name: settings, mountPath: /var/lib/runstone/runstone.toml, subPath: runstone.toml}
            - {name: cache, mountPath: /var/cache/runstone}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: runstone}}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
# Needs an adapter that serves sum(max by (state) (runstone_queue_depth)) as this external metric.
# Running episodes count too, or workers would be removed as soon as they had emptied the queue.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: runstone-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: runstone-worker}
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - type: External
      external:
        metric: {name: runstone_queue_depth}
        target: {type: AverageValue, averageValue: "16"}
