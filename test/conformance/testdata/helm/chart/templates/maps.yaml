{{- range $name, $value := .Values.maps }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
data:
  value: {{ quote $value }}
{{- end }}
