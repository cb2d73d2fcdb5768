apiVersion: v1
kind: Service
metadata:
  name: {{ .Name }}-hs
  namespace: {{ .Namespace }}
spec:
  clusterIP: None
  # The servers must find each other before any of them can serve.
  publishNotReadyAddresses: true
  selector:
    app: {{ .Name }}-zookeeper
  ports:
    - {name: client, port: {{ .Params.CLIENT_PORT }}}
    - {name: quorum, port: 2888}
    - {name: election, port: 3888}
