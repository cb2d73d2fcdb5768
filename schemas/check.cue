package schemas

// #Check is one more condition for healthy. Set exactly one of `http`, `tcp`,
// `exec` and `kubernetes`. It is tried again until the node's timeout.
#Check: {
	// Passes when a GET request has the expected answer.
	http?: {
		// An http or https address. Redirects are not followed.
		url!: string
		// The status, or any of the statuses, to expect. The default is any 2xx.
		status?: int | [...int]
		// Text that the first megabyte of the body must contain.
		body?: string
		// Request headers, `Host` among them if you like.
		headers?: [string]: string
		// The only authority to trust, as PEM or base64 of PEM.
		caCertificate?: string
	}
	// Passes when a connection is accepted.
	tcp?: {
		// Where to connect: "host:port".
		address!: string
	}
	// Passes when a program exits with 0. It runs in the environment's
	// directory, without a shell.
	exec?: {
		// The program and its arguments. None may be secret.
		command!: [string, ...string]
		// More environment variables, which is how to pass a secret.
		env?: [string]: string
	}
	// Passes when an object has a condition, a field, or both. With neither,
	// the object only has to exist.
	kubernetes?: {
		// Where the object is. The default is the node's own cluster.
		cluster?: #Cluster
		// The object's API version, such as "apps/v1".
		apiVersion!: string
		// The object's kind.
		kind!: string
		// The object's name.
		name!: string
		// The default is the node's namespace, or else "default".
		namespace?: string
		// The type of a condition, such as "Available", that must have `status`
		// at the object's present generation.
		condition?: string
		// The status that `condition` must have. The default is "True".
		status?: "True" | "False" | "Unknown"
		// A JSONPath, such as "status.loadBalancer.ingress[0].ip", that must lead
		// to something.
		field?: string
		// The value that `field` must have.
		equals?: _
	}
	// How long one attempt may take. The default is "10s", and "1m" for `exec`.
	timeout?: #Duration
}
