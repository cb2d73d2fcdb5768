package schemas

// Values from outside the environment, which are its outputs. It changes nothing where it reads.
#Kinds: "import": {
	#Node
	kind:    "import"
	timeout: *"5m" | _

	// What is read. Set `environment` and `export`, or `terraform`, or `kubernetes`.
	from!: {
		// The name of another environment.
		environment?: string & !=""
		// The name of one of its exports.
		export?: string & !=""
		// That environment's `state.url`, or its directory if its state is local. The
		// default is this environment's own.
		state?: string & !=""
		// The AWS profile that reaches that store, in place of the usual credentials.
		profile?: string & !=""
		// A Terraform state that something else manages. Its outputs become the node's.
		terraform?: {
			// Where the state is, as `TYPE: {settings}`. For a file, write `local: path: FILE`.
			backend!: [string]: {...}
			// The default is "default".
			workspace?: string & !=""
			// Environment variables for Terraform, such as the backend's credentials.
			env?: [string]: string
			// The program: "terraform", "tofu" or a path.
			binary?: string & !=""
		}
		// A live object in `cluster`. Its fields become the node's outputs. A Secret's are
		// secret, and are also given decoded, as `stringData`.
		kubernetes?: {
			// The object's API version, such as "v1".
			apiVersion!: string & !=""
			// The object's kind.
			kind!: string & !=""
			// The object's name.
			name!: string & !=""
			// The default is "default".
			namespace?: string & !=""
		}
	}
	// The cluster that holds `from.kubernetes`.
	cluster?: #Cluster
	// Set it to false if you may only read the other environment's store. Its plans then
	// neither name this environment nor guard the values that it uses.
	register?: bool
}
