{{ if eq .Params.GREETING "fatal" }}{{ fail "that greeting is forbidden" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Name }}-config
data:
  edition: first
  greeting: {{ quote .Params.GREETING }}
  password: {{ .Params.PASSWORD | b64enc | quote }}
  tags: {{ toJson .Params.TAGS | quote }}
  limits: {{ toJson .Params.LIMITS | quote }}
