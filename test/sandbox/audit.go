package sandbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// auditPolicy logs a request on arrival too, so that it is in the file before
// its client can have an answer.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted]
rules:
  - {level: None, userGroups: ["` + systemGroup + `"]}
  - {level: None, users: ["system:apiserver"]}
  - {level: Metadata}
`

// A Request is one call to the API server by a user or by KUDO's manager.
type Request struct {
	// Time is when it arrived, to the microsecond.
	Time            time.Time
	User, UserAgent string
	// Verb is as in RBAC: get, list, watch, create, update, patch, delete...
	Verb string
	URI  string
	// Resource is a plural with any subresource, such as "instances/status". It
	// is empty for discovery and the like.
	Resource, Namespace, Name string
	DryRun                    bool
	// Code is the response's status, or 0 if there is none yet.
	Code int
}

// IsWrite reports whether the request asked for a change.
func (r Request) IsWrite() bool {
	return !r.DryRun && !strings.HasSuffix(r.Resource, "reviews") &&
		slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb)
}

// String gives a line such as "patch instances default/zook 200".
func (r Request) String() string {
	target := r.URI
	if r.Resource != "" {
		target = r.Resource + " " + cmp.Or(path.Join(r.Namespace, r.Name), "-")
	}
	line := fmt.Sprintf("%s %s %d", r.Verb, target, r.Code)
	if r.DryRun {
		line += " dry-run"
	}
	return line
}

type auditEvent struct {
	AuditID, RequestURI, Verb, UserAgent string
	RequestReceivedTimestamp             time.Time
	User                                 struct{ Username string }
	ObjectRef                            struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus                       struct{ Code int }
}

// Requests returns every request so far, rebuilds included, in order of arrival.
func (c *Cluster) Requests() ([]Request, error) {
	log, err := os.ReadFile(c.LogFile("audit"))
	if err != nil {
		return nil, err
	}
	var requests []Request
	index := map[string]int{}
	for line := range bytes.Lines(log) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // It is being written.
		}
		var event auditEvent
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, fmt.Errorf("reading the audit log: %w", err)
		}
		if i, ok := index[event.AuditID]; ok {
			requests[i] = event.request()
		} else {
			index[event.AuditID] = len(requests)
			requests = append(requests, event.request())
		}
	}
	return requests, nil
}

func (e auditEvent) request() Request {
	uri, err := url.Parse(e.RequestURI)
	r := Request{
		Time: e.RequestReceivedTimestamp, User: e.User.Username, UserAgent: e.UserAgent,
		Verb: e.Verb, URI: e.RequestURI, Code: e.ResponseStatus.Code,
		Resource:  path.Join(e.ObjectRef.Resource, e.ObjectRef.Subresource),
		Namespace: e.ObjectRef.Namespace, Name: e.ObjectRef.Name,
		DryRun: err == nil && uri.Query().Has("dryRun"),
	}
	if e.ObjectRef.Resource == "namespaces" {
		r.Namespace = "" // The log gives a namespace as its own.
	}
	return r
}
