# NODE_COUNT reaches the servers as a file, so that a change does not restart them.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Name }}-size
  namespace: {{ .Namespace }}
  annotations:
    kudo.dev/skip-hash-calculation: "true"
data:
  servers: "{{ .Params.NODE_COUNT }}"
