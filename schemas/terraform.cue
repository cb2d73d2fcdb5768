package schemas

// A Terraform or OpenTofu root module. Its outputs are the module's.
#Kinds: terraform: {
	#Node
	kind:    "terraform"
	timeout: *"60m" | _

	// The module: a local directory, or a git or registry address.
	source!: string
	// Values for the module's variables.
	vars?: [string]: _
}
