package terraform_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// hosted is as much of HCP Terraform's API as local execution needs, for the
// workspace acme/app. The service itself cannot be run here.
type hosted struct {
	remote bool
	state  []byte
	// others are the requests that were for anything more, such as a run.
	others []string
}

func (h *hosted) route(mux *http.ServeMux) {
	type object = map[string]any
	reply := func(w http.ResponseWriter, data any) {
		w.Header().Set("Content-Type", "application/vnd.api+json")
		_ = json.NewEncoder(w).Encode(object{"data": data})
	}
	workspace := func() object {
		return object{"id": "ws-1", "type": "workspaces", "attributes": object{
			"name": "app", "terraform-version": "latest", "operations": h.remote,
			"execution-mode": map[bool]string{true: "remote", false: "local"}[h.remote],
			"permissions":    object{"can-queue-run": true, "can-queue-apply": true, "can-update": true},
		}}
	}
	version := func(w http.ResponseWriter, r *http.Request) {
		if h.state == nil {
			http.NotFound(w, r)
			return
		}
		reply(w, object{"id": "sv-1", "type": "state-versions", "attributes": object{
			"hosted-state-download-url": "http://" + r.Host + "/api/v2/download",
		}})
	}
	one := func(w http.ResponseWriter, _ *http.Request) { reply(w, workspace()) }
	for pattern, handle := range map[string]http.HandlerFunc{
		"GET ping": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("TFP-API-Version", "2.6")
			w.WriteHeader(http.StatusNoContent)
		},
		"GET organizations/acme/entitlement-set": func(w http.ResponseWriter, _ *http.Request) {
			reply(w, object{"id": "org-1", "type": "entitlement-sets", "attributes": object{"operations": true}})
		},
		"GET organizations/acme/workspaces":         func(w http.ResponseWriter, _ *http.Request) { reply(w, []any{workspace()}) },
		"GET organizations/acme/workspaces/app":     one,
		"POST workspaces/ws-1/actions/{lock}":       one,
		"GET workspaces/ws-1/current-state-version": version,
		"GET download": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(h.state) },
		"POST workspaces/ws-1/state-versions": func(w http.ResponseWriter, r *http.Request) {
			var body struct {
				Data struct{ Attributes struct{ State string } }
			}
			if _ = json.NewDecoder(r.Body).Decode(&body); body.Data.Attributes.State == "" {
				// This is how a server says that it takes no separate upload.
				w.WriteHeader(http.StatusUnprocessableEntity)
				_, _ = fmt.Fprint(w, `{"errors": [{"title": "param is missing or the value is empty: state"}]}`)
				return
			}
			h.state, _ = base64.StdEncoding.DecodeString(body.Data.Attributes.State)
			version(w, r)
		},
	} {
		mux.HandleFunc(strings.Replace(pattern, " ", " /api/v2/", 1), handle)
	}
	mux.HandleFunc("/api/v2/", func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			h.others = append(h.others, r.Method+" "+r.URL.Path)
		}
		http.NotFound(w, r)
	})
}

// hosted does one of: cat, remote BOOL, others (prints the other writes that were tried).
func hostedCommand(ts *testscript.TestScript, _ bool, args []string) {
	s := serverOf(ts)
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	switch args[0] {
	case "cat":
		_, err = ts.Stdout().Write(s.hosted.state)
	case "remote":
		s.hosted.remote, err = strconv.ParseBool(args[1])
	case "others":
		_, err = fmt.Fprint(ts.Stdout(), strings.Join(s.hosted.others, "\n"))
	default:
		ts.Fatalf("unknown hosted command %q", args[0])
	}
	ts.Check(err)
}
