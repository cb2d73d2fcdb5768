// A generated password goes into a Secret, which a KUDO instance and a Helm
// release both use. Raise `rotation` to replace it: they roll, and nothing else does.
import (
	"crypto/sha256"
	"encoding/hex"
)

name: "platform"

// The kubeconfig context to deploy to. Choose another with -t context=NAME.
kubeContext: *"sandbox" | string @tag(context)

nodes: {
	password: {
		kind:   "terraform"
		source: "./password"
		vars: rotation: 1
	}

	// The namespace and its rules, as a kustomization.
	base: {
		kind: "kubernetes"
		cluster: context: kubeContext
		namespace: "shop"
		files: ["./policies"]
	}

	kudo: {
		kind: "kudo-controller"
		cluster: context: kubeContext
	}

	credentials: {
		kind:      "kubernetes"
		cluster:   base.outputs.cluster
		namespace: base.outputs.namespace
		objects: [{
			apiVersion: "v1"
			kind:       "Secret"
			metadata: name:         "database"
			stringData: "password": password.outputs.value
		}]

		// Pods read a Secret only when they start, so they carry its checksum.
		let secret = credentials.outputs.objects.Secret["database"]
		outputs: {
			secretName: secret.metadata.name
			checksum:   hex.Encode(sha256.Sum256(secret.data.password))
		}
	}

	database: {
		kind:      "kudo"
		cluster:   kudo.outputs.cluster
		namespace: base.outputs.namespace
		operator: path: "./operators/postgres"
		parameters: {
			SECRET_NAME:     credentials.outputs.secretName
			SECRET_CHECKSUM: credentials.outputs.checksum
		}
		deleteVolumes: true
	}

	shop: {
		kind:      "helm"
		cluster:   base.outputs.cluster
		namespace: base.outputs.namespace
		chart: path: "./charts/shop"
		values: db: {
			host:       database.outputs.hosts[0]
			secretName: credentials.outputs.secretName
			checksum:   credentials.outputs.checksum
		}
		checks: [{kubernetes: {apiVersion: "apps/v1", kind: "Deployment", name: "shop", condition: "Available"}}]

		outputs: url: "http://\(shop.outputs.objects.Service.shop.spec.clusterIP)"
	}
}
