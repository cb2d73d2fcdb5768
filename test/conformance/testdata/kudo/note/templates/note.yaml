apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Name }}
data:
  value: "{{ .Params.VALUE }}"
