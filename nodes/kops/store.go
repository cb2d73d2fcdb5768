package kops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/proc"
)

// A store runs kops against one state store: the node's, or a scratch store.
type store struct {
	*node
	url string
	// env has more variables for kops, and watch sees each line of its result as it comes.
	env   map[string]string
	watch func(line string)
}

func (n *node) store() store { return n.storeAt(n.in.StateStore) }

func (n *node) storeAt(url string) store { return store{node: n, url: url} }

// A failure is a run of kops that exited with an error.
type failure struct {
	command string
	// reason is kops's own last word.
	reason string
	cause  error
}

func (f *failure) Error() string { return "kops " + f.command + ": " + f.reason }
func (f *failure) Unwrap() error { return f.cause }

// failedWith reports whether err is a failure whose reason contains text.
func failedWith(err error, text string) bool {
	var f *failure
	return errors.As(err, &f) && strings.Contains(f.reason, text)
}

var retrying = regexp.MustCompile(`error running task ("[^"]*") \([^)]*\): (.*)`)

// run returns what kops printed as its result, also when it fails.
func (st store) run(ctx context.Context, command string, flags ...string) (string, error) {
	stdout, _, err := st.runWithLog(ctx, command, flags...)
	return stdout, err
}

// runWithLog returns kops's log too. Only the log goes to the node's: results
// hold the spec and machines' user data, in encodings that masking would miss.
func (st store) runWithLog(ctx context.Context, command string, flags ...string) (stdout, log string, err error) {
	var out, diagnostics bytes.Buffer
	nodeLog := st.req.Log
	if nodeLog == nil {
		nodeLog = io.Discard
	}
	var result io.Writer = &out
	if st.watch != nil {
		result = io.MultiWriter(&out, proc.Lines(st.watch))
	}
	// Without --name, kops would act on the current kubeconfig context.
	args := slices.Concat(strings.Fields(command), flags, []string{"--name=" + st.in.Name})
	_, _ = fmt.Fprintln(nodeLog, "$ kops", strings.Join(args, " "))
	err = proc.Run(ctx, proc.Command{
		Path: st.program, Args: args, Dir: st.scratch, Env: st.environ(), Lock: st.lock,
		Stdout: result,
		Stderr: proc.Lines(func(line string) {
			diagnostics.WriteString(line + "\n")
			_, _ = fmt.Fprintln(nodeLog, line)
			// kops repeats a failing task for ten minutes before it gives up.
			if m := retrying.FindStringSubmatch(line); m != nil {
				st.progress("kops is retrying %s: %s", m[1], m[2])
			}
		}),
	})
	switch {
	case err == nil:
	case ctx.Err() != nil || proc.ExitCode(err) < 0:
		err = fmt.Errorf("kops %s: %w", command, err)
	default:
		err = &failure{command, parseReason(diagnostics.String(), err.Error()), err}
	}
	return out.String(), diagnostics.String(), err
}

func (st store) environ() []string {
	env := st.settings()
	// kops rewrites its kubeconfig, so it gets one that nobody else reads.
	env["KUBECONFIG"] = filepath.Join(st.scratch, "kubeconfig")
	if st.in.Target == targetTerraform {
		flags, ok := env["KOPS_FEATURE_FLAGS"]
		if !ok {
			flags = os.Getenv("KOPS_FEATURE_FLAGS")
		}
		// If this is off, generating writes the machines' configuration at once.
		env["KOPS_FEATURE_FLAGS"] = strings.TrimPrefix(flags+",+TerraformManagedFiles", ",")
	}
	maps.Copy(env, st.env)
	return proc.Environ(env)
}

// settings are the node's variables and the store, which is no argument because
// it may be secret.
func (st store) settings() map[string]string {
	env := map[string]string{}
	maps.Copy(env, st.in.Env)
	env["KOPS_STATE_STORE"] = st.url
	// Neither kops nor its credential plugin runs in the directory that a relative path starts at.
	for _, name := range []string{
		"AWS_CA_BUNDLE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
		"AZURE_CLIENT_CERTIFICATE_PATH", "AZURE_FEDERATED_TOKEN_FILE", "CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS",
		"OPENSTACK_CREDENTIAL_FILE", "OS_CACERT", "OS_CLIENT_CONFIG_FILE", "SCW_CONFIG_PATH", "SSL_CERT_FILE",
	} {
		if own, set := env[name]; own != "" {
			env[name] = localfs.ResolveHome(st.req.Dir, own)
		} else if ambient := os.Getenv(name); !set && ambient != "" && !filepath.IsAbs(ambient) {
			env[name], _ = filepath.Abs(ambient) // Without a working directory it names nothing anyway.
		}
	}
	return env
}

// apiFlags are for the commands that talk to Kubernetes.
func (n *node) apiFlags(flags ...string) []string {
	if n.in.APIServer != "" {
		return append(flags, "--api-server="+n.in.APIServer)
	}
	return flags
}

var aboutVersions = regexp.MustCompile(`upgrade is required|kops version older than last used`)

// update runs `kops update cluster`. kops's own guard against version skew is
// off: it makes the result depend on whether the API happens to answer, and an
// upgrade is staged here anyway.
func (st store) update(ctx context.Context, flags ...string) (stdout, log string, err error) {
	stdout, log, err = st.runWithLog(ctx, "update cluster",
		append(flags, "--create-kube-config=false", "--ignore-kubelet-version-skew")...)
	// An error such as "kops upgrade is required" is explained only in the result.
	if f, failed := errors.AsType[*failure](err); failed && aboutVersions.MatchString(f.reason) {
		f.reason += ": " + strings.Join(parseAdvice(stdout), "; ")
	}
	return stdout, log, err
}

// read returns the cluster's objects without its SSH keys, or nil if the store
// was reached and has no such cluster.
func (st store) read(ctx context.Context) (*manifest, error) {
	out, err := st.run(ctx, "get all", "--output=yaml")
	if failedWith(err, fmt.Sprintf("Cluster.kops.k8s.io %q not found", st.in.Name)) {
		// To kops, a directory that is not mounted is an empty store.
		if dir, local := strings.CutPrefix(st.url, "file://"); local && st.memo.recorded() {
			if _, err := os.Stat(dir); err != nil {
				return nil, fmt.Errorf("reaching the state store: %w", err)
			}
		}
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	m, err := parseManifest(out)
	if err != nil {
		return nil, unrecognised("get all", err)
	}
	return m, nil
}

func (st store) readSSHKeys(ctx context.Context) ([]string, error) {
	out, err := st.run(ctx, "get sshpublickeys", "--output=json")
	if err != nil {
		return nil, err
	}
	keys, err := parseSSHKeys(out)
	return keys, unrecognised("get sshpublickeys", err)
}

// previewDeletion lists what the cloud has of the store's cluster. It is the only
// such list that kops gives for every cloud.
func (st store) previewDeletion(ctx context.Context) ([]cloudResource, error) {
	out, err := st.run(ctx, "delete cluster", "--interval="+st.in.Validation.Interval)
	if err != nil {
		return nil, err
	}
	found, err := parseDeletion(out)
	return found, unrecognised("delete cluster", err)
}

// replace stores objects, whether or not they exist.
func (st store) replace(ctx context.Context, objects []object) error {
	return st.submit(ctx, objects, "replace", "--force")
}

func (st store) submit(ctx context.Context, objects []object, command string, flags ...string) error {
	if len(objects) == 0 {
		return nil
	}
	text, err := encodeObjects(objects)
	if err != nil {
		return err
	}
	return st.runOnFile(ctx, text, command, flags...)
}

// runOnFile hands kops a text, which may be secret.
func (st store) runOnFile(ctx context.Context, text, command string, flags ...string) error {
	const name = "input.yaml"
	if err := os.WriteFile(filepath.Join(st.scratch, name), []byte(text), 0o600); err != nil {
		return err
	}
	_, err := st.run(ctx, command, append(flags, "--filename="+name)...)
	return err
}

// unrecognised explains an error in parsing kops's output, if there was one.
func unrecognised(command string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the output of kops %s is not recognised: %w; %s", command, err, supportedReleases)
}

func (st store) mustRead(ctx context.Context) (*manifest, error) {
	m, err := st.read(ctx)
	if err == nil && m == nil {
		err = errors.New("kops does not find the cluster in its state store")
	}
	return m, err
}
