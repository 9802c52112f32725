# Run before each upgrade. It removes itself ten minutes after it ends.
apiVersion: batch/v1
kind: Job
metadata:
  name: runstone-migrate
spec:
  backoffLimit: 4
  ttlSecondsAfterFinished: 600
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: migrate
          image: runstone:0.2.0
          args: [migrate]
          envFrom: [{secretRef: {name: runstone}}]
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
