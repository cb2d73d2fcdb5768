package schemas

// #Kinds holds the closed schema of each kind, under its name.
#Kinds: {}

// #Node holds the fields that every kind has.
#Node: {
	// What the node is.
	kind!: string
	// Filled by the kind. You may add derived outputs and constrain provided ones.
	outputs: {...}
	// Nodes that must be healthy first, although no value comes from them.
	dependsOn?: [...string]
	// A node that cannot be healthy until this one has run, such as the kops cluster
	// whose CNI this one installs. Its other dependents wait for both.
	completes?: string
	// How long the node may take to become healthy, or to be deleted.
	timeout: #Duration
	// More conditions for healthy. They may use the node's own outputs.
	checks?: [...#Check]
	// How long the node must stay healthy after a change before dependents start.
	soak?: #Duration
	// The entry of `groups` that limits how many nodes change at once.
	group?: string
	// Refuse anything that would destroy the node, a resource in it, or its cluster.
	protect?: bool
	// What removal does. The default is "keep" for an adopted object, else "destroy".
	onDelete?: "destroy" | "keep"
	// The node's former name.
	movedFrom?: string
	// Which changes are made only from a prompt or a saved plan that showed them in
	// full. `up --yes` leaves such a change, and exits with 3.
	approval?: "always" | "destructive"
	// Leave the node unwritten. Its dependents go on only if it is healthy.
	paused?: bool
	// After a failure, plan the node again and go on, within what was approved.
	retry?: {
		// How often it is tried in all.
		attempts!: int & >=1
		// Regular expressions, of which one must match the error. The default is any error.
		on?: [string, ...string]
		// The pause between two attempts. The default is "5s".
		delay?: #Duration
	}
}

// #Duration is a length of time such as "90s" or "1h30m".
#Duration: string
