{{ if eq .Params.EXTRA "random" }}
apiVersion: v1
kind: ConfigMap
metadata: {name: token}
data: {token: {{ randAlpha 8 | quote }}}
{{ else if eq .Params.EXTRA "account" }}
apiVersion: batch/v1
kind: Job
metadata: {name: scaler}
spec: {template: {spec: {serviceAccountName: default, restartPolicy: Never, containers: [{name: scaler, image: scaler}]}}}
{{ else if eq .Params.EXTRA "custom" }}
apiVersion: kudo.dev/v1beta1
kind: Operator
metadata: {name: custom}
{{ else if eq .Params.EXTRA "autoscaler" }}
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: members}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: {{ .Name }}}, maxReplicas: 9}
{{ else if eq .Params.EXTRA "deployment" }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: console}
spec:
  selector: {matchLabels: {app: console}}
  template:
    metadata: {labels: {app: console}}
    spec: {containers: [{name: console, image: console}]}
{{ end }}
