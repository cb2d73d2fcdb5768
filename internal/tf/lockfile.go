package tf

import (
	"path"
	"runtime"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

const (
	lockFile = ".terraform.lock.hcl"
	// providersDir is in the root module's directory.
	providersDir = ".terraform/providers"
)

// A selection is a lock file's entry for one provider.
type selection struct {
	// Address is such as registry.terraform.io/hashicorp/aws.
	Address, Version string
	Hashes           []string
}

// dir is where init puts the provider's package, from the root module's directory.
func (s selection) dir() string {
	return path.Join(providersDir, s.Address, s.Version, runtime.GOOS+"_"+runtime.GOARCH)
}

// selections reads a lock file. One that is malformed is for the tool to report.
func selections(lock []byte) []selection {
	parsed, problems := parseFile(lockFile, lock)
	if problems.HasErrors() {
		return nil
	}
	var found []selection
	for _, block := range blocksOf(parsed.Body, "provider ADDRESS") {
		attributes := attributesOf(block.Body, "version", "hashes")
		if attributes["version"] == nil || attributes["hashes"] == nil {
			continue
		}
		s := selection{Address: block.Labels[0]}
		s.Version, _ = constant(attributes["version"])
		hashes, _ := hcl.ExprList(attributes["hashes"].Expr)
		for _, expression := range hashes {
			hash, _ := constant(&hcl.Attribute{Expr: expression})
			s.Hashes = append(s.Hashes, hash)
		}
		found = append(found, s)
	}
	return found
}

// withHashes returns a lock file in which some providers have other checksums.
func withHashes(lock []byte, byAddress map[string][]string) []byte {
	parsed, problems := hclwrite.ParseConfig(lock, lockFile, hcl.InitialPos)
	if problems.HasErrors() || len(byAddress) == 0 {
		return lock
	}
	for address, hashes := range byAddress {
		if block := parsed.Body().FirstMatchingBlock("provider", []string{address}); block != nil {
			values := make([]cty.Value, len(hashes))
			for i, hash := range hashes {
				values[i] = cty.StringVal(hash)
			}
			block.Body().SetAttributeValue("hashes", cty.TupleVal(values))
		}
	}
	return parsed.Bytes()
}
