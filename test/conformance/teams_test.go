package conformance_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/orchestrate/orchestrate/internal/exchange"
	"github.com/orchestrate/orchestrate/test/harness"
)

// commandFixture has scripts that put one text on a server, and take it away.
func commandFixture(t *testing.T, _ *servers) fixture {
	var mu sync.Mutex
	world := objects{}
	g := newGateway(t, upstream{
		serve: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			switch text, _ := io.ReadAll(r.Body); {
			case r.Method == http.MethodPut:
				world["text"] = object{Value: strings.TrimSpace(string(text)), Parts: []string{"down"}}
			case r.Method == http.MethodDelete:
				clear(world)
			case len(world) == 0:
				http.NotFound(w, r)
			}
		}),
		reject:  refusing(http.StatusUnauthorized, ""),
		isWrite: func(r *http.Request) bool { return r.Method != http.MethodGet },
	})
	return fixture{
		gateway: g, tags: []string{"server=" + g.server.URL}, offline: []string{"Plan", "PlanDelete"},
		look: func(context.Context) (objects, error) {
			mu.Lock()
			defer mu.Unlock()
			return maps.Clone(world), nil
		},
		want: func(edition int) map[string]string {
			return map[string]string{"text": fmt.Sprintf(`{"edition":"%d"}`, edition)}
		},
	}
}

func refusing(status int, body string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) })
}

// A store is a bucket that the driver reaches through a gateway, and the fixture directly.
type store struct {
	gateway        *gateway
	bucket, direct string
}

func newStore(t *testing.T) store {
	server := harness.StartS3(t)
	bucket, err := server.NewBucket(t.Context())
	must(t, err)
	g := newGateway(t, upstream{
		serve:   proxy(t, server.URL, nil),
		reject:  refusing(http.StatusForbidden, "<Error><Code>InvalidAccessKeyId</Code></Error>"),
		isWrite: func(r *http.Request) bool { return r.Method != http.MethodGet && r.Method != http.MethodHead },
	})
	for _, pair := range append(server.Env(), "AWS_ENDPOINT_URL="+g.server.URL, "AWS_MAX_ATTEMPTS=1",
		"AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	return store{g, bucket, server.URL + "/" + bucket}
}

// each calls visit with the name and the data of each file below a prefix.
func (s store) each(ctx context.Context, prefix string, visit func(name string, data map[string]json.RawMessage)) error {
	listing, err := harness.CallS3(ctx, http.MethodGet, s.direct+"?prefix="+prefix, "")
	for _, key := range regexp.MustCompile(`<Key>(.*?)</Key>`).FindAllStringSubmatch(listing, -1) {
		var file struct{ Data map[string]json.RawMessage }
		text, err := harness.CallS3(ctx, http.MethodGet, s.direct+"/"+key[1], "")
		if err == nil {
			err = json.Unmarshal([]byte(strings.Join(strings.Fields(text), "")), &file)
		}
		if err != nil {
			return err
		}
		visit(strings.TrimPrefix(key[1], prefix), file.Data)
	}
	return err
}

func exportFixture(t *testing.T, _ *servers) fixture {
	s := newStore(t)
	return fixture{
		gateway: s.gateway, tags: []string{"bucket=" + s.bucket},
		look: func(ctx context.Context) (objects, error) {
			found := objects{}
			return found, s.each(ctx, "conformance/exports/", func(name string, data map[string]json.RawMessage) {
				found["export "+strings.TrimSuffix(name, ".json")] = object{Value: string(data["values"])}
			})
		},
		want: func(edition int) map[string]string {
			return map[string]string{"export subject": fmt.Sprintf(`{"edition":"%d"}`, edition)}
		},
	}
}

// importFixture reads another export in each edition. What exists of it is its registration.
func importFixture(t *testing.T, _ *servers) fixture {
	s := newStore(t)
	var client exchange.Client
	for _, name := range []string{"edition-1", "edition-2"} {
		place, err := client.Open(t.Context(), "", exchange.Address{Environment: "producer", Export: name, State: "s3://" + s.bucket})
		must(t, err)
		must(t, place.Publish(t.Context(), &exchange.Export{Values: map[string]any{"id": name}}))
	}
	return fixture{
		gateway: s.gateway, tags: []string{"bucket=" + s.bucket}, offline: []string{"PlanDelete"},
		look: func(ctx context.Context) (objects, error) {
			found := objects{}
			return found, s.each(ctx, "producer/readers/", func(name string, data map[string]json.RawMessage) {
				export, _, _ := strings.Cut(name, "/")
				found[export] = object{Value: found[export].Value + string(data["uses"]), Implied: true}
			})
		},
		want: func(edition int) map[string]string {
			return map[string]string{fmt.Sprint("edition-", edition): `[["id"]]`}
		},
	}
}
