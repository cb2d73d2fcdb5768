# All that runners need in their cluster. Use the namespace for nothing else: whoever may make
# Jobs there, or exec into their pods, can use every identity and read every Secret in it.
apiVersion: v1
kind: Namespace
metadata:
  name: orchestrate
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# The pods' identity. It needs no right in the cluster; give it the cloud role of your nodes.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: runner
  namespace: orchestrate
automountServiceAccountToken: false
---
# For whoever runs the command.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: orchestrate
  namespace: orchestrate
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, list, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # Inputs, files and logs pass through exec, which a WebSocket gets and SPDY creates.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  # A Job whose command was killed leaves its sealed outcome in its log.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # These say why a pod was not made.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: orchestrate
  namespace: orchestrate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: orchestrate}
subjects:
  # Put your own users or groups here.
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: orchestrate}
