import "encoding/json"

name: "conformance"

_edition:   int    @tag(edition,type=int)
_variables: string @tag(variables)

nodes: subject: {
	kind:       "kops"
	name:       "test.k8s.local"
	stateStore: "s3://kops-state"
	binary:     string @tag(binary)
	env:        json.Unmarshal(_variables)
	manifest:   "cluster.yaml"
	instanceGroups: nodes: maxSize: _edition
	validation: {count: 1, interval: "500ms"}
}
