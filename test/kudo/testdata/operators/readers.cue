import "encoding/json"

// This is the head of an environment for the command "forecast".
round: *"" | string @tag(round)

_reader: {
	_name:  string
	_value: _
	kind:   "kubernetes"
	objects: [{apiVersion: "v1", kind: "ConfigMap", metadata: name: "read-\(_name)", data: value: round + json.Marshal(_value)}]
}

nodes: {
	hosts: _reader & {_name: "hosts", _value: nodes.db.outputs.hosts}
	statefulSets: _reader & {_name: "sets", _value: nodes.db.outputs.statefulSets}
	pods: _reader & {_name: "pods", _value: nodes.db.outputs.pods}
	deployments: _reader & {_name: "deployments", _value: nodes.db.outputs.deployments}
	services: _reader & {_name: "services", _value: nodes.db.outputs.services}
	pvcs: _reader & {_name: "claims", _value: nodes.db.outputs.pvcs}
}
