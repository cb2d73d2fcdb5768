apiVersion: v1
kind: Service
metadata:
  name: {{ .Name }}
  namespace: {{ .Namespace }}
spec:
  clusterIP: None
  selector: {app: postgres, instance: {{ .Name }}}
  ports:
    - {name: postgres, port: 5432}
