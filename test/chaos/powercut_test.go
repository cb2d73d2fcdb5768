package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// terraformNodes are those of testdata/env.cue.
func terraformNodes() []string { return []string{"root", "side", "leaf", "extra"} }

// damage is what a kill of the whole tree allows to go wrong. Terraform stores its
// state some time after it makes a thing, and its lock outlives it.
type damage struct {
	// nodes are those whose Terraform was killed.
	nodes []string
	// suspects are the files that they had made in that run, and may not know of.
	suspects []string
	// said is the output of every run since.
	said string
	// untracked counts the suspects that turned out to be in no state.
	untracked int
}

func (w *world) files() ([]string, error) {
	entries, err := os.ReadDir(w.things)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func nodeOf(file string) string {
	node, _, _ := strings.Cut(file, ".")
	return node
}

// assess finds the damage, given the files from before the run. A node's Terraform
// runs in a directory that is named after the node.
func (w *world) assess(killed []child, before []string) (*damage, error) {
	d := &damage{}
	for _, node := range terraformNodes() {
		if slices.ContainsFunc(killed, func(c child) bool {
			return filepath.Base(c.args[0]) == "terraform" && strings.Contains(c.dir, "/"+node)
		}) {
			d.nodes = append(d.nodes, node)
		}
	}
	now, err := w.files()
	d.suspects = slices.DeleteFunc(now, func(file string) bool {
		return slices.Contains(before, file) || !slices.Contains(d.nodes, nodeOf(file))
	})
	return d, err
}

// untrackedWarning is how orchestrate says that a node may have left things behind.
var untrackedWarning = regexp.MustCompile(`an apply did not finish, and may have created .*`)

// removeUntracked does what the warning about an unfinished apply asks for. It
// fails if something is untracked and no run has said so about its node.
func (w *world) removeUntracked(d *damage, s step) error {
	files, err := w.files()
	if err != nil {
		return err
	}
	for _, suspect := range d.suspects {
		madeAgain := slices.ContainsFunc(files, func(other string) bool {
			return other != suspect && strings.HasPrefix(other, strings.TrimSuffix(suspect, filepath.Ext(suspect)))
		})
		if !slices.Contains(files, suspect) || s != down && !madeAgain {
			continue
		}
		if !warnsOf(d.said, suspect) {
			return fmt.Errorf("%s is in no Terraform state after %s, and no run said so", suspect, s)
		}
		if err := os.Remove(filepath.Join(w.things, suspect)); err != nil {
			return err
		}
		d.untracked++
	}
	return nil
}

// warnsOf reports whether a warning names a file's resource, under the file's node.
func warnsOf(output, file string) bool {
	address := "local_file." + strings.Split(file, ".")[1]
	heading := regexp.MustCompile(`(?m)^\W*(?:[Ww]arning: )?(` + strings.Join(terraformNodes(), "|") + `)\b`)
	for _, at := range untrackedWarning.FindAllStringIndex(output, -1) {
		above := heading.FindAllStringSubmatch(output[:at[0]], -1)
		if above != nil && above[len(above)-1][1] == nodeOf(file) && strings.Contains(output[at[0]:at[1]], address) {
			return true
		}
	}
	return false
}

var unlockAdvice = regexp.MustCompile(`delete the object s3://(\S+\.tflock)`)

// follow does what a failed run's output asks for, and reports whether that was anything.
func (e *environment) follow(ctx context.Context, output string) (bool, error) {
	locks := unlockAdvice.FindAllStringSubmatch(output, -1)
	for _, m := range locks {
		request, err := http.NewRequestWithContext(ctx, http.MethodDelete, e.s3.URL+"/"+m[1], nil)
		if err != nil {
			return false, err
		}
		// moto asks for a signature, and does not check it.
		request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20250101/us-east-1/s3/aws4_request")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return false, err
		}
		if _ = response.Body.Close(); response.StatusCode != http.StatusNoContent {
			return false, fmt.Errorf("deleting %s: %s", m[1], response.Status)
		}
	}
	return len(locks) > 0 || strings.Contains(output, "run the same command again"), nil
}

// loseAThing makes the worst case happen, which random instants seldom hit: all is
// killed when a thing exists and its state is not on S3 yet. Then it runs a step.
func (e *environment) loseAThing(ctx context.Context, next step) error {
	hold := e.things + ".hold"
	if err := os.WriteFile(hold, nil, 0o600); err != nil {
		return err
	}
	var tree []child
	_, err := e.run(ctx, create, 0, func(p *os.Process) {
		for p.Signal(syscall.Signal(0)) == nil {
			if made, _ := filepath.Glob(filepath.Join(e.things, "root.thing.*")); len(made) > 0 {
				break
			}
			time.Sleep(10 * time.Millisecond)
		}
		tree = killTree(p)
	})
	if err := errors.Join(err, os.Remove(hold)); err != nil {
		return err
	}
	if e.damage, err = e.assess(tree, nil); err != nil {
		return err
	}
	d := e.damage
	e.score.add(func() { e.score.worst++ })
	if _, err := e.converge(ctx, next); err != nil {
		return err
	}
	if d.untracked == 0 {
		return fmt.Errorf("nothing was lost, although the Terraform of %v was killed in mid-apply", d.nodes)
	}
	return nil
}
