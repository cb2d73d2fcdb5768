name: "app"
nodes: {
	network: {kind: "import", from: {environment: "network", export: "shared", state: "../network"}}
	web: {kind: "command", up: ["true"], inputs: vpc: network.outputs.id}
}
