package schemas

// A Kubernetes cluster made by kops, from creation through upgrades to deletion.
#Kinds: kops: {
	#Node
	kind:    "kops"
	timeout: *"2h" | _

	// The cluster's name, such as "staging.k8s.local". Another name is another cluster.
	name!: string
	// Where kops keeps the cluster's spec and keys, such as "s3://bucket".
	stateStore!: string
	// The zones to run in. They are required unless `manifest` is given.
	zones?: [...string]
	// Any fields of the spec of kops's Cluster. Others keep their values, and null
	// removes one.
	spec?: {...}
	// Instance groups, by name. A group that leaves the file is drained and deleted.
	instanceGroups?: [string]: #KopsGroup
	// Fields for every control-plane group.
	controlPlane?: #KopsGroup
	// An SSH public key for the machines, or the path of a file that holds one.
	sshPublicKey?: string
	// Existing kops YAML, or the path of a file that holds it, in place of kops's
	// defaults. `spec` and `instanceGroups` are laid over it.
	manifest?: string
	// More flags for `kops create cluster`, such as "--topology=private". They shape
	// the defaults of a new cluster, and do not change one that exists.
	createFlags?: [...string]

	// kops's secrets. Each is the path of a file that `kops create secret` takes, or that
	// text from the top-level `secrets`. One that leaves the file stays in the store.
	secrets?: {
		// The API server's EncryptionConfiguration, for `spec.encryptionConfig`.
		encryptionconfig?: string
		// A Docker config.json, with which every machine pulls images.
		dockerconfig?: string
		// Cilium's IPsec keys, as YAML with the field `keys`.
		ciliumpassword?: string
	}
	// Move each group whose image the file does not set to the one that kops's channel
	// recommends now. An image that is not from the channel stays.
	updateImages?: bool
	// Accept a cloud other than AWS and GCE. The refusal says what can go wrong there.
	allowUnsafeCloud?: bool

	// Whether kops changes the cloud itself, or writes Terraform that is then applied.
	target: *"direct" | "terraform"
	// A directory of your own Terraform files, applied with the generated ones. Its
	// outputs are the node's too.
	overlay?: string
	// Settings for the Terraform target.
	terraform?: {
		// Values for the overlay's variables.
		vars?: [string]: _
		// Settings for the backend that the overlay declares.
		backendConfig?: [string]: _
		// The Terraform workspace.
		workspace?: string
		// The Terraform program, such as "tofu".
		binary?: string
		// A directory that receives the generated files, so that they can be committed.
		outDir?: string
	}

	// How machines are replaced. A field that is left out has kops's default. Surge
	// and unavailability are set in `spec.rollingUpdate`.
	rollingUpdate?: {
		// The wait after replacing a control-plane machine.
		controlPlaneInterval?: #Duration
		// The wait after replacing a worker.
		nodeInterval?: #Duration
		// The wait after replacing a bastion.
		bastionInterval?: #Duration
		// The wait after draining a machine.
		postDrainDelay?: #Duration
		// How long a machine may take to drain, also when its group is removed.
		drainTimeout?: #Duration
		// How long the cluster may take to validate after each machine.
		validationTimeout?: #Duration
		// How many times it must validate after each machine.
		validateCount?: int & >=0
		// Whether a failed drain stops the roll. If not, every roll is destructive.
		failOnDrainError?: bool
		// Whether a failed validation stops the roll.
		failOnValidateError?: bool
		// Replace machines without draining or validating, to repair a cluster whose
		// API is down. Workloads are interrupted, so every roll is destructive.
		cloudOnly?: bool
	}
	// When the cluster counts as healthy.
	validation: {
		// How many times in a row `kops validate cluster` must pass.
		count: *3 | int & >=1
		// The wait between two attempts.
		interval: *"5s" | #Duration
		// How many workers may be missing, booting or not ready, as autoscaled and spot
		// machines often are.
		maxUnreadyNodes?: int & >=0
	}

	// The API server's URL, if the address that kops finds cannot be reached from here.
	apiServer?: string
	// How long an admin certificate lasts. It is renewed five minutes before its end.
	credentialLifetime: *"1h" | #Duration
	// Environment variables for kops and Terraform, such as AWS_PROFILE.
	env?: [string]: string
	// The kops program.
	binary: *"kops" | string

	outputs: {
		// The connection, for the `cluster` field of Kubernetes nodes.
		cluster: #Cluster
		// The path of a kubeconfig on this machine, whose credentials renew themselves.
		kubeconfig: string
		// The complete kops manifest, as YAML.
		manifest: string
		// The URL of the Kubernetes API.
		api_server_url: string
		// The issuer of service account tokens, for a cloud's OIDC provider.
		oidc_issuer_url: string
		// The VPC. This and the outputs below are given on AWS.
		vpc_id: string
		// Every subnet of the cluster.
		subnet_ids: [...string]
		// The subnets that hold workers.
		node_subnet_ids: [...string]
		// The security groups that kops made for the control plane.
		master_security_group_ids: [...string]
		// The security groups that kops made for workers.
		node_security_group_ids: [...string]
		// The ARN of the IAM role that kops made for the control plane.
		masters_role_arn: string
		// The name of the IAM role that kops made for the control plane.
		masters_role_name: string
		// The ARN of the IAM role that kops made for workers.
		nodes_role_arn: string
		// The name of the IAM role that kops made for workers.
		nodes_role_name: string
	}
}

// #KopsGroup is the spec of a kops InstanceGroup. Its other fields may be written
// beside these or under `spec`, and kops checks their names when planning.
#KopsGroup: {
	// The machine type, such as "m6i.large".
	machineType?: string
	// The fewest machines. A new group has 1, unless it is Karpenter's.
	minSize?: int & >=0
	// The most machines. A new group has `minSize`, unless it is Karpenter's.
	maxSize?: int & >=0
	// The machine image. A new group has the one that kops's channel recommends.
	image?: string
	// What the machines do. A new group has "Node".
	role?: string
	// Names of the cluster's subnets. A new group has all that suit its role.
	subnets?: [...string]
	// Any fields of the InstanceGroup's spec.
	spec?: {...}
	...
}
