apiVersion: v1
kind: Service
metadata:
  name: {{ .Name }}-svc
  namespace: {{ .Namespace }}
spec:
  clusterIP: None
  # A broker is contacted under its own name as soon as it has registered.
  publishNotReadyAddresses: true
  selector:
    app: {{ .Name }}-kafka
  ports:
    - {name: broker, port: {{ .Params.BROKER_PORT }}}
