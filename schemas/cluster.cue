package schemas

// #Cluster says how to reach a Kubernetes cluster. Give another node's
// `outputs.cluster`, or exactly one of: `kubeconfig` (with `context` if you
// like), `context`, `current`, or `host` with one kind of credential. An empty
// value is an error, and never means the ambient cluster.
#Cluster: {
	// The path of a kubeconfig file, which is only ever read.
	kubeconfig?: string
	// A context of `kubeconfig`, or else of $KUBECONFIG or ~/.kube/config.
	context?: string
	// Use the current context of $KUBECONFIG or ~/.kube/config.
	current?: bool
	// The API server's address. Without a scheme, https is meant.
	host?: string
	// The authority that signed the API server's certificate, as PEM or base64 of PEM.
	caCertificate?: string
	// A bearer token.
	token?: string
	// A client certificate, as PEM or base64 of PEM.
	clientCertificate?: string
	// The key of `clientCertificate`, as PEM or base64 of PEM.
	clientKey?: string
	// A credential plugin, such as `aws eks get-token`. It runs without a terminal.
	exec?: {
		// The program: a name in $PATH, or a path.
		command!: string
		// Its arguments.
		args?: [...string]
		// More environment variables for it.
		env?: [string]: string
		// The version of ExecCredential that it is asked for. The default is
		// "client.authentication.k8s.io/v1beta1".
		apiVersion?: string
	}
}

// #Ignore names fields of some of a node's objects.
#Ignore: {
	// Only objects of this kind.
	kind?: string
	// Only objects of this name.
	name?: string
	// Only objects in this namespace.
	namespace?: string
	// Paths as a plan shows them, such as "spec.replicas". A `*` stands for any key or
	// element. With "status", the object's health is not waited for.
	fields!: [...string]
}

// #Toleration lets a pod run on a machine that has a taint.
#Toleration: {
	// The taint's key. Without one, "Exists" matches every taint.
	key?: string
	// Whether the taint must have `value`, which is the default, or only exist.
	operator?: "Equal" | "Exists"
	// The taint's value.
	value?: string
	// The taint's effect. Without one, every effect matches.
	effect?: "NoSchedule" | "PreferNoSchedule" | "NoExecute"
	// How long the pod may stay after a "NoExecute" taint appears.
	tolerationSeconds?: int
}
