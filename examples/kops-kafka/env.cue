// From an empty AWS account to Kafka: a VPC and a state bucket, a kops cluster
// in them, KUDO, ZooKeeper and Kafka. On real AWS this costs money.
import "strings"

name: "kops-kafka"

region: "us-east-1"
ubuntu: "099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20250610"

nodes: {
	account: {
		kind:   "terraform"
		source: "./account"
		vars: {"region": region, cidr: "10.10.0.0/16"}
	}

	k8s: {
		kind:       "kops"
		name:       "kafka.k8s.local"
		stateStore: "s3://\(account.outputs.state_bucket)"
		zones: ["\(region)a"]
		spec: {
			kubernetesVersion: "1.34.3"
			networkID:         account.outputs.vpc_id
			// The version and the image are pinned here, so kops need not download advice.
			channel: "none"
		}
		controlPlane: {machineType: "m6i.large", image: ubuntu}
		instanceGroups: workers: {machineType: "m6i.xlarge", image: ubuntu, minSize: 3, maxSize: 6}
	}

	kudo: {kind: "kudo-controller", cluster: k8s.outputs.cluster}

	zookeeper: {
		kind:    "kudo"
		cluster: kudo.outputs.cluster
		name:    "zook"
		operator: path:         "../kafka/operators/zookeeper"
		parameters: NODE_COUNT: 3
		deleteVolumes: true

		outputs: uri: strings.Join([for host in zookeeper.outputs.hosts {
			"\(host):\(zookeeper.outputs.parameters.CLIENT_PORT)"
		}], ",")
	}

	kafka: {
		kind:    "kudo"
		cluster: kudo.outputs.cluster
		name:    "pipes"
		operator: path:            "../kafka/operators/kafka"
		parameters: ZOOKEEPER_URI: zookeeper.outputs.uri
		deleteVolumes: true
	}
}
