apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata: {name: test.k8s.local}
spec:
  channel: none
  cloudProvider: aws
  kubernetesVersion: 1.34.3
  kubelet: {anonymousAuth: false}
  iam: {legacy: false}
  api: {loadBalancer: {class: Network, type: Public}}
  authorization: {rbac: {}}
  topology: {dns: {type: None}}
  networking: {cilium: {}}
  nodeTerminationHandler: {enabled: false}
  subnets:
  - {name: a, zone: us-east-1a, type: Public}
  etcdClusters:
  - {name: main, etcdMembers: [{name: a, instanceGroup: masters}]}
  - {name: events, etcdMembers: [{name: a, instanceGroup: masters}]}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: masters, labels: {kops.k8s.io/cluster: test.k8s.local}}
spec:
  role: Master
  image: 099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20250610
  machineType: t3.medium
  minSize: 1
  maxSize: 1
  subnets: [a]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: nodes, labels: {kops.k8s.io/cluster: test.k8s.local}}
spec:
  role: Node
  image: 099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20250610
  machineType: t3.medium
  minSize: 1
  maxSize: 1
  subnets: [a]
