apiVersion: v1
kind: Service
metadata:
  name: {{ .Name }}-hs
spec:
  clusterIP: None
  selector: {app: {{ .Name }}}
  ports: [{name: data, port: {{ .Params.PORT }}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Name }}
spec:
  replicas: {{ .Params.COUNT }}
  serviceName: {{ .Name }}-hs
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: {{ .Name }}}}
  template:
    metadata: {labels: {app: {{ .Name }}}}
    spec: {containers: [{name: store, image: {{ .Params.IMAGE }}}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: {{ .Params.DISK }}}}}
