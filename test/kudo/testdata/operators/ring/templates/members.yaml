apiVersion: v1
kind: Service
metadata: {name: {{ .Name }}-hs}
spec:
  clusterIP: None
  ports: [{name: data, port: {{ .Params.PORT }}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ .Name }}}
spec:
  replicas: {{ add .Params.COUNT .Params.SPARE .Params.STAGED (eq .StepName "surge" | ternary 1 0) }}
  # KUDO does not know this field, and drops it.
  ordinals: {start: 5}
  serviceName: {{ .Name }}-hs
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: member}}
  template:
    metadata: {labels: {app: member}}
    spec: {containers: [{name: member, image: member}]}
