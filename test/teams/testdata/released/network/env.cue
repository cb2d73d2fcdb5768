name: "network"
nodes: {
	vpc: {kind: "command", up: ["sh", "-c", #"echo "{\"id\": \"vpc-$SIZE\"}" >$ORCHESTRATE_OUTPUTS"#], env: SIZE: "2"}
	shared: {kind: "export", values: id: vpc.outputs.id}
}
