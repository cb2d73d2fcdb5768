package schemas

// A Terraform or OpenTofu root module. Its outputs are the module's.
#Kinds: terraform: {
	#Node
	kind:    "terraform"
	timeout: *"60m" | _

	// The module: a local directory such as "./network", or any address that a
	// module block takes, such as a git or registry address. A download is
	// pinned until `source` or `version` changes.
	source!: string & !=""
	// A version constraint, for a module from a registry.
	version?: string
	// Values for the module's variables. They override `varFiles`.
	vars?: [string]: _
	// Files of values, in HCL or JSON. A later one overrides an earlier one.
	varFiles?: [...string]
	// Environment variables for Terraform and its providers.
	env?: [string]: string
	// Files to add to the working copy, by their paths inside the module. They may
	// use outputs and secrets.
	generate?: [string]: string | {
		// The file's text.
		contents!: string
		// Replace the module's own file of this name. Otherwise that is refused.
		overwrite?: bool
	}
	// The backend, as `TYPE: {settings}`, for a module that has no backend block or
	// an incomplete one. The type "cloud" gives a cloud block.
	backend?: [string]: {...}
	// Provider blocks, as `NAME: {settings}`, or a list of those that differ in
	// `alias`. A nested block is a struct, or a list of structs.
	providers?: [string]: {...} | [...{...}]
	// Settings for the module's own backend block. A module without one keeps its
	// state beside the environment's.
	backendConfig?: [string]: _
	// The workspace, which `up` creates if need be. The default is "default".
	workspace?: string & !=""
	// The program: "terraform", "tofu" or a path. The default is whichever of the
	// two is on PATH; Terraform comes first, unless the module has .tofu files.
	binary?: string & !=""
	// Where the work is done, if not on this machine.
	runner?: #Runner
}
