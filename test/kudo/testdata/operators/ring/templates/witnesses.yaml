apiVersion: apps/v1
kind: StatefulSet
metadata: {name: a-witness}
spec:
  replicas: {{ div .Params.COUNT 2 }}
  serviceName: {{ .Name }}-hs
  selector: {matchLabels: {app: witness}}
  template:
    metadata: {labels: {app: witness}}
    spec: {containers: [{name: witness, image: witness}]}
