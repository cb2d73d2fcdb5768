package schemas

// #Env is the top level of an environment. Any other field is yours to use.
#Env: {
	// The environment's name, under which its state is kept.
	name!: string
	// The clusters, infrastructure and workloads, by name.
	nodes?: [string]: {
		kind: string
		for name, schema in #Kinds if name == kind {schema}
	}
	// Where state is kept, and how it is encrypted.
	state?: #State
	// Limits on how many nodes change at once. A node joins one with `group`.
	groups?: [string]: #Group
	// Values from outside the file, read as `secrets.NAME.value`.
	secrets?: [string]: #Secret
	// Reserved for future settings. It must be empty.
	orchestrate?: {}
	...
}

// #State says where state is kept. No field may use an output or a secret.
#State: {
	// "s3://bucket/prefix". The default is .orchestrate/ beside the file.
	url?: string
	// Encrypts state and saved plans with age, for recipients or a passphrase.
	encryption?: {
		// The age public keys that may read them.
		recipients?: [...string]
		// Where the private key of one recipient is read.
		identity?: #SecretSource
		// Where the passphrase is read.
		passphrase?: #SecretSource
	}
	// Asks S3 to encrypt every object, Terraform's states and locks among them.
	serverSideEncryption?: {
		// With S3's own keys, or with KMS.
		algorithm!: "AES256" | "aws:kms"
		// The ID, ARN or alias of a KMS key. The default is the account's aws/s3.
		kmsKeyID?: string & !=""
	}
}

// #Group limits how many of its members change at once. A failure stops the group.
#Group: {
	// The most members that may change at once.
	limit!: int & >=1
	// The members that go first. The others follow by name, each after those it needs.
	order?: [...string]
}

// #SecretSource says where a secret is read. Set one of its fields.
#SecretSource: {
	// An environment variable.
	env?: string
	// A file, relative to the environment's directory.
	file?: string
}

// #Secret is a value that is never shown, nor is anything derived from it.
#Secret: {
	#SecretSource

	// The secret itself. Refer to it; do not set it.
	value?: string
}
