package schemas

// Values for other environments, published as a small object of their own in the state store.
#Kinds: export: {
	#Node
	kind:    "export"
	timeout: *"5m" | _

	// What is published, by name.
	values!: {...}
	// The name that readers give. The default is the node's.
	name?: string & !=""
	// Publish secret values too. Whoever may read the object can read them, since
	// `state.encryption` does not cover it. They stay secret in readers' output.
	allowSecrets?: bool

	outputs: {
		// The export's name.
		name: string
	}
}
