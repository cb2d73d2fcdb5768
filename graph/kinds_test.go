package graph_test

import (
	"os"
	"strings"
	"testing"

	"github.com/orchestrate/orchestrate/graph"
	"github.com/orchestrate/orchestrate/nodes"
	"github.com/orchestrate/orchestrate/schemas"
)

func TestKindsWiredTogether(t *testing.T) {
	env := load(t, `import "strings"

name: "staging"

nodes: {
	network: {kind: "terraform", source: "./network", vars: cidr: "10.10.0.0/16"}
	k8s: {
		kind:       "kops"
		name:       "staging.k8s.local"
		stateStore: "s3://\(network.outputs.state_bucket)"
		zones: ["us-east-1a"]
		spec: {kubernetesVersion: "1.34.3", networkID: network.outputs.vpc_id}
		instanceGroups: workers: {machineType: "m6i.large", minSize: 3, maxSize: 6}
	}
	kudo: {kind: "kudo-controller", cluster: k8s.outputs.cluster}
	zookeeper: {
		kind:    "kudo"
		cluster: kudo.outputs.cluster
		name:    "zook"
		operator: path:         "./operators/zookeeper"
		parameters: NODE_COUNT: 3
		outputs: uri: strings.Join([for h in zookeeper.outputs.hosts {
			"\(h):\(zookeeper.outputs.parameters.CLIENT_PORT)"
		}], ",")
	}
	kafka: {
		kind:      "kudo"
		cluster:   kudo.outputs.cluster
		name:      "pipes"
		namespace: network.outputs.namespace
		operator: path:            "./operators/kafka"
		parameters: ZOOKEEPER_URI: zookeeper.outputs.uri
	}
}`)
	equal(t, "kafka needs", strings.Join(needs(env.Node("kafka")), " "), "kudo network zookeeper")
	equal(t, "k8s, offline", paths(inputs(t, env, "k8s", graph.Known{}).Unknown), "spec.networkID stateStore")
	equal(t, "kafka, offline", paths(inputs(t, env, "kafka", graph.Known{}).Unknown),
		"cluster namespace parameters.ZOOKEEPER_URI")
	equal(t, "a default", at(inputs(t, env, "zookeeper", graph.Known{}), "namespace"), `"default"`)

	outputs := map[string]nodes.Values{
		"network": {Data: parse(`{"namespace": "streams"}`)},
		"kudo": {Data: parse(`{"cluster": {"host": "https://k8s", "token": "t"}}`),
			Secret: []nodes.Path{{"cluster", "token"}}},
		"zookeeper": {Data: parse(`{"parameters": {"CLIENT_PORT": "2181"}}`), Unknown: []nodes.Path{{"hosts"}}},
	}
	known := graph.Known{Outputs: func(node string) (nodes.Values, bool) { values, ok := outputs[node]; return values, ok }}
	equal(t, "kafka, planned", paths(inputs(t, env, "kafka", known).Unknown), "parameters.ZOOKEEPER_URI")

	outputs["zookeeper"] = nodes.Values{Data: parse(`{"hosts": ["zk-0", "zk-1"], "parameters": {"CLIENT_PORT": "2181"}}`)}
	got := inputs(t, env, "kafka", known)
	equal(t, "kafka", at(got, "parameters")+at(got, "cluster")+at(got, "namespace"),
		`{"ZOOKEEPER_URI":"zk-0:2181,zk-1:2181"}{"host":"https://k8s","token":"t"}"streams"`)
	equal(t, "secret", paths(got.Secret), "cluster.token")
}

func TestEditorsCopyOfTheSchemasChangesNothing(t *testing.T) {
	write(t, "cue.mod/module.cue", module, "env.cue", `package env

import "github.com/orchestrate/orchestrate/schemas"

schemas.#Env
name: "edited"
limit: *"5m" | string
nodes: zk: {kind: "kudo", cluster: current: true, operator: path: ".", timeout: limit, outputs: first: outputs.hosts[0]}
nodes: app: schemas.#Kinds.terraform & {source: ".", vars: zk: nodes.zk.outputs.first}`)
	if err := os.CopyFS("cue.mod/gen/github.com/orchestrate/orchestrate/schemas", schemas.FS()); err != nil {
		t.Fatal(err)
	}
	env, err := validate(".")
	if err != nil {
		t.Fatal(err)
	}
	known := graph.Known{Outputs: unitOutputs}
	result, err := env.Result("zk", known)
	equal(t, "zk", at(result.Derived)+text(err)+env.Node("zk").Timeout.String(), `{"first":"zk-0"}5m0s`)
	equal(t, "app", at(inputs(t, env, "app", known), "vars"), `{"zk":"zk-0"}`)
}
