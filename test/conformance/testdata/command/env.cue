name: "conformance"

nodes: subject: {
	kind: "command"
	up: ["sh", "call.sh", "PUT"]
	down: ["sh", "call.sh", "DELETE"]
	check: ["sh", "call.sh", "GET"]
	inputs: edition: string @tag(edition)
	env: SERVER:     string @tag(server)
}
