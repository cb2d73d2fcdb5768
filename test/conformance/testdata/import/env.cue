name: "conformance"

_bucket:  string @tag(bucket)
_edition: string @tag(edition)
state: url: "s3://\(_bucket)"

nodes: subject: {
	kind: "import"
	from: {environment: "producer", export: "edition-\(_edition)"}
}
nodes: user: {kind: "command", up: ["true"], inputs: id: nodes.subject.outputs.id}
