// ZooKeeper as examples/kafka has it, with Patroni in Kafka's place.
import (
	"encoding/json"
	"strings"
)

name: "real"

settings: {
	namespace:  string @tag(namespace)
	consumer:   bool   @tag(consumer,type=bool)
	parameters: string @tag(parameters) // ZooKeeper's, in JSON
}

nodes: {
	kudo: {
		kind: "kudo-controller"
		cluster: context: "sandbox"
		namespace: "\(settings.namespace)-kudo"
	}

	zookeeper: {
		kind:      "kudo"
		cluster:   kudo.outputs.cluster
		name:      "zook"
		namespace: settings.namespace
		timeout:   "6m"
		operator: path: "./zookeeper"
		parameters:    json.Unmarshal(settings.parameters)
		deleteVolumes: true

		outputs: uri: strings.Join([for host in zookeeper.outputs.hosts {
			"\(host):\(zookeeper.outputs.parameters.CLIENT_PORT)"
		}], ",")
	}

	if settings.consumer {
		postgres: {
			kind:      "kudo"
			cluster:   kudo.outputs.cluster
			name:      "postgres"
			namespace: settings.namespace
			timeout:   "6m"
			operator: path:            "./patroni"
			parameters: ZOOKEEPER_URI: zookeeper.outputs.uri
			deleteVolumes: true
		}
	}
}
