// Kafka on ZooKeeper, both run by KUDO, with disks sized by a Terraform module.
import "strings"

name: "kafka"

// The kubeconfig context to deploy to. Choose another with -t context=NAME.
kubeContext: *"sandbox" | string @tag(context)

nodes: {
	capacity: {
		kind:   "terraform"
		source: "./capacity"
		vars: {gib_per_day: 2, retention_days: 3}
	}

	kudo: {
		kind: "kudo-controller"
		cluster: context: kubeContext
	}

	zookeeper: {
		kind:    "kudo"
		cluster: kudo.outputs.cluster
		name:    "zook"
		operator: path:         "./operators/zookeeper"
		parameters: NODE_COUNT: 3
		deleteVolumes: true

		// ZooKeeper publishes no connection string, so build one from its hosts.
		outputs: uri: strings.Join([for host in zookeeper.outputs.hosts {
			"\(host):\(zookeeper.outputs.parameters.CLIENT_PORT)"
		}], ",")
	}

	kafka: {
		kind:    "kudo"
		cluster: kudo.outputs.cluster
		name:    "pipes"
		operator: path: "./operators/kafka"
		parameters: {
			ZOOKEEPER_URI:   zookeeper.outputs.uri
			DISK_SIZE:       capacity.outputs.disk_size
			RETENTION_HOURS: capacity.outputs.retention_hours
		}
		deleteVolumes: true
	}
}
