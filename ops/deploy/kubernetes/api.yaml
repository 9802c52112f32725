# A StatefulSet, because each process keeps the last checkpoint that it signed outside the database.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: runstone-api
spec:
  serviceName: runstone
  replicas: 2
  selector:
    matchLabels: {app: runstone-api}
  template:
    metadata:
      labels: {app: runstone-api}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: api
          image: runstone:0.2.0
          args: [serve, --host, 0.0.0.0, --no-worker]
          envFrom: [{secretRef: {name: runstone}}]
          env:
            - {name: RUNSTONE_SIGNING_KEY_FILE, value: /etc/runstone/signing-key.pem}
            - {name: RUNSTONE_PUBLIC_URL, value: "https://runstone.example.org"}
            # Set this to the addresses of your ingress controller.
            - {name: FORWARDED_ALLOW_IPS, value: 127.0.0.1}
          ports: [{name: http, containerPort: 8420}]
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 360
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: home, mountPath: /var/lib/runstone}
            - {name: settings, mountPath: /var/lib/runstone/runstone.toml, subPath: runstone.toml}
            - {name: signing-key, mountPath: /etc/runstone, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: runstone}}
        - {name: signing-key, secret: {secretName: runstone-signing-key, defaultMode: 0440}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: home}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: runstone
spec:
  selector: {app: runstone-api}
  ports: [{name: http, port: 80, targetPort: http}]
