package kops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/orchestrate/orchestrate/internal/awsenv"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// renewalMargin is how long before a certificate ends kops's plugin renews it.
const renewalMargin = 5 * time.Minute

var (
	groupName   = regexp.MustCompile(`^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$`)
	clusterName = regexp.MustCompile(`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`)
	zoneName    = regexp.MustCompile(`^[\w.-]+$`)
	storeURL    = regexp.MustCompile(`^[a-z0-9]+://.`)
	longFlag    = regexp.MustCompile(`^--([a-z][-a-z0-9]*)(=|$)`)
)

// A checker collects what is wrong with the inputs that are known.
type checker struct {
	inputs
	values nodes.Values
	errs   []error
}

func (c *checker) refuse(field nodes.Path, format string, args ...any) {
	c.errs = append(c.errs, nodes.Refuse(field, format, args...))
}

// given reports whether the environment has a field, known or not.
func (c *checker) given(field string) bool {
	_, ok := c.values.Get(field)
	return ok || !c.values.IsKnown(field)
}

// Validate implements nodes.Driver.
func (driver) Validate(_ context.Context, req *nodes.Request) (nodes.Declaration, error) {
	in, err := decodeInputs(req.Inputs)
	if err != nil {
		return nodes.Declaration{}, err
	}
	c := &checker{inputs: in, values: req.Inputs}
	c.checkArguments()
	c.checkIdentity()
	c.checkCreation()
	c.checkGroups()
	c.checkOptions()
	c.errs = append(c.errs, awsenv.CheckProfile(req.Inputs, nodes.Path{"env"}))

	declaration := nodes.Declaration{Outputs: data.Union(outputNames(), addressOutputs()), Reruns: true}
	if req.Inputs.IsKnown("name") && req.Inputs.IsKnown("stateStore") {
		declaration.Claims = []string{in.claim()}
	}
	want, err := readPatch(req, in)
	c.errs = append(c.errs, err)
	files := []string{want.fileText, want.sshKey}
	for _, name := range slices.Sorted(maps.Keys(want.secrets)) {
		files = append(files, want.secrets[name])
	}
	declaration.Digest, declaration.Files = data.Digest(files), want.paths
	if in.Target == targetTerraform {
		c.errs = append(c.errs, validateOverlay(req, in, &declaration))
	}
	if !req.Inputs.IsKnown("target") {
		declaration.Outputs = nil
	}
	return declaration, errors.Join(c.errs...)
}

func (in inputs) claim() string { return fmt.Sprintf("kops cluster %s in %s", in.Name, in.StateStore) }

// checkArguments refuses a secret in whatever reaches an argument list, which every
// user of the machine can read. The store goes by a variable, and the spec by a file.
func (c *checker) checkArguments() {
	advice := map[string]string{"createFlags": "set that field in spec instead"}
	for _, field := range []nodes.Path{
		{"name"}, {"zones"}, {"createFlags"}, {"apiServer"}, {"binary"}, {"credentialLifetime"},
		{"rollingUpdate"}, {"validation", "interval"},
	} {
		if c.values.IsSecret(field...) && c.given(field[0]) {
			c.refuse(field, "%s is secret, but would be on kops's command line; %s",
				field, cmp.Or(advice[field[0]], "give it a value that is not"))
		}
	}
	if c.UpdateImages && c.values.IsSecret("spec", "kubernetesVersion") {
		c.refuse(nodes.Path{"updateImages"}, "spec.kubernetesVersion is secret, but would be on kops's command line; "+
			"give it a value that is not")
	}
	groups := nodes.Path{"instanceGroups"}
	if slices.ContainsFunc(c.values.Secret, func(secret nodes.Path) bool { return secret.Covers(groups) }) {
		c.refuse(groups, "the names of instanceGroups are secret, but would be on kops's command line; "+
			"write the names out, and keep the secret to the groups' fields")
	}
}

func (c *checker) checkIdentity() {
	if c.values.IsKnown("name") && !clusterName.MatchString(c.Name) {
		c.refuse(nodes.Path{"name"}, "%q is not a DNS name; use one such as \"staging.k8s.local\"", c.Name)
	}
	if c.values.IsKnown("stateStore") && !storeURL.MatchString(c.StateStore) {
		c.refuse(nodes.Path{"stateStore"}, "%q is not a state store; give a URL such as \"s3://bucket\"", c.StateStore)
	}
	for _, field := range []string{"overlay", "terraform"} {
		if c.Target == targetDirect && c.given(field) {
			c.refuse(nodes.Path{field},
				"%s has no effect on the direct target; set target: \"terraform\" or remove it", field)
		}
	}
}

func (c *checker) checkCreation() {
	switch {
	case !c.given("manifest") && len(c.Zones) == 0 && c.values.IsKnown("zones"):
		c.refuse(nodes.Path{"zones"}, "a cluster needs zones or a manifest; add zones such as [\"us-east-1a\"]")
	case c.given("manifest") && c.given("createFlags"):
		c.refuse(nodes.Path{"createFlags"}, "nothing is generated when manifest is given; remove createFlags")
	}
	for i, zone := range c.Zones {
		field := nodes.Path{"zones", strconv.Itoa(i)}
		if c.values.IsKnown(field...) && (!zoneName.MatchString(zone) || slices.Index(c.Zones, zone) < i) {
			c.refuse(field, "%q is not a zone, or is listed twice", zone)
		}
	}
	ours := []string{"name", "state", "zones", "yes", "dry-run", "output", "out", "target", "ssh-public-key", "help"}
	for i, flag := range c.CreateFlags {
		field := nodes.Path{"createFlags", strconv.Itoa(i)}
		switch m := longFlag.FindStringSubmatch(flag); {
		case !c.values.IsKnown(field...):
		case m == nil:
			c.refuse(field, "%q is not a flag; write each as \"--flag=value\"", flag)
		case slices.Contains(ours, m[1]):
			c.refuse(field, "--%s is set by the node itself; remove it", m[1])
		}
	}
}

func (c *checker) checkGroups() {
	for _, name := range slices.Sorted(maps.Keys(c.InstanceGroups)) {
		field := nodes.Path{"instanceGroups", name}
		if !groupName.MatchString(name) {
			c.refuse(field, "%q cannot name an instance group; use letters, digits and hyphens", name)
		}
		c.checkGroup(field, c.InstanceGroups[name])
	}
	c.checkGroup(nodes.Path{"controlPlane"}, c.ControlPlane)
}

func (c *checker) checkGroup(field nodes.Path, fields object) {
	for _, name := range slices.Sorted(maps.Keys(child(fields, "spec"))) {
		if _, twice := fields[name]; twice && name != "spec" {
			c.refuse(data.Below(field, "spec", name), "%s is set both beside spec and under it; keep one", name)
		}
	}
	group := groupObject(fields)
	least, hasLeast := size(group, "minSize")
	most, hasMost := size(group, "maxSize")
	if hasLeast && hasMost && most < least {
		c.refuse(data.Below(field, "maxSize"), "maxSize %d is less than minSize %d; raise it", most, least)
	}
}

func (c *checker) checkOptions() {
	check := func(least time.Duration, field ...string) {
		text := text(c.values.Data, field...)
		if d, err := time.ParseDuration(text); text != "" && (err != nil || d < least) {
			c.refuse(field, "%q is not a duration of at least %s", text, least)
		}
	}
	check(renewalMargin+time.Second, "credentialLifetime")
	check(time.Millisecond, "validation", "interval")
	for _, name := range slices.Sorted(maps.Keys(child(c.values.Data, "rollingUpdate"))) {
		check(0, "rollingUpdate", name)
	}
	if u, err := url.Parse(c.APIServer); c.APIServer != "" && (err != nil || u.Scheme != "https" || u.Host == "") {
		c.refuse(nodes.Path{"apiServer"}, "%q is not an https:// URL", c.APIServer)
	}
	for _, name := range []string{"KOPS_STATE_STORE", "KOPS_CLUSTER_NAME", "KUBECONFIG"} {
		if _, ok := c.Env[name]; ok {
			c.refuse(nodes.Path{"env", name}, "%s is set by the node itself; remove it", name)
		}
	}
}
