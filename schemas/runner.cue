package schemas

// #Runner has a node's plan, apply and deletion run as Kubernetes Jobs. Adding or
// removing it changes nothing in the node. It needs `state.url`.
#Runner: {
	// The cluster in which the Jobs run.
	cluster!: #Cluster
	// Their namespace, which must exist.
	namespace!: string
	// An image that has this release of `orchestrate`, and the node's programs, on its PATH.
	image!: string & =~"^\\S+$"
	// The pods' service account, which gives them their identity. The default is "default".
	serviceAccount?: string & !=""
	// The container's requests and limits.
	resources?: {
		// What it is sure to get, as in `{cpu: "1", memory: "1Gi"}`.
		requests?: [string]: string | number
		// What it may not exceed.
		limits?: [string]: string | number
	}
	// Labels that a machine must have to run the pods.
	nodeSelector?: [string]: string
	// The taints that the pods put up with, as in a pod's spec.
	tolerations?: [...#Toleration]
	// The ID of the user and the group that the pods run as. The default is 65532.
	user?: int & >=0
	// How long a pod may take to start while no other of the command's is running.
	// The default is "5m".
	startTimeout?: #Duration
}
