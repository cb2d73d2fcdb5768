name: "conformance"

_edition: string @tag(edition)
_backend: string @tag(backend)

nodes: subject: {
	kind:   "terraform"
	source: "./module"
	binary: string @tag(binary)
	env: {
		TF_CLI_CONFIG_FILE: string @tag(config)
	}
	backendConfig: {address: _backend, lock_address: _backend, unlock_address: _backend}
	vars: {
		world: string @tag(world)
		things: {constant: "always", setting: _edition, "only-in-\(_edition)": "always"}
	}
}
