apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Name }}-quorum
  namespace: {{ .Namespace }}
spec:
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      # The script does not handle signals, and has nothing to finish.
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: reconfigure
          image: zookeeper:{{ .AppVersion }}
          command: [bash, /scripts/reconfigure.sh]
          args: ["{{ .StepName }}", "{{ .Params.NODE_COUNT }}", "{{ .Params.CLIENT_PORT }}"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          volumeMounts:
            - {name: scripts, mountPath: /scripts}
      volumes:
        - name: scripts
          configMap: {name: {{ .Name }}-reconfigure}
