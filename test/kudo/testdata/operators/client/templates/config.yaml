{{ if eq .Params.NOTE "fatal" }}{{ fail "that note is forbidden" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Name }}-config
data:
  edition: first
  servers: {{ quote .Params.SERVERS }}
